/* consumer.h: a link on which a client receives. Private to this folder. */
#pragma once

#include "servicebus/link.h"

/* A consumer's lock on a session, from asking for it until the link is detached. */
struct session_claim {
    struct accept_op accept; /* The broker's while `accepting`. Afterwards it has the id. */
    struct consumer *consumer;
    bool accepting;
    uint64_t timeout_ms;
    struct slice link_name;      /* In the op's arena. */
    struct buffer client_source; /* Encoded. */
};

struct consumer {
    struct link link;
    struct session_claim *session; /* NULL for a plain receiver. */

    /* The broker's while `receiving`. Otherwise it holds the batch, sent as far as `next`. */
    struct receive_op receive;
    bool deletes;
    size_t next;
    size_t batch_bytes;
    bool receiving;
    bool receive_waits; /* As far as this side knows. */
};

static inline struct consumer *consumer_of(struct link *link)
{
    return CONTAINER_OF(link, struct consumer, link);
}

/* consumer.c */
void consumer_start(struct consumer *consumer, struct amqp_acceptance acceptance);
void consumer_stop_waiting(struct consumer *consumer, const struct waiting_op *waiting,
                           bool cancels);

/* session_claim.c. Reading the attach sets consumer->session if the client asks for one. */
enum rc session_claim_read(struct consumer *consumer, const struct amqp_attach *attach,
                           struct err *err);
void session_claim_start(struct consumer *consumer);
void session_claim_end(struct consumer *consumer);
void session_claim_free(struct session_claim *claim); /* Accepts NULL. */

/* Each narrows the source to a session of it, if the connection holds such a one. */
bool session_claim_find_by_id(const struct peer *peer, struct slice id, struct source *source);
bool session_claim_find_by_link(const struct peer *peer, struct slice name, struct source *source);

/* outcome.c */
void consumer_on_outcome(struct link *link, const struct amqp_outcome *outcome);
