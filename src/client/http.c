#include "client/http.h"

#include "xml/xml.h"
#include "json/json.h"

static const size_t MAX_RESPONSE_SIZE = 64 * MIB;

enum rc http_client_connect(struct http_client *client, const struct endpoint *endpoint,
                            struct err *err)
{
    client->endpoint = *endpoint;
    client->answered = false;
    http_parser_init(&client->parser, HTTP_RESPONSE, MAX_RESPONSE_SIZE);
    return channel_connect(&client->channel, endpoint, err);
}

void http_client_close(struct http_client *client)
{
    http_parser_free(&client->parser);
    channel_close(&client->channel);
}

bool http_client_is_usable(struct http_client *client)
{
    struct err closed;
    return client->parser.message.keep_alive && channel_read(&client->channel, &closed) == RC_OK &&
           client->channel.input.len == 0;
}

void http_request_start(struct http_client *client, const char *method, struct slice target)
{
    struct buffer *out = &client->channel.output;
    buffer_text(out, method);
    buffer_byte(out, ' ');
    buffer_append(out, target);
    buffer_text(out, " HTTP/1.1\r\nHost: ");
    endpoint_write_authority(out, &client->endpoint);
}

void http_request_header(struct http_client *client, const char *name, struct slice value)
{
    struct buffer *out = &client->channel.output;
    buffer_text(out, "\r\n");
    buffer_text(out, name);
    buffer_text(out, ": ");
    buffer_append(out, value);
}

void http_request_end(struct http_client *client, struct slice body)
{
    struct buffer *out = &client->channel.output;
    if (body.ptr) {
        buffer_text(out, "\r\nContent-Length: ");
        buffer_decimal(out, body.len);
    }
    buffer_text(out, "\r\n\r\n");
    buffer_append(out, body);
    /* Only now, since the request may quote the last response. */
    http_parser_reset(&client->parser);
    client->answered = false;
}

enum rc http_client_advance(struct http_client *client, struct err *err)
{
    struct buffer *input = &client->channel.input;
    struct slice rest = buffer_slice(input);
    while (rest.len > 0 && !client->answered) {
        enum http_progress progress = http_parser_feed(&client->parser, &rest);
        if (progress == HTTP_FAILED) {
            *err = client->parser.err;
            return err_wrap(err, "the server's response");
        }
        client->answered = progress == HTTP_MESSAGE_DONE;
    }
    buffer_consume(input, input->len - rest.len);
    return RC_OK;
}

enum rc http_client_wait(struct http_client *client, struct err *err)
{
    while (!client->answered) {
        TRY(channel_exchange(&client->channel, client->endpoint.timeout_ms, err));
        TRY(http_client_advance(client, err));
    }
    return RC_OK;
}

/* The sentence in one of the server's JSON or XML errors, or else the whole body. */
static struct slice explanation(struct slice body, struct arena *arena)
{
    struct json error;
    struct err ignored;
    if (json_parse(body, arena, &error, &ignored) != RC_OK) {
        struct xml_element *root = NULL;
        bool is_xml = xml_parse(body, arena, &root, &ignored) == RC_OK;
        const struct xml_element *detail = is_xml ? xml_child(root, "Detail") : NULL;
        detail = is_xml && !detail ? xml_child(root, "Message") : detail;
        return detail ? detail->text : body;
    }
    struct slice sentence = json_get_string(&error, "message");
    if (!sentence.ptr) {
        sentence = json_get_string(&error, "error");
    }
    return sentence.ptr ? sentence : body;
}

enum rc http_failure_of(unsigned status)
{
    switch (status) {
    case HTTP_STATUS_UNAUTHORIZED:
        return RC_UNAUTHORIZED;
    case HTTP_STATUS_FORBIDDEN:
        return RC_FORBIDDEN;
    case HTTP_STATUS_NOT_FOUND:
        return RC_NOT_FOUND;
    case HTTP_STATUS_CONFLICT:
        return RC_EXISTS;
    case HTTP_STATUS_PRECONDITION_FAILED:
        return RC_PRECONDITION;
    default:
        return status >= HTTP_STATUS_INTERNAL_SERVER_ERROR ? RC_UNAVAILABLE : RC_INVALID;
    }
}

enum rc http_client_check_status(const struct http_client *client, struct err *err)
{
    const struct http_message *response = &client->parser.message;
    if (response->status >= HTTP_STATUS_OK && response->status < HTTP_STATUS_MULTIPLE_CHOICES) {
        return RC_OK;
    }
    struct arena arena = {0};
    struct slice cause = explanation(response->body, &arena);
    err_set(err, http_failure_of(response->status), "the server answered %u: %.*s",
            response->status, SLICE_ARG(cause));
    arena_free(&arena);
    return err->code;
}
