/* server.h: serves HTTP/1.1 on a connection, one request at a time, on the connection's loop.
 * It answers the handshakes for its port's WebSocket itself, and then gives the connection up. */
#pragma once

#include "http/message.h"
#include "net/connection.h"

/* A request and its answer. Valid, even if the client goes away, until it is answered; so another
 * thread may use the request and the arena in between. */
struct http_exchange {
    const struct http_message *request;
    const struct http_service *service;
    struct connection *connection;
    struct arena arena;
    struct buffer body; /* Empty at first: the handler may build the answer's body here. */
    /* If the handler sets this, it is called as the answer ends, and may add headers. */
    struct http_observer *observer;
};

struct http_observer {
    void (*answered)(struct http_observer *observer, unsigned status);
};

/* The context for http_protocol. Embed it in the handler's own state. */
struct http_service {
    size_t max_body_size;
    /* Answers exactly once, now or later, on the loop's thread. */
    void (*handle)(struct http_exchange *exchange);
    /* Answers at once with the service's own kind of error. The request may be incomplete. */
    void (*refuse)(struct http_exchange *exchange, unsigned status, const struct err *cause);
    /* Lets a request be refused before its body is taken in. May be NULL. */
    enum rc (*admit_body)(struct http_exchange *exchange, struct err *err);
};

extern const struct protocol http_protocol;

/* Has another service answer the request, as if it had come there with this path. */
void http_hand_over(struct http_exchange *exchange, const struct http_service *service,
                    struct slice path);

/* Ends the connection after this answer, so that a load balancer chooses again for the next. */
void http_close_after_reply(struct http_exchange *exchange);

/* An answer is a status, any headers and then the end, with no return to the loop in between.
 * Header values must not hold line breaks. */
void http_reply_status(struct http_exchange *exchange, unsigned status);
void http_reply_header(struct http_exchange *exchange, const char *name, struct slice value);
void http_reply_number_header(struct http_exchange *exchange, const char *name, uint64_t value);

/* Returns the buffer to append the header's value to. */
struct buffer *http_reply_open_header(struct http_exchange *exchange, const char *name);

/* Sends exchange->body, and ends the exchange. The type is NULL to add no such header. */
void http_reply_end(struct http_exchange *exchange, const char *content_type);

/* Ends the answer to a HEAD, with the length of a body that is not at hand. */
void http_reply_end_head(struct http_exchange *exchange, uint64_t length);

/* The usual status for a failure. */
unsigned http_status_of(enum rc code);

/* "NotFound" for 404. */
const char *http_status_word(unsigned status);

/* Appends the scheme and authority by which the client reached us, such as "https://host:8081". */
enum rc http_write_origin(const struct http_exchange *exchange, struct buffer *out,
                          struct err *err);
