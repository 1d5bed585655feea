/* amqp_end.h: one end of an AMQP connection in memory, which notes down its events. */
#pragma once

#include "amqp/connection.h"
#include "message/encode.h"
#include "support/check.h"

enum {
    END_MAX_LINKS = 4
};

struct end_link {
    struct amqp_end *end;
    struct amqp_link *link; /* NULL once it has been detached. */
};

struct amqp_end {
    struct amqp_connection *connection;
    bool is_server;
    struct buffer output;
    struct buffer unused; /* Input that is less than a frame. */
    uint64_t now_ms;

    /* A server accepts each link and grants it credit, unless its address is "refused". */
    size_t max_message_size;
    uint32_t credit;
    struct end_link links[END_MAX_LINKS]; /* In the order they were opened. */
    size_t link_count;
    void (*on_detached)(struct amqp_end *end);

    struct buffer events; /* Such as "attached; message 0 of 5 bytes; ". */
    struct buffer events_taken;
    struct buffer last_payload;
    char last_tag[AMQP_TAG_SIZE];
};

/* The only password that a server accepts is "secret", for "name". */
struct amqp_end *end_new(bool is_server);
void end_free(struct amqp_end *end); /* Accepts NULL. */

/* Clients only. */
struct amqp_link *end_open_link(struct amqp_end *end, bool we_send, const char *address);

/* Hands over the bytes in pieces of at most `piece_size`. */
void end_feed(struct amqp_end *end, struct slice bytes, size_t piece_size);

/* The events since the last call. */
struct slice end_take_events(struct amqp_end *end);

#define assert_events(end, text) assert_slice_is(end_take_events(end), (text))
