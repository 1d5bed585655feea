#include "http/server.h"

#include "base/clock.h"
#include "http/handshake.h"

static const uint64_t REQUEST_TIMEOUT_MS = 60 * SECOND_MS; /* From its first byte to its last. */
static const uint64_t IDLE_TIMEOUT_MS = 30 * MINUTE_MS;    /* Longer than SDKs keep a connection. */
static const size_t KEPT_MEMORY = 16 * KIB;

/* A request this small is served even when the allowance of memory is spent. */
static const size_t UNRESERVED_REQUEST_SIZE = 16 * KIB;

enum {
    MAX_HOST_SIZE = 261
};

struct http_session {
    struct http_exchange exchange;
    const struct http_service *service; /* The port's. */
    struct http_parser parser;
    size_t request_size;
    size_t reserved_bytes;
    unsigned status;
    bool answering;
    bool last_request;
};

static const struct status_text {
    unsigned status;
    const char *reason;
    const char *word;
} status_texts[] = {
    {HTTP_STATUS_SWITCHING_PROTOCOLS, "Switching Protocols", "SwitchingProtocols"},
    {HTTP_STATUS_OK, "OK", "OK"},
    {HTTP_STATUS_CREATED, "Created", "Created"},
    {HTTP_STATUS_ACCEPTED, "Accepted", "Accepted"},
    {HTTP_STATUS_NO_CONTENT, "No Content", "NoContent"},
    {HTTP_STATUS_PARTIAL_CONTENT, "Partial Content", "PartialContent"},
    {HTTP_STATUS_MULTI_STATUS, "Multi-Status", "MultiStatus"},
    {HTTP_STATUS_NOT_MODIFIED, "Not Modified", "NotModified"},
    {HTTP_STATUS_BAD_REQUEST, "Bad Request", "BadRequest"},
    {HTTP_STATUS_UNAUTHORIZED, "Unauthorized", "Unauthorized"},
    {HTTP_STATUS_FORBIDDEN, "Forbidden", "Forbidden"},
    {HTTP_STATUS_NOT_FOUND, "Not Found", "NotFound"},
    {HTTP_STATUS_METHOD_NOT_ALLOWED, "Method Not Allowed", "MethodNotAllowed"},
    {HTTP_STATUS_REQUEST_TIMEOUT, "Request Timeout", "RequestTimeout"},
    {HTTP_STATUS_CONFLICT, "Conflict", "Conflict"},
    {HTTP_STATUS_GONE, "Gone", "Gone"},
    {HTTP_STATUS_PRECONDITION_FAILED, "Precondition Failed", "PreconditionFailed"},
    {HTTP_STATUS_PAYLOAD_TOO_LARGE, "Content Too Large", "RequestEntityTooLarge"},
    {HTTP_STATUS_RANGE_NOT_SATISFIABLE, "Range Not Satisfiable", "RangeNotSatisfiable"},
    {HTTP_STATUS_TOO_MANY_REQUESTS, "Too Many Requests", "TooManyRequests"},
    {HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE, "Headers Too Large", "RequestHeadersTooLarge"},
    {HTTP_STATUS_NOT_IMPLEMENTED, "Not Implemented", "NotImplemented"},
    {HTTP_STATUS_SERVICE_UNAVAILABLE, "Service Unavailable", "ServiceUnavailable"},
    {HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED, "Version Not Supported", "HttpVersionNotSupported"},
    {HTTP_STATUS_INTERNAL_SERVER_ERROR, "Internal Server Error", "InternalServerError"},
};

/* The last row stands for any status that has none. */
static const struct status_text *text_of(unsigned status)
{
    size_t row = 0;
    while (row + 1 < COUNT_OF(status_texts) && status_texts[row].status != status) {
        row++;
    }
    return &status_texts[row];
}

const char *http_status_word(unsigned status)
{
    return text_of(status)->word;
}

unsigned http_status_of(enum rc code)
{
    static const unsigned statuses[RC_COUNT] = {
        [RC_OK] = HTTP_STATUS_OK,
        [RC_INVALID] = HTTP_STATUS_BAD_REQUEST,
        [RC_UNAUTHORIZED] = HTTP_STATUS_UNAUTHORIZED,
        [RC_FORBIDDEN] = HTTP_STATUS_FORBIDDEN,
        [RC_NOT_FOUND] = HTTP_STATUS_NOT_FOUND,
        [RC_EXISTS] = HTTP_STATUS_CONFLICT,
        [RC_PRECONDITION] = HTTP_STATUS_PRECONDITION_FAILED,
        [RC_TOO_BIG] = HTTP_STATUS_PAYLOAD_TOO_LARGE,
        [RC_QUOTA] = HTTP_STATUS_FORBIDDEN,
        [RC_DISABLED] = HTTP_STATUS_FORBIDDEN,
        [RC_NO_MESSAGE] = HTTP_STATUS_NOT_FOUND,
        [RC_NO_TRANSACTION] = HTTP_STATUS_BAD_REQUEST,
        [RC_LOCK_LOST] = HTTP_STATUS_GONE,
        [RC_SESSION_LOST] = HTTP_STATUS_GONE,
        [RC_SESSION_HELD] = HTTP_STATUS_GONE,
        [RC_OUT_OF_RANGE] = HTTP_STATUS_BAD_REQUEST,
        [RC_STOLEN] = HTTP_STATUS_GONE,
        [RC_PRODUCER_STOLEN] = HTTP_STATUS_GONE,
        [RC_OUT_OF_ORDER] = HTTP_STATUS_BAD_REQUEST,
        [RC_TIMEOUT] = HTTP_STATUS_REQUEST_TIMEOUT,
        [RC_UNSUPPORTED] = HTTP_STATUS_NOT_IMPLEMENTED,
        [RC_UNAVAILABLE] = HTTP_STATUS_SERVICE_UNAVAILABLE,
        [RC_CORRUPT] = HTTP_STATUS_INTERNAL_SERVER_ERROR,
    };
    return statuses[code];
}

static struct http_session *session_of(struct http_exchange *exchange)
{
    return CONTAINER_OF(exchange, struct http_session, exchange);
}

void http_hand_over(struct http_exchange *exchange, const struct http_service *service,
                    struct slice path)
{
    session_of(exchange)->parser.message.path = path;
    exchange->service = service;
    if (exchange->request->body.len > service->max_body_size) {
        struct err err;
        http_refuse_body(service->max_body_size, &err);
        service->refuse(exchange, http_status_of(err.code), &err);
    } else {
        service->handle(exchange);
    }
}

void http_close_after_reply(struct http_exchange *exchange)
{
    session_of(exchange)->last_request = true;
}

void http_reply_status(struct http_exchange *exchange, unsigned status)
{
    struct buffer *out = connection_output(exchange->connection);
    session_of(exchange)->status = status;
    buffer_text(out, "HTTP/1.1 ");
    buffer_decimal(out, status);
    buffer_byte(out, ' ');
    buffer_text(out, text_of(status)->reason);
}

struct buffer *http_reply_open_header(struct http_exchange *exchange, const char *name)
{
    struct buffer *out = connection_output(exchange->connection);
    buffer_text(out, "\r\n");
    buffer_text(out, name);
    buffer_text(out, ": ");
    return out;
}

void http_reply_header(struct http_exchange *exchange, const char *name, struct slice value)
{
    buffer_append(http_reply_open_header(exchange, name), value);
}

void http_reply_number_header(struct http_exchange *exchange, const char *name, uint64_t value)
{
    buffer_decimal(http_reply_open_header(exchange, name), value);
}

static void end_exchange(struct http_session *session)
{
    struct connection *connection = session->exchange.connection;
    session->exchange.service = session->service;
    session->exchange.observer = NULL;
    arena_reset(&session->exchange.arena, KEPT_MEMORY);
    buffer_reset(&session->exchange.body, KEPT_MEMORY);
    http_parser_reset(&session->parser);
    connection_unreserve(connection, session->reserved_bytes);
    session->reserved_bytes = 0;
    session->request_size = 0;
    session->answering = false;
    if (session->last_request) {
        connection_finish(connection);
    }
    connection_set_deadline(connection, connection_now_ms(connection) + IDLE_TIMEOUT_MS);
    connection_set_paused(connection, false);
    connection_release(connection);
}

static void end_reply(struct http_exchange *exchange, const char *content_type, uint64_t length)
{
    struct http_session *session = session_of(exchange);
    struct buffer *out = connection_output(exchange->connection);
    bool has_body =
        session->status != HTTP_STATUS_NO_CONTENT && session->status != HTTP_STATUS_NOT_MODIFIED;
    if (exchange->observer) {
        exchange->observer->answered(exchange->observer, session->status);
    }
    if (has_body && content_type) {
        http_reply_header(exchange, "Content-Type", slice_from(content_type));
    }
    if (has_body) {
        http_reply_number_header(exchange, "Content-Length", length);
    }
    if (session->last_request) {
        http_reply_header(exchange, "Connection", SLICE("close"));
    } else if (session->parser.llhttp.http_minor == 0) {
        http_reply_header(exchange, "Connection", SLICE("keep-alive"));
    }
    buffer_text(out, "\r\n\r\n");
    if (has_body && exchange->request->method != HTTP_HEAD) {
        buffer_append(out, buffer_slice(&exchange->body));
    }
    end_exchange(session);
}

void http_reply_end(struct http_exchange *exchange, const char *content_type)
{
    end_reply(exchange, content_type, exchange->body.len);
}

void http_reply_end_head(struct http_exchange *exchange, uint64_t length)
{
    end_reply(exchange, NULL, length);
}

enum rc http_write_origin(const struct http_exchange *exchange, struct buffer *out, struct err *err)
{
    struct slice host = http_header(exchange->request, "host");
    if (host.len == 0 || host.len > MAX_HOST_SIZE || !slice_is_alphanumeric_or(host, "-._:[]")) {
        return err_set(err, RC_INVALID, "the Host header is missing or malformed");
    }
    buffer_text(out, connection_is_tls(exchange->connection) ? "https://" : "http://");
    buffer_append(out, host);
    return RC_OK;
}

static void begin_answer(struct http_session *session)
{
    struct connection *connection = session->exchange.connection;
    session->answering = true;
    connection_hold(connection);
    connection_set_paused(connection, true);
    connection_set_deadline(connection, NEVER);
}

/* The rest of the stream cannot be trusted to line up, so this is the last answer. */
static void refuse_and_close(struct http_session *session, unsigned status, const struct err *cause)
{
    session->last_request = true;
    begin_answer(session);
    session->exchange.service->refuse(&session->exchange, status, cause);
}

static enum rc admit(struct http_session *session, size_t more_bytes, struct err *err)
{
    struct connection *connection = session->exchange.connection;
    if (connection_needs_tls(connection)) {
        return err_set(err, RC_FORBIDDEN,
                       "connections from other machines must use TLS; use https, or start the "
                       "server with --allow-plain");
    }
    session->request_size += more_bytes;
    if (session->request_size > UNRESERVED_REQUEST_SIZE) {
        if (!connection_reserve(connection, more_bytes)) {
            return err_set(err, RC_UNAVAILABLE, "the server is busy with other large requests");
        }
        session->reserved_bytes += more_bytes;
    }
    return RC_OK;
}

static enum rc admit_body(struct http_session *session, enum http_progress progress,
                          struct err *err)
{
    bool is_asked = progress == HTTP_HEAD_DONE && session->service->admit_body;
    return is_asked ? session->service->admit_body(&session->exchange, err) : RC_OK;
}

static void answer_handshake(struct http_session *session, const struct websocket_route *route)
{
    struct http_exchange *exchange = &session->exchange;
    struct slice subprotocol = SLICE_NONE;
    struct err err;
    if (handshake_check(exchange->request, route, &subprotocol, &err) != RC_OK) {
        buffer_text(&exchange->body, err.text);
        http_reply_status(exchange, http_status_of(err.code));
        http_reply_header(exchange, "Sec-WebSocket-Version", SLICE(WEBSOCKET_VERSION));
        http_reply_end(exchange, "text/plain; charset=utf-8");
        return;
    }
    http_reply_status(exchange, HTTP_STATUS_SWITCHING_PROTOCOLS);
    http_reply_header(exchange, "Upgrade", SLICE("websocket"));
    http_reply_header(exchange, "Connection", SLICE("Upgrade"));
    http_reply_header(exchange, "Sec-WebSocket-Protocol", subprotocol);
    handshake_write_accept(http_reply_open_header(exchange, "Sec-WebSocket-Accept"),
                           exchange->request);
    buffer_text(connection_output(exchange->connection), "\r\n\r\n");
    session->last_request = false; /* The connection outlives HTTP. */
    end_exchange(session);
    connection_upgrade(exchange->connection);
}

static void answer(struct http_session *session)
{
    struct http_exchange *exchange = &session->exchange;
    const struct websocket_route *route = connection_websocket_route(exchange->connection);
    session->last_request |= !exchange->request->keep_alive;
    begin_answer(session);
    if (route && handshake_is_addressed(exchange->request, route)) {
        answer_handshake(session, route);
    } else {
        exchange->service->handle(exchange);
    }
}

static size_t receive(void *context, struct slice bytes)
{
    struct http_session *session = context;
    struct connection *connection = session->exchange.connection;
    struct http_parser *parser = &session->parser;
    bool had_begun = http_parser_has_begun(parser);
    struct slice rest = bytes;
    enum http_progress progress = http_parser_feed(parser, &rest);
    size_t used = bytes.len - rest.len;

    struct err err;
    if (progress == HTTP_FAILED) {
        refuse_and_close(session, parser->error_status, &parser->err);
    } else if (admit(session, used, &err) != RC_OK ||
               admit_body(session, progress, &err) != RC_OK) {
        refuse_and_close(session, http_status_of(err.code), &err);
    } else if (progress == HTTP_MESSAGE_DONE) {
        answer(session);
    } else {
        if (progress == HTTP_HEAD_DONE &&
            slice_is_nocase(http_header(&parser->message, "expect"), "100-continue")) {
            buffer_text(connection_output(connection), "HTTP/1.1 100 Continue\r\n\r\n");
        }
        if (!had_begun) {
            connection_set_deadline(connection, connection_now_ms(connection) + REQUEST_TIMEOUT_MS);
        }
    }
    return used;
}

static void deadline_passed(void *context)
{
    struct http_session *session = context;
    if (!http_parser_has_begun(&session->parser)) {
        connection_finish(session->exchange.connection);
        return;
    }
    struct err err;
    err_set(&err, RC_TIMEOUT, "the request did not arrive within %u seconds",
            (unsigned)(REQUEST_TIMEOUT_MS / SECOND_MS));
    refuse_and_close(session, HTTP_STATUS_REQUEST_TIMEOUT, &err);
}

static void stopping(void *context)
{
    struct http_session *session = context;
    session->last_request = true;
    if (!session->answering) {
        connection_finish(session->exchange.connection);
    }
}

static void *open_session(struct connection *connection, void *service)
{
    struct http_session *session = NEW(struct http_session);
    session->exchange.request = &session->parser.message;
    session->service = service;
    session->exchange.service = service;
    session->exchange.connection = connection;
    http_parser_init(&session->parser, HTTP_REQUEST, session->exchange.service->max_body_size);
    return session;
}

static void free_session(void *context)
{
    struct http_session *session = context;
    http_parser_free(&session->parser);
    arena_free(&session->exchange.arena);
    buffer_free(&session->exchange.body);
    free(session);
}

const struct protocol http_protocol = {
    .open = open_session,
    .receive = receive,
    .deadline_passed = deadline_passed,
    .stopping = stopping,
    .free = free_session,
};
