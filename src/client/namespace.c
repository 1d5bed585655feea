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

enum rc namespace_open(struct namespace *namespace, struct slice connection_string,
                       const char *authority_file, struct err *err)
{
    *namespace = (struct namespace){0};
    struct slice url = setting(connection_string, "Endpoint");
    struct slice key_name = setting(connection_string, "SharedAccessKeyName");
    struct slice key = setting(connection_string, "SharedAccessKey");
    if (url.len == 0 || key_name.len == 0 || key.len == 0) {
        return err_set(
            err, RC_INVALID,
            "a connection string needs Endpoint, SharedAccessKeyName and SharedAccessKey");
    }
    TRY(endpoint_parse(url, authority_file, &namespace->endpoint, err));
    if (slice_is_nocase(setting(connection_string, "UseDevelopmentEmulator"), "true")) {
        namespace->endpoint.use_tls = false;
        if (namespace->endpoint.port == AMQP_TLS_PORT) {
            namespace->endpoint.port = AMQP_PORT;
        }
    }
    namespace->key_name = mem_string(key_name);
    namespace->key = signing_key_new(key);
    return RC_OK;
}

void namespace_close(struct namespace *namespace)
{
    free(namespace->key_name);
    signing_key_free(namespace->key);
}

void namespace_write_url(struct buffer *out, const struct namespace *namespace, struct slice entity)
{
    buffer_text(out, "sb://");
    endpoint_write_authority(out, &namespace->endpoint);
    buffer_byte(out, '/');
    buffer_append(out, entity);
}

void namespace_write_token(struct buffer *out, const struct namespace *namespace,
                           struct slice entity)
{
    struct buffer plain = {0};
    struct buffer signed_text = {0};
    namespace_write_url(&plain, namespace, entity);
    percent_encode(&signed_text, buffer_slice(&plain));
    buffer_printf(out, "SharedAccessSignature sr=%.*s", SLICE_ARG(buffer_slice(&signed_text)));

    uint64_t expiry_seconds = (clock_wall_ms() + DAY_MS) / SECOND_MS;
    buffer_byte(&signed_text, '\n');
    buffer_decimal(&signed_text, expiry_seconds);
    plain.len = 0;
    signature_write(&plain, namespace->key, buffer_slice(&signed_text));
    buffer_text(out, "&sig=");
    percent_encode(out, buffer_slice(&plain));
    buffer_text(out, "&se=");
    buffer_decimal(out, expiry_seconds);
    buffer_text(out, "&skn=");
    percent_encode(out, slice_from(namespace->key_name));
    buffer_free(&plain);
    buffer_free(&signed_text);
}

static enum rc administer(const struct namespace *namespace, const char *method, struct slice name,
                          struct slice body, struct err *err)
{
    struct http_client client;
    enum rc rc = http_client_connect(&client, &namespace->endpoint, err);
    if (rc == RC_OK) {
        struct buffer text = {0};
        buffer_byte(&text, '/');
        percent_encode(&text, name);
        buffer_text(&text, "?api-version=2021-05");
        http_request_start(&client, method, buffer_slice(&text));
        text.len = 0;
        namespace_write_token(&text, namespace, name);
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

enum rc namespace_create_queue(const struct namespace *namespace, struct slice name,
                               const char *settings, struct err *err)
{
    char *entry =
        mem_printf("<entry xmlns=\"http://www.w3.org/2005/Atom\"><content type=\"application/xml\">"
                   "<QueueDescription "
                   "xmlns=\"http://schemas.microsoft.com/netservices/2010/10/servicebus/connect\">"
                   "%s</QueueDescription></content></entry>",
                   settings);
    enum rc rc = administer(namespace, "PUT", name, slice_from(entry), err);
    free(entry);
    return rc;
}

enum rc namespace_delete_queue(const struct namespace *namespace, struct slice name,
                               struct err *err)
{
    return administer(namespace, "DELETE", name, SLICE_NONE, err);
}
