/* peer.h: one client's AMQP connection. Private to this folder.
 * It and its links belong to the connection's loop. Ops go to the broker and come back there. */
#pragma once

#include "amqp/connection.h"
#include "base/heap.h"
#include "servicebus/claims.h"
#include "servicebus/service.h"

static const size_t KEPT_SCRATCH_MEMORY = 64 * KIB;

struct peer {
    struct connection *connection;
    struct amqp_connection *amqp; /* NULL once the socket has closed. */

    struct meters *meters;
    struct claims claims;
    uint64_t token_due_ms; /* Steady time. NEVER while it has a claim. */
    uint64_t leaves_at_ms; /* Likewise. NEVER until a passive namespace has refused it. */

    struct list links;
    struct heap link_wakes;
    uint64_t deadline_ms;
    struct map transactions;
    uint64_t last_transaction;
    size_t consumer_count;
    size_t writes_in_flight; /* Ops whose outcome the client is owed. */
    size_t bytes_in_flight;
    size_t transaction_bytes;
    size_t batch_bytes; /* Of the messages and events that receiving links hold. */
    size_t reserved_bytes;
    size_t waiting_reply_bytes;
    bool stopping;
    struct buffer scratch; /* For one message at a time. */
};

/* These only once it has had a claim. */
static inline struct broker *peer_broker(const struct peer *peer)
{
    return peer->claims.space->broker;
}

static inline struct throttle *peer_throttle(const struct peer *peer)
{
    return &peer->claims.space->throttle;
}

static inline struct throttle *peer_hub_throttle(const struct peer *peer)
{
    return &peer->claims.space->hub_throttle;
}

static inline struct streams *peer_streams(const struct peer *peer)
{
    return peer->claims.space->streams;
}

enum rc peer_put_token(struct peer *peer, struct slice token, struct slice path, struct err *err);

void peer_wake_by(struct peer *peer, uint64_t steady_ms);

/* If its namespace is passive, the connection is closed soon after, so that the client's next try
 * goes through a load balancer again. */
void peer_note_refusal(struct peer *peer);

/* Closes the links whose keys have been withdrawn. Call before acting on a link's rights. */
void peer_review_keys(struct peer *peer);

/* Call these around each op whose outcome the client waits for. Too many pause the connection. */
void peer_begin_write(struct peer *peer, size_t bytes);
void peer_end_write(struct peer *peer, size_t bytes);

/* Call after adding to batch_bytes, but not from a link's hook: it may close the connection. */
void peer_check_memory(struct peer *peer);
