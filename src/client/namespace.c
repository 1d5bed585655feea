#include "client/namespace.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "client/http.h"

enum {
    AMQP_PORT = 5672,
    AMQP_TLS_PORT = 5671
};

static struct slice setting(struct slice connection_string, const char *name)
{
    while (connection_string.len > 0) {
        struct slice value = slice_cut(&connection_string, ';');
        if (slice_is_nocase(slice_trim(slice_cut(&value, '='), " "), name)) {
            return slice_trim(value, " ");
        }
    }
    return SLICE_NONE;
}

enum rc remote_namespace_open(struct remote_namespace *space, struct slice connection_string,
                              const char *authority_file, struct err *err)
{
    *space = (struct remote_namespace){0};
    struct slice url = setting(connection_string, "Endpoint");
    struct slice key_name = setting(connection_string, "SharedAccessKeyName");
    struct slice key = setting(connection_string, "SharedAccessKey");
    if (url.len == 0 || key_name.len == 0 || key.len == 0) {
        return err_set(
            err, RC_INVALID,
            "a connection string needs Endpoint, SharedAccessKeyName and SharedAccessKey");
    }
    TRY(endpoint_parse(url, authority_file, &space->endpoint, err));
    if (slice_is_nocase(setting(connection_string, "UseDevelopmentEmulator"), "true")) {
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

    uint64_t expiry_seconds = (clock_wall_ms() + DAY_MS) / SECOND_MS;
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

static enum rc administer(const struct remote_namespace *space, const char *method,
                          struct slice name, struct slice body, struct err *err)
{
    struct http_client client;
    enum rc rc = http_client_connect(&client, &space->endpoint, err);
    if (rc == RC_OK) {
        struct buffer text = {0};
        buffer_byte(&text, '/');
        percent_encode(&text, name);
        buffer_text(&text, "?api-version=2021-05");
        http_request_start(&client, method, buffer_slice(&text));
        text.len = 0;
        remote_namespace_write_token(&text, space, name);
        http_request_header(&client, "Authorization", buffer_slice(&text));
        http_request_header(&client, "Content-Type", SLICE("application/atom+xml;type=entry"));
        http_request_end(&client, body);
        buffer_free(&text);
        rc = http_client_wait(&client, err);
    }
    if (rc == RC_OK) {
        rc = http_client_check_status(&client, err);
    }
    http_client_close(&client);
    return rc;
}

enum rc remote_namespace_create(const struct remote_namespace *space, const char *kind,
                                struct slice path, const char *settings, struct err *err)
{
    char *entry =
        mem_printf("<entry xmlns=\"http://www.w3.org/2005/Atom\"><content type=\"application/xml\">"
                   "<%sDescription "
                   "xmlns=\"http://schemas.microsoft.com/netservices/2010/10/servicebus/connect\">"
                   "%s</%sDescription></content></entry>",
                   kind, settings, kind);
    enum rc rc = administer(space, "PUT", path, slice_from(entry), err);
    free(entry);
    return rc;
}

enum rc remote_namespace_delete(const struct remote_namespace *space, struct slice path,
                                struct err *err)
{
    return administer(space, "DELETE", path, SLICE_NONE, err);
}
