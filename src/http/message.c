#include "http/message.h"

#include "base/encoding.h"

static const size_t KEPT_MEMORY = 8 * KIB;

/* Chunk sizes and trailers may take this much, or as much as the body's limit if that is more. */
static const size_t MAX_FRAMING_SIZE = MIB;

struct slice http_header(const struct http_message *message, const char *name)
{
    struct slice wanted = slice_from(name);
    for (size_t i = 0; i < message->header_count; i++) {
        if (slice_equal(message->headers[i].name, wanted)) {
            return message->headers[i].value;
        }
    }
    return SLICE_NONE;
}

struct slice http_query_parameter(const struct http_message *message, const char *name)
{
    struct slice found = SLICE_NONE;
    struct buffer decoded = {0};
    for (struct slice rest = message->query; rest.len > 0 && !found.ptr; decoded.len = 0) {
        struct slice value = slice_cut(&rest, '&');
        if (percent_decode(&decoded, slice_cut(&value, '=')) &&
            slice_is(buffer_slice(&decoded), name)) {
            found = value;
        }
    }
    buffer_free(&decoded);
    return found;
}

static struct http_parser *parser_of(llhttp_t *llhttp)
{
    return CONTAINER_OF(llhttp, struct http_parser, llhttp);
}

/* Call after filling in parser->err. Returns what makes llhttp stop. */
static int fail(struct http_parser *parser, unsigned status)
{
    parser->error_status = status;
    parser->progress = HTTP_FAILED;
    return -1;
}

static int refuse_malformed(struct http_parser *parser, const char *cause)
{
    err_set(&parser->err, RC_INVALID, "malformed HTTP: %s", cause);
    return fail(parser, HTTP_STATUS_BAD_REQUEST);
}

enum rc http_refuse_body(size_t max_size, struct err *err)
{
    return err_set(err, RC_TOO_BIG, "the body is larger than the limit of %zu bytes", max_size);
}

static int refuse_body(struct http_parser *parser)
{
    http_refuse_body(parser->max_body_size, &parser->err);
    return fail(parser, HTTP_STATUS_PAYLOAD_TOO_LARGE);
}

static int on_head_text(llhttp_t *llhttp, const char *at, size_t len)
{
    struct http_parser *parser = parser_of(llhttp);
    if (!parser->head_done) { /* Trailers are dropped. */
        buffer_append(&parser->head, slice_of(at, len));
    }
    return 0;
}

static int on_header_name(llhttp_t *llhttp, const char *at, size_t len)
{
    struct http_parser *parser = parser_of(llhttp);
    if (!parser->head_done) {
        buffer_lowercase(&parser->head, slice_of(at, len));
        buffer_append(&parser->names, slice_of(at, len));
    }
    return 0;
}

static size_t piece_count(const struct http_parser *parser)
{
    return parser->ends.len / sizeof(size_t);
}

static int on_piece_end(llhttp_t *llhttp)
{
    struct http_parser *parser = parser_of(llhttp);
    if (parser->head_done) {
        return 0;
    }
    if (piece_count(parser) > (size_t)2 * HTTP_MAX_HEADERS) {
        err_set(&parser->err, RC_TOO_BIG, "there are more than %d headers", HTTP_MAX_HEADERS);
        return fail(parser, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE);
    }
    buffer_append(&parser->ends, slice_of(&parser->head.len, sizeof(size_t)));
    return 0;
}

static struct slice piece(const struct http_parser *parser, size_t index)
{
    const size_t *ends = (const size_t *)(void *)parser->ends.data;
    size_t start = index == 0 ? 0 : ends[index - 1];
    return slice_after(slice_head(buffer_slice(&parser->head), ends[index]), start);
}

static void describe_head(struct http_parser *parser)
{
    struct http_message *message = &parser->message;
    size_t first_header = parser->llhttp.type == HTTP_REQUEST ? 1 : 0;
    if (first_header > 0) {
        message->query = piece(parser, 0);
        message->path = slice_cut(&message->query, '?');
    }
    struct slice names = buffer_slice(&parser->names);
    for (size_t i = first_header; i + 1 < piece_count(parser); i += 2) {
        struct http_header header = {piece(parser, i), slice_trim(piece(parser, i + 1), " \t")};
        header.spelling = slice_head(names, header.name.len);
        names = slice_after(names, header.name.len);
        buffer_append(&parser->headers, slice_of(&header, sizeof header));
    }
    message->headers = (struct http_header *)(void *)parser->headers.data;
    message->header_count = parser->headers.len / sizeof(struct http_header);
    message->method = parser->llhttp.method;
    message->status = parser->llhttp.status_code;
    message->keep_alive = llhttp_should_keep_alive(&parser->llhttp) && !parser->llhttp.upgrade;
    message->wants_upgrade = parser->llhttp.upgrade && parser->llhttp.http_minor > 0;
}

/* What llhttp 8 lets through and a proxy may read differently; NULL if there is none. */
static const char *find_ambiguity(const struct http_parser *parser)
{
    const struct http_message *message = &parser->message;
    for (size_t i = 0; i < message->header_count; i++) {
        struct http_header header = message->headers[i];
        if (header.name.len == 0) {
            return "a header has no name";
        }
        if (slice_is(header.name, "transfer-encoding") &&
            (!slice_is_nocase(header.value, "chunked") || parser->llhttp.http_minor == 0)) {
            return "Transfer-Encoding may only be chunked, and only in HTTP/1.1";
        }
    }
    return NULL;
}

static int on_head_end(llhttp_t *llhttp)
{
    struct http_parser *parser = parser_of(llhttp);
    parser->head_done = true;
    describe_head(parser);
    if (llhttp->http_major != 1) {
        err_unsupported(&parser->err, "HTTP/%d; use HTTP/1.1", llhttp->http_major);
        return fail(parser, HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED);
    }
    const char *ambiguity = find_ambiguity(parser);
    if (ambiguity) {
        return refuse_malformed(parser, ambiguity);
    }
    if (llhttp->content_length > parser->max_body_size) {
        return refuse_body(parser);
    }
    if (llhttp->content_length == 0 && !(llhttp->flags & F_CHUNKED)) {
        return 0;
    }
    parser->progress = HTTP_HEAD_DONE;
    return HPE_PAUSED;
}

static int on_body(llhttp_t *llhttp, const char *at, size_t len)
{
    struct http_parser *parser = parser_of(llhttp);
    if (parser->body.len + len > parser->max_body_size) {
        return refuse_body(parser);
    }
    buffer_append(&parser->body, slice_of(at, len));
    return 0;
}

static int on_message_end(llhttp_t *llhttp)
{
    struct http_parser *parser = parser_of(llhttp);
    parser->message.body = buffer_slice(&parser->body);
    parser->progress = HTTP_MESSAGE_DONE;
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_head_text,
    .on_url_complete = on_piece_end,
    .on_header_field = on_header_name,
    .on_header_field_complete = on_piece_end,
    .on_header_value = on_head_text,
    .on_header_value_complete = on_piece_end,
    .on_headers_complete = on_head_end,
    .on_body = on_body,
    .on_message_complete = on_message_end,
};

void http_parser_init(struct http_parser *parser, enum llhttp_type type, size_t max_body_size)
{
    *parser = (struct http_parser){.max_body_size = max_body_size};
    llhttp_init(&parser->llhttp, type, &callbacks);
}

/* llhttp 8 joins a line that starts with white space to the one before, and lets some lines end
 * without a carriage return. A proxy may not, and the two would then disagree about the headers. */
static const char *find_odd_line(char previous, struct slice head)
{
    while (head.len > 0) {
        if (previous == '\n' && (head.ptr[0] == ' ' || head.ptr[0] == '\t')) {
            return "a header is folded over two lines";
        }
        size_t left = head.len;
        struct slice line = slice_cut(&head, '\n');
        bool ended = line.len < left;
        if (ended && (line.len > 0 ? line.ptr[line.len - 1] : previous) != '\r') {
            return "a line ends without a carriage return";
        }
        previous = '\n';
    }
    return NULL;
}

/* `used` is what llhttp has just read. It pauses after a head, so that holds no body bytes. */
static void check_head(struct http_parser *parser, struct slice used)
{
    const char *oddity = find_odd_line(parser->last_byte, used);
    if (oddity) {
        refuse_malformed(parser, oddity);
    } else if (parser->framing_size > HTTP_MAX_HEAD_SIZE) {
        err_set(&parser->err, RC_TOO_BIG, "the address and headers are longer than %d bytes",
                HTTP_MAX_HEAD_SIZE);
        fail(parser, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE);
    } else if (used.len > 0) {
        parser->last_byte = used.ptr[used.len - 1];
    }
}

enum http_progress http_parser_feed(struct http_parser *parser, struct slice *bytes)
{
    bool in_head = !parser->head_done;
    size_t body_before = parser->body.len;
    parser->progress = HTTP_WANTS_MORE;
    enum llhttp_errno status = llhttp_execute(&parser->llhttp, bytes->ptr, bytes->len);

    struct slice used = *bytes;
    if (status == HPE_PAUSED) {
        used.len = (size_t)(llhttp_get_error_pos(&parser->llhttp) - bytes->ptr);
        llhttp_resume(&parser->llhttp);
    } else if (status != HPE_OK && parser->progress != HTTP_FAILED) {
        refuse_malformed(parser, llhttp_get_error_reason(&parser->llhttp));
    }
    *bytes = slice_after(*bytes, used.len);
    parser->framing_size += used.len - (parser->body.len - body_before);
    if (parser->progress == HTTP_FAILED) {
        return HTTP_FAILED;
    }
    if (in_head) {
        check_head(parser, used);
    } else if (parser->framing_size > max_u64(MAX_FRAMING_SIZE, parser->max_body_size)) {
        refuse_body(parser);
    }
    return parser->progress;
}

bool http_parser_has_begun(const struct http_parser *parser)
{
    return parser->framing_size > 0;
}

void http_parser_reset(struct http_parser *parser)
{
    parser->message = (struct http_message){0};
    parser->head_done = false;
    parser->framing_size = 0;
    parser->last_byte = '\0';
    buffer_reset(&parser->head, KEPT_MEMORY);
    buffer_reset(&parser->ends, KEPT_MEMORY);
    buffer_reset(&parser->names, KEPT_MEMORY);
    buffer_reset(&parser->headers, KEPT_MEMORY);
    buffer_reset(&parser->body, KEPT_MEMORY);
}

void http_parser_free(struct http_parser *parser)
{
    buffer_free(&parser->head);
    buffer_free(&parser->ends);
    buffer_free(&parser->names);
    buffer_free(&parser->headers);
    buffer_free(&parser->body);
}
