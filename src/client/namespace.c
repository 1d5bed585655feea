#include "client/namespace.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "client/connection_string.h"
#include "client/http.h"

enum {
    AMQP_PORT = 5672,
    AMQP_TLS_PORT = 5671,
    PAGE_SIZE = 1000,
};

enum rc remote_namespace_open(struct remote_namespace *space, struct slice connection_string,
                              const char *authority_file, struct err *err)
{
    *space = (struct remote_namespace){0};
    struct slice url = connection_setting(connection_string, "Endpoint");
    struct slice key_name = connection_setting(connection_string, "SharedAccessKeyName");
    struct slice key = connection_setting(connection_string, "SharedAccessKey");
    if (url.len == 0 || key_name.len == 0 || key.len == 0) {
        return err_set(
            err, RC_INVALID,
            "a connection string needs Endpoint, SharedAccessKeyName and SharedAccessKey");
    }
    TRY(endpoint_parse(url, authority_file, &space->endpoint, err));
    if (slice_is_nocase(connection_setting(connection_string, "UseDevelopmentEmulator"), "true")) {
        space->endpoint.use_tls = false;
        if (space->endpoint.port == AMQP_TLS_PORT) {
            space->endpoint.port = AMQP_PORT;
        }
    }
    space->key_name = mem_string(key_name);
    space->key = signing_key_new(key);
    return RC_OK;
}

void remote_namespace_close(struct remote_namespace *space)
{
    free(space->key_name);
    signing_key_free(space->key);
}

void remote_namespace_write_url(struct buffer *out, const struct remote_namespace *space,
                                struct slice entity)
{
    buffer_text(out, "sb://");
    endpoint_write_authority(out, &space->endpoint);
    buffer_byte(out, '/');
    buffer_append(out, entity);
}

void remote_namespace_write_token(struct buffer *out, const struct remote_namespace *space,
                                  struct slice entity)
{
    struct buffer plain = {0};
    struct buffer signed_text = {0};
    remote_namespace_write_url(&plain, space, entity);
    percent_encode(&signed_text, buffer_slice(&plain));
    buffer_printf(out, "SharedAccessSignature sr=%.*s", SLICE_ARG(buffer_slice(&signed_text)));

    uint64_t expiry_seconds = (clock_wall_ms() + TOKEN_LIFE_MS) / SECOND_MS;
    buffer_byte(&signed_text, '\n');
    buffer_decimal(&signed_text, expiry_seconds);
    plain.len = 0;
    signature_write(&plain, space->key, buffer_slice(&signed_text));
    buffer_text(out, "&sig=");
    percent_encode(out, buffer_slice(&plain));
    buffer_text(out, "&se=");
    buffer_decimal(out, expiry_seconds);
    buffer_text(out, "&skn=");
    percent_encode(out, slice_from(space->key_name));
    buffer_free(&plain);
    buffer_free(&signed_text);
}

struct request {
    const char *method;
    struct slice path;
    struct slice query; /* Each parameter begins with "&". */
    bool replaces;
    struct slice body;
};

#define ATOM_ENTRY "application/atom+xml;type=entry"

static void write_target(struct buffer *out, const struct request *request)
{
    buffer_byte(out, '/');
    percent_encode(out, request->path);
    buffer_text(out, "?api-version=2021-05");
    buffer_append(out, request->query);
}

/* Each of these two connects the client, and leaves the response in it. */
static enum rc send_with_token(struct http_client *client, const struct remote_namespace *space,
                               const struct request *request, struct err *err)
{
    TRY(http_client_connect(client, &space->endpoint, err));
    struct buffer text = {0};
    write_target(&text, request);
    http_request_start(client, request->method, buffer_slice(&text));
    text.len = 0;
    remote_namespace_write_token(&text, space, request->path);
    http_request_header(client, "Authorization", buffer_slice(&text));
    http_request_header(client, "Content-Type", SLICE(ATOM_ENTRY));
    if (request->replaces) {
        http_request_header(client, "If-Match", SLICE("*"));
    }
    http_request_end(client, request->body);
    buffer_free(&text);
    TRY(http_client_wait(client, err));
    return http_client_check_status(client, err);
}

static enum rc send_as_operator(struct http_client *client, const struct remote_namespace *space,
                                const struct request *request, struct err *err)
{
    struct buffer target = {0};
    buffer_text(&target, "/api/administration");
    write_target(&target, request);
    if (space->name) {
        buffer_text(&target, "&namespace=");
        percent_encode(&target, slice_from(space->name));
    }
    const struct operations_header headers[] = {
        {"Content-Type", SLICE(ATOM_ENTRY)},
        {"If-Match", request->replaces ? SLICE("*") : SLICE_NONE},
    };
    struct operations_request call = {request->method, buffer_slice(&target), request->body,
                                      headers, COUNT_OF(headers)};
    enum rc rc = operations_send(space->operations, &call, client, err);
    buffer_free(&target);
    return rc;
}

/* The reply is parsed into the arena, unless `reply` is NULL. */
static enum rc administer(const struct remote_namespace *space, const struct request *request,
                          struct arena *arena, struct xml_element **reply, struct err *err)
{
    struct http_client client;
    enum rc rc = space->operations ? send_as_operator(&client, space, request, err)
                                   : send_with_token(&client, space, request, err);
    if (rc == RC_OK && reply) {
        rc = xml_parse(client.parser.message.body, arena, reply, err);
    }
    http_client_close(&client);
    return rc;
}

static enum rc put(const struct remote_namespace *space, struct request request, const char *kind,
                   const char *settings, struct err *err)
{
    char *entry =
        mem_printf("<entry xmlns=\"http://www.w3.org/2005/Atom\"><content type=\"application/xml\">"
                   "<%sDescription "
                   "xmlns=\"http://schemas.microsoft.com/netservices/2010/10/servicebus/connect\">"
                   "%s</%sDescription></content></entry>",
                   kind, settings, kind);
    request.body = slice_from(entry);
    enum rc rc = administer(space, &request, NULL, NULL, err);
    free(entry);
    return rc;
}

enum rc remote_namespace_create(const struct remote_namespace *space, const char *kind,
                                struct slice path, const char *settings, struct err *err)
{
    return put(space, (struct request){"PUT", path}, kind, settings, err);
}

enum rc remote_namespace_update(const struct remote_namespace *space, const char *kind,
                                struct slice path, const char *settings, struct err *err)
{
    return put(space, (struct request){"PUT", path, .replaces = true}, kind, settings, err);
}

enum rc remote_namespace_delete(const struct remote_namespace *space, struct slice path,
                                struct err *err)
{
    return administer(space, &(struct request){"DELETE", path}, NULL, NULL, err);
}

/* False for an element that is not an entry with a description. */
static bool read_entry(const struct xml_element *element, struct remote_entry *out)
{
    const struct xml_element *title = xml_child(element, "title");
    const struct xml_element *content = xml_child(element, "content");
    if (!title || !content || !content->first_child) {
        return false;
    }
    *out = (struct remote_entry){.name = title->text, .description = content->first_child};
    return true;
}

enum rc remote_namespace_describe(const struct remote_namespace *space, struct slice path,
                                  struct arena *arena, struct remote_entry *out, struct err *err)
{
    struct xml_element *reply = NULL;
    TRY(administer(space, &(struct request){"GET", path}, arena, &reply, err));
    if (!read_entry(reply, out)) {
        return err_set(err, RC_NOT_FOUND, "there is no '%.*s'", SLICE_ARG(path));
    }
    return RC_OK;
}

enum rc remote_namespace_list(const struct remote_namespace *space, struct slice path,
                              struct arena *arena, struct list *out, struct err *err)
{
    *out = (struct list){0};
    for (bool more = true; more;) {
        char *query = mem_printf("&$skip=%zu&$top=%d", out->count, PAGE_SIZE);
        struct xml_element *feed = NULL;
        enum rc rc =
            administer(space, &(struct request){"GET", path, slice_from(query)}, arena, &feed, err);
        free(query);
        TRY(rc);
        more = false;
        for (const struct xml_element *child = feed->first_child; child; child = child->next) {
            struct remote_entry *entry = ARENA_NEW(arena, struct remote_entry);
            if (read_entry(child, entry)) {
                list_append(out, &entry->in_list);
            }
            more |= slice_is(xml_attribute(child, "rel"), "next");
        }
    }
    return RC_OK;
}
