/* message.h: HTTP/1.1 requests and responses, parsed from bytes. It does no I/O. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#include <llhttp.h>

enum {
    HTTP_MAX_HEAD_SIZE = 64 * 1024,
    HTTP_MAX_HEADERS = 100
};

struct http_header {
    struct slice name; /* Lower case. */
    struct slice value;
    struct slice spelling; /* The name as it was sent. */
};

/* Its slices last until the parser is reset. */
struct http_message {
    enum llhttp_method method;
    struct slice path; /* Still percent-encoded, like the query. */
    struct slice query;
    unsigned status;
    struct http_header *headers;
    size_t header_count;
    struct slice body;
    bool keep_alive;
    bool wants_upgrade; /* To the protocol in its Upgrade header. */
};

/* Takes a lower-case name. Absent if there is no such header. */
struct slice http_header(const struct http_message *message, const char *name);

/* Still percent-encoded. Takes the name as it reads once decoded. Absent if there is none. */
struct slice http_query_parameter(const struct http_message *message, const char *name);

/* The failure for a body that is over its limit. */
enum rc http_refuse_body(size_t max_size, struct err *err);

enum http_progress {
    HTTP_WANTS_MORE,
    HTTP_HEAD_DONE, /* The headers can be read, and a body follows. */
    HTTP_MESSAGE_DONE,
    HTTP_FAILED,
};

struct http_parser {
    struct http_message message;
    struct err err;        /* After HTTP_FAILED. */
    unsigned error_status; /* The status that answers the failure. */

    /* The rest is private. */
    llhttp_t llhttp;
    enum http_progress progress;
    size_t max_body_size;
    bool head_done;
    size_t framing_size; /* Of everything but the body. */
    char last_byte;
    struct buffer head;    /* The target, then each header's name and value. */
    struct buffer ends;    /* Where in `head` each of those ends. */
    struct buffer names;   /* The headers' names, as they were sent. */
    struct buffer headers; /* The array in `message`. */
    struct buffer body;
};

/* The parser must not move afterwards. */
void http_parser_init(struct http_parser *parser, enum llhttp_type type, size_t max_body_size);

/* Reads until there is progress to tell of, and moves *bytes past what it used. */
enum http_progress http_parser_feed(struct http_parser *parser, struct slice *bytes);

/* True between a message's first byte and the reset that follows it. */
bool http_parser_has_begun(const struct http_parser *parser);

/* Call after HTTP_MESSAGE_DONE, to go on to the next message. */
void http_parser_reset(struct http_parser *parser);

void http_parser_free(struct http_parser *parser);
