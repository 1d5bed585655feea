/* peer.h: one client's AMQP connection, and what its links have in common. Private to this folder.
 * All of it belongs to the connection's loop. Ops go to the broker and come back to that loop. */
#pragma once

#include "amqp/connection.h"
#include "servicebus/claims.h"
#include "servicebus/service.h"

struct peer {
    struct connection *connection;
    const struct servicebus_service *service;
    struct amqp_connection *amqp; /* NULL once the socket has closed. */

    struct claims claims;
    uint64_t token_due_ms;   /* Steady time. NEVER once a token has been shown. */
    uint64_t next_expiry_ms; /* Wall time, of the claim that ends first. */

    struct list links;
    size_t consumer_count;
    size_t writes_in_flight; /* Ops whose outcome the client is owed. */
    size_t bytes_in_flight;
    size_t batch_bytes; /* Of the messages that consumers have got from the broker. */
    size_t reserved_bytes;
    size_t waiting_reply_bytes;
    bool stopping;
    struct buffer scratch; /* For one message at a time. */
};

struct link;

/* Hooks that a type has no use for are NULL. None but `free` runs once the link has been detached.
 */
struct link_type {
    size_t size; /* Of the struct that embeds the link, as its first member. */
    void (*accepted)(struct link *link);
    void (*flow)(struct link *link); /* Also when the connection can take output again. */
    void (*message)(struct link *link, const struct amqp_incoming *incoming);
    void (*outcome)(struct link *link, const struct amqp_outcome *outcome);
    void (*detached)(struct link *link);
    void (*free)(struct link *link);
};

extern const struct link_type producer_type; /* The client sends to a queue. */
extern const struct link_type consumer_type; /* The client receives from a queue. */
extern const struct link_type request_type;  /* The client sends to $cbs or $management. */
extern const struct link_type reply_type;    /* The client receives their answers. */

/* It lasts until it is detached and nothing holds it. */
struct link {
    const struct link_type *type;
    struct peer *peer;
    struct amqp_link *amqp; /* NULL once detached. */
    struct list_node node;
    size_t holds;
    struct task last_task;
    bool accepted;

    char *path;
    char *client_address; /* The name of the client's own end, which requests give as reply-to. */
    bool is_cbs;
    struct source source;
    size_t max_message_size;
};

/* link.c */
void link_open(struct peer *peer, struct amqp_link *amqp, const struct amqp_attach *attach);
void link_on_detached(struct link *link);
void link_fail(struct link *link, struct err *cause);

/* Prepares an op whose answer comes back to this link. Its `done` ends with link_release. */
void link_hold_for(struct link *link, struct shard_op *op, void (*done)(struct shard_op *));
void link_release(struct link *link);

/* Settles a delivery with the outcome, or rejects it if `result` is a failure. */
void link_settle(struct link *link, uint32_t id, enum amqp_descriptor outcome, struct err *result);

/* Answers a message that the client sent. */
void link_answer(struct link *link, const struct amqp_incoming *incoming, struct err *result);

/* Fails if the message was too big to be kept. */
enum rc link_check_size(const struct link *link, const struct amqp_incoming *incoming,
                        struct err *err);

/* The failure as the client is told it. It points into `cause`, which it may reword. */
struct amqp_error link_error(const struct link *link, struct err *cause);
struct slice condition_of(enum rc code);

/* peer.c */
enum rc peer_add_claim(struct peer *peer, const struct grant *grant, struct err *err);

/* Call these around each op whose outcome the client waits for. Too many pause the connection. */
void peer_begin_write(struct peer *peer, size_t bytes);
void peer_end_write(struct peer *peer, size_t bytes);

/* Call after adding to batch_bytes, but not from a link's hook: it may close the connection. */
void peer_check_memory(struct peer *peer);

/* settlement.c. The op and its copies of the tokens and cause are one block, for free(). */
struct settlement_call {
    struct settle_op settle;
    struct link *link;
    size_t size; /* Of the memory that is held until it is finished. */
    union {
        struct amqp_outcome outcome; /* For a consumer. Only its numbers stay valid. */
        struct request *request;     /* For $management. */
    };
    struct lock_token tokens[];
};

/* The caller fills in the tokens. */
struct settlement_call *settlement_new(struct link *link, enum settlement action, size_t count,
                                       struct dead_letter_cause cause);

/* `done` ends with settlement_finish. */
void settlement_submit(struct settlement_call *call, void (*done)(struct shard_op *));
void settlement_finish(struct settlement_call *call);

/* Fails if the map holds anything but a dead letter's reason and description. */
enum rc settlement_refuse_property_changes(const struct amqp_value *map, bool is_dead_letter,
                                           struct err *err);
