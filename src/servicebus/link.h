/* link.h: what a connection's links have in common. Private to this folder. */
#pragma once

#include "servicebus/peer.h"

struct link;

/* Hooks that a type has no use for are NULL. None but `free` runs once the link has been detached.
 */
struct link_type {
    size_t size;     /* Of the struct that embeds the link, as its first member. */
    unsigned rights; /* It needs one of these over its path. 0 for a link without an entity. */
    enum purpose purpose;

    /* Reads what else the client asks for, before the entity is looked up. */
    enum rc (*read_attach)(struct link *link, const struct amqp_attach *attach, struct err *err);
    /* The entity has been found. It calls link_accept or link_fail, now or later. */
    void (*opened)(struct link *link);

    void (*flow)(struct link *link); /* Also when the connection can take output again. */
    void (*message)(struct link *link, const struct amqp_incoming *incoming);
    void (*outcome)(struct link *link, const struct amqp_outcome *outcome);
    void (*woken)(struct link *link);
    void (*detached)(struct link *link); /* Accepted or not. */
    void (*free)(struct link *link);
};

extern const struct link_type producer_type;     /* The client sends to a queue, topic or hub. */
extern const struct link_type parker_type;       /* It sends to a consumer group's dead letters. */
extern const struct link_type consumer_type;     /* It receives messages. */
extern const struct link_type reader_type;       /* It reads a hub's partition. */
extern const struct link_type request_type;      /* It sends to an entity's $management. */
extern const struct link_type reply_type;        /* It receives the answers. */
extern const struct link_type open_request_type; /* It sends to $cbs or the bare $management. */
extern const struct link_type open_reply_type;   /* It receives the answers. */
extern const struct link_type coordinator_type;  /* It begins and ends transactions. */

/* It lasts until it is detached and nothing holds it. */
struct link {
    const struct link_type *type;
    struct peer *peer;
    struct amqp_link *amqp; /* NULL once detached. */
    struct list_node node;
    struct heap_node wake;
    size_t holds;
    struct task last_task;
    bool accepted;

    char *path;
    char *onward_path;    /* Where a producer's messages go by way of its own entity; or NULL. */
    char *client_address; /* The name of the client's own end, which requests give as reply-to. */
    enum purpose purpose;
    struct source source;
    enum entity_kind kind;
    struct hub_facts hub; /* Of a hub or a consumer group. */
    size_t max_message_size;
};

static inline struct link *link_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct link, node);
}

void link_open(struct peer *peer, struct amqp_link *amqp, const struct amqp_attach *attach);
void link_on_detached(struct link *link);

/* Fails unless the connection has the rights that the link needs. */
enum rc link_check_rights(const struct link *link, struct err *err);

/* Looks up an entity, and fails the link or calls `found` if it is still attached by then. */
enum rc link_look_up(struct link *link, const char *path,
                     void (*found)(struct link *link, const struct open_op *open), struct err *err);

/* Call with each result on a link that sends or manages. If its entity may have been deleted, the
 * link moves on to a new one of that name, or else is closed. SDKs would keep it for ever. */
void link_follow_entity(struct link *link, const struct err *result);

/* The acceptance's size is the link's. */
void link_accept(struct link *link, struct amqp_acceptance acceptance);
void link_fail(struct link *link, struct err *cause);

/* Replaces the time at which `woken` runs. */
void link_wake_at(struct link *link, uint64_t steady_ms);

/* If it is, `woken` runs once it no longer is. */
bool link_is_throttled(struct link *link, struct throttle *throttle, enum direction direction);

void link_hold(struct link *link);
void link_release(struct link *link);

/* Prepares an op whose answer comes back to this link. Its `done` ends with link_release. */
void link_hold_for(struct link *link, struct shard_op *op, void (*done)(struct shard_op *));

/* What to answer a transfer or an outcome with, once its fate is known. */
struct receipt {
    uint32_t id;
    bool settled; /* The client expects no answer. */
    enum amqp_descriptor outcome;
    uint64_t transaction;
};

static inline struct receipt receipt_for(const struct amqp_incoming *incoming)
{
    return (struct receipt){incoming->id, incoming->settled, AMQP_ACCEPTED, incoming->transaction};
}

/* Settles with the receipt's outcome, or rejects if `result` is a failure. */
void link_answer(struct link *link, const struct receipt *receipt, struct err *result);

/* Fails if the message was too big to be kept. */
enum rc link_check_size(const struct link *link, const struct amqp_incoming *incoming,
                        struct err *err);

/* Tops up the credit of a link that takes requests. */
void link_grant_requests(struct link *link);

/* The failure as the client is told it. It points into `cause`, which it may reword. */
struct amqp_error link_error(const struct link *link, struct err *cause);
