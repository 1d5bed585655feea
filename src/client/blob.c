#include "client/blob.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "client/connection_string.h"
#include "http/shared_key.h"

enum {
    MAX_PARAMETERS = 5,
    MAX_HEADERS = BLOB_MAX_METADATA + 4
};

struct request {
    enum llhttp_method method;
    struct slice blob; /* Absent for the container. */
    /* In order of name. Those without a value are left out. */
    struct http_header parameters[MAX_PARAMETERS];
    struct http_header headers[MAX_HEADERS];
    size_t header_count;
};

static char *url_of(struct slice connection_string, struct slice account)
{
    struct slice given = connection_setting(connection_string, "BlobEndpoint");
    struct slice suffix = connection_setting(connection_string, "EndpointSuffix");
    if (given.len > 0) {
        return mem_string(slice_trim(given, "/"));
    }
    return mem_printf("https://%.*s.blob.%.*s", SLICE_ARG(account),
                      SLICE_ARG(suffix.len > 0 ? suffix : SLICE("core.windows.net")));
}

static char *container_path(struct slice url, struct slice container)
{
    struct slice rest = url;
    for (size_t slashes_before_path = 3; slashes_before_path > 0; slashes_before_path--) {
        slice_cut(&rest, '/');
    }
    struct buffer path = {0};
    buffer_printf(&path, "/%.*s%s", SLICE_ARG(rest), rest.len > 0 ? "/" : "");
    percent_encode(&path, container);
    buffer_byte(&path, '\0');
    return path.data;
}

enum rc blob_client_open(struct blob_client *client, struct slice connection_string,
                         struct slice container, const char *authority_file, struct err *err)
{
    struct slice account = connection_setting(connection_string, "AccountName");
    struct slice key = connection_setting(connection_string, "AccountKey");
    *client = (struct blob_client){.key = key.len > 0 ? signing_key_from_base64(key) : NULL};
    if (account.len == 0 || !slice_is_alphanumeric_or(account, "") || !client->key) {
        return err_set(err, RC_INVALID,
                       "a blob connection string needs AccountName, and AccountKey in base64");
    }
    char *url = url_of(connection_string, account);
    client->account = mem_string(account);
    client->path = container_path(slice_from(url), container);
    enum rc rc = endpoint_parse(slice_from(url), authority_file, &client->endpoint, err);
    free(url);
    return rc;
}

static void disconnect(struct blob_client *client)
{
    if (client->is_connected) {
        http_client_close(&client->http);
        client->is_connected = false;
    }
}

void blob_client_close(struct blob_client *client)
{
    disconnect(client);
    signing_key_free(client->key);
    free(client->account);
    free(client->path);
}

static void add_header(struct request *request, struct slice name, struct slice value)
{
    request->headers[request->header_count++] = (struct http_header){name, value};
}

static void write_request(struct blob_client *client, struct request request)
{
    struct buffer date = {0};
    clock_write_http_date(&date, clock_wall_ms());
    add_header(&request, SLICE("x-ms-date"), buffer_slice(&date));
    add_header(&request, SLICE("x-ms-version"), SLICE("2021-08-06"));

    struct buffer target = {0};
    buffer_text(&target, client->path);
    for (struct slice rest = request.blob; rest.len > 0;) {
        buffer_byte(&target, '/');
        percent_encode(&target, slice_cut(&rest, '/'));
    }
    struct buffer signed_text = {0};
    struct http_message message = {request.method, buffer_slice(&target),
                                   .headers = request.headers,
                                   .header_count = request.header_count};
    shared_key_write_request(&signed_text, &message, slice_from(client->account));
    for (size_t i = 0; i < MAX_PARAMETERS; i++) {
        const struct http_header *parameter = &request.parameters[i];
        if (parameter->value.len > 0) {
            shared_key_write_parameter(&signed_text, parameter->name, parameter->value);
            buffer_printf(&target, "%c%.*s=", i == 0 ? '?' : '&', SLICE_ARG(parameter->name));
            percent_encode(&target, parameter->value);
        }
    }

    struct buffer authorization = {0};
    buffer_printf(&authorization, "SharedKey %s:", client->account);
    signature_write(&authorization, client->key, buffer_slice(&signed_text));
    http_request_start(&client->http, llhttp_method_name(request.method), buffer_slice(&target));
    http_request_header(&client->http, "Authorization", buffer_slice(&authorization));
    for (size_t i = 0; i < request.header_count; i++) {
        http_request_header(&client->http, request.headers[i].name.ptr, request.headers[i].value);
    }
    http_request_end(&client->http, request.method == HTTP_PUT ? SLICE("") : SLICE_NONE);
    buffer_free(&date);
    buffer_free(&target);
    buffer_free(&signed_text);
    buffer_free(&authorization);
}

static enum rc send_once(struct blob_client *client, const struct request *request, struct err *err)
{
    if (!client->is_connected) {
        client->is_connected = true;
        TRY(http_client_connect(&client->http, &client->endpoint, err));
    }
    write_request(client, *request);
    return http_client_wait(&client->http, err);
}

static enum rc call(struct blob_client *client, const struct request *request, struct err *err)
{
    if (client->is_connected && !http_client_is_usable(&client->http)) {
        disconnect(client);
    }
    if (send_once(client, request, err) != RC_OK) {
        disconnect(client);
        return err->code;
    }
    if (http_client_check_status(&client->http, err) == RC_OK) {
        return RC_OK;
    }
    switch (client->http.parser.message.status) {
    case HTTP_STATUS_CONFLICT:
    case HTTP_STATUS_PRECONDITION_FAILED:
        return err->code = RC_PRECONDITION;
    case HTTP_STATUS_UNAUTHORIZED:
    case HTTP_STATUS_FORBIDDEN:
        return err->code = RC_UNAUTHORIZED;
    case HTTP_STATUS_NOT_FOUND:
        return err->code = RC_NOT_FOUND;
    default:
        return err->code;
    }
}

enum rc blob_client_create_container(struct blob_client *client, struct err *err)
{
    struct request request = {HTTP_PUT, .parameters = {{SLICE("restype"), SLICE("container")}}};
    enum rc rc = call(client, &request, err);
    return rc == RC_PRECONDITION ? RC_OK : rc;
}

static struct slice text_of(const struct xml_element *parent, const char *name)
{
    const struct xml_element *child = xml_child(parent, name);
    return child ? child->text : SLICE_NONE;
}

struct slice listed_blob_metadata(const struct listed_blob *blob, const char *name)
{
    const struct xml_element *entry = blob->metadata ? blob->metadata->first_child : NULL;
    while (entry && !slice_is_nocase(entry->name, name)) {
        entry = entry->next;
    }
    return entry ? entry->text : SLICE_NONE;
}

static void add_blobs(const struct xml_element *blobs, struct slice prefix, struct arena *arena,
                      struct list *out)
{
    for (const struct xml_element *each = blobs ? blobs->first_child : NULL; each;
         each = each->next) {
        const struct xml_element *properties = xml_child(each, "Properties");
        struct listed_blob *blob = ARENA_NEW(arena, struct listed_blob);
        blob->name = slice_after(text_of(each, "Name"), prefix.len);
        blob->etag = text_of(properties, "Etag");
        blob->metadata = xml_child(each, "Metadata");
        clock_parse_http_date(text_of(properties, "Last-Modified"), &blob->modified_ms);
        list_append(out, &blob->in_list);
    }
}

enum rc blob_client_list(struct blob_client *client, struct slice prefix, struct arena *arena,
                         struct list *out, struct err *err)
{
    *out = (struct list){0};
    struct slice marker = SLICE_NONE;
    do {
        struct request request = {HTTP_GET, .parameters = {{SLICE("comp"), SLICE("list")},
                                                           {SLICE("include"), SLICE("metadata")},
                                                           {SLICE("marker"), marker},
                                                           {SLICE("prefix"), prefix},
                                                           {SLICE("restype"), SLICE("container")}}};
        struct xml_element *page = NULL;
        TRY(call(client, &request, err));
        TRY(xml_parse(client->http.parser.message.body, arena, &page, err));
        add_blobs(xml_child(page, "Blobs"), prefix, arena, out);
        marker = text_of(page, "NextMarker");
    } while (marker.len > 0);
    return RC_OK;
}

enum rc blob_client_put(struct blob_client *client, const struct blob_write *write, struct err *err)
{
    struct request request = {HTTP_PUT, write->name};
    add_header(&request, SLICE("x-ms-blob-type"), SLICE("BlockBlob"));
    for (size_t i = 0; i < BLOB_MAX_METADATA && write->metadata[i].name.ptr; i++) {
        add_header(&request, write->metadata[i].name, write->metadata[i].value);
    }
    if (write->is_conditional && write->etag.ptr) {
        add_header(&request, SLICE("if-match"), write->etag);
    } else if (write->is_conditional) {
        add_header(&request, SLICE("if-none-match"), SLICE("*"));
    }
    return call(client, &request, err);
}
