#include "server/endpoints.h"

#include "operations/access.h"
#include "json/json.h"

static void write_address(struct buffer *out, const struct endpoints *endpoints, const char *scheme,
                          const char *host, int port)
{
    bool is_ipv6 = strchr(host, ':') != NULL;
    buffer_printf(out, "%s://%s%s%s:%d", scheme, is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "",
                  port + endpoints->port_offset);
}

void endpoints_write_url(struct buffer *out, const struct endpoints *endpoints, int port)
{
    write_address(out, endpoints, endpoints->use_tls ? "https" : "http", endpoints->host, port);
}

static void write_messaging_address(struct buffer *out, const struct endpoints *endpoints)
{
    write_address(out, endpoints, "sb", endpoints->messaging_host,
                  endpoints->use_tls ? PORT_AMQP_TLS : PORT_AMQP);
}

/* Takes what has been built in `value`, and empties it. */
static void add_variable(struct buffer *out, const char *name, struct buffer *value)
{
    json_write_name(out, name);
    json_write_string(out, buffer_slice(value));
    value->len = 0;
}

static void write_messaging_string(struct buffer *value, const struct endpoints *endpoints)
{
    buffer_text(value, "Endpoint=");
    write_messaging_address(value, endpoints);
    /* The flag is the SDKs' only way to use AMQP without TLS. */
    buffer_printf(value, ";SharedAccessKeyName=%.*s;SharedAccessKey=%.*s%s",
                  SLICE_ARG(endpoints->messaging_rule), SLICE_ARG(endpoints->keys[KEY_MESSAGING]),
                  endpoints->use_tls ? "" : ";UseDevelopmentEmulator=true");
}

void endpoints_write_environment(struct buffer *out, const struct endpoints *endpoints)
{
    struct buffer value = {0};
    buffer_byte(out, '{');
    endpoints_write_url(&value, endpoints, PORT_DOCUMENTS);
    buffer_byte(&value, '/');
    add_variable(out, "COSMOS_ENDPOINT", &value);
    buffer_append(&value, endpoints->keys[KEY_COSMOS]);
    add_variable(out, "COSMOS_KEY", &value);

    write_messaging_string(&value, endpoints);
    add_variable(out, "SERVICEBUS_CONNECTION_STRING", &value);
    write_messaging_string(&value, endpoints);
    add_variable(out, "EVENTHUBS_CONNECTION_STRING", &value);

    buffer_printf(&value, "DefaultEndpointsProtocol=%s;AccountName=%s;AccountKey=%s;BlobEndpoint=",
                  endpoints->use_tls ? "https" : "http", endpoints->blob_account,
                  endpoints->keys[KEY_BLOB].ptr);
    endpoints_write_url(&value, endpoints, PORT_BLOBS);
    buffer_printf(&value, "/%s;", endpoints->blob_account);
    add_variable(out, "BLOB_CONNECTION_STRING", &value);

    endpoints_write_url(&value, endpoints, PORT_OPERATIONS);
    add_variable(out, "HOLDFAST_URL", &value);
    buffer_append(&value, endpoints->keys[KEY_OPERATOR]);
    add_variable(out, "HOLDFAST_KEY", &value);
    buffer_text(&value, endpoints->authority_file);
    add_variable(out, "HOLDFAST_CA_FILE", &value);
    buffer_byte(out, '}');
    buffer_free(&value);
}

void endpoints_write_summary(struct buffer *out, const struct endpoints *endpoints)
{
    buffer_text(out, "  Cosmos DB     ");
    endpoints_write_url(out, endpoints, PORT_DOCUMENTS);
    buffer_text(out, "\n  Service Bus   ");
    write_messaging_address(out, endpoints);
    buffer_text(out, "\n  Event Hubs    ");
    write_messaging_address(out, endpoints);
    buffer_text(out, "\n  Blob storage  ");
    endpoints_write_url(out, endpoints, PORT_BLOBS);
    buffer_text(out, "\n  Operations    ");
    endpoints_write_url(out, endpoints, PORT_OPERATIONS);
    buffer_text(out, "\n  Console       ");
    struct buffer url = {0};
    endpoints_write_url(&url, endpoints, PORT_OPERATIONS);
    access_write_link(out, buffer_slice(&url), endpoints->keys[KEY_OPERATOR]);
    buffer_free(&url);
    buffer_byte(out, '\n');
}
