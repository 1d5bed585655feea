/* messaging.h: the ops that send, receive and settle messages.
 * A message is a well-formed AMQP message whose ids are within MAX_ID_SIZE. */
#pragma once

#include "broker/broker.h"
#include "message/azure.h"
#include "shard/receipts.h"

enum {
    MAX_ID_SIZE = 4 * MAX_ID_CHARACTERS,
    MAX_EDITS_SIZE = 64 * 1024,
};

/* The values of these two are stored. */
enum subqueue {
    SUBQUEUE_ACTIVE,
    SUBQUEUE_DEAD_LETTERS,
    SUBQUEUE_TRANSFER_DEAD_LETTERS,
    SUBQUEUES
};

/* Numbered as Azure numbers them. */
enum message_state {
    MESSAGE_READY,
    MESSAGE_DEFERRED,
    MESSAGE_SCHEDULED,
    MESSAGE_STATES
};

/* What an entity knows of one of its messages, beside the body. */
struct entry {
    uint64_t sequence;
    uint64_t enqueue_sequence; /* In a subscription, the topic's number for it. */
    enum subqueue subqueue;
    enum message_state state;
    uint64_t enqueued_ms;
    uint64_t expires_ms;             /* May be NEVER. */
    uint64_t deliveries;             /* That ended without its being completed or dead-lettered. */
    uint64_t resubmissions;          /* How often an operator has sent it back. */
    struct slice edits;              /* See message/edits.h. */
    struct slice dead_letter_source; /* Absent unless it was forwarded as a dead letter. */

    /* The rest is the broker's own. */
    struct slice session; /* Absent unless the entity requires sessions. */
    uint64_t body;
    uint64_t size;
    bool shares_body;
    uint64_t hops;      /* How often it has been forwarded. */
    uint64_t bound_for; /* Of a transfer dead letter that was sent via its queue; otherwise 0. */
    uint64_t timer_ms;  /* NEVER unless a timer is stored for it. */
    uint64_t born;      /* The transcript's position when it first came to the namespace; or 0. */
};

struct delivery {
    struct entry entry;
    struct slice message;     /* As it was sent, without the edits. */
    uint64_t locked_until_ms; /* 0 if it is not locked. */
    struct lock_token token;
};

struct deliveries {
    struct arena arena;
    struct delivery *items;
    size_t count;
};

struct source {
    uint64_t entity;
    enum subqueue subqueue;
    uint64_t session_lock; /* From an accept_op; 0 outside a session. */
};

enum purpose {
    FOR_SENDING,
    FOR_RECEIVING,
    FOR_RECEIVING_SESSIONS,
    FOR_MANAGING /* Also for a hub's events, about which the streams decide. */
};

struct hub_facts {
    uint64_t number;
    uint32_t space; /* By which the streams know the namespace. */
    uint32_t partition_count;
    uint64_t created_ms;
};

/* Where a subqueue's messages are, by sequence number. */
struct extent {
    uint64_t
        heads[MESSAGE_STATES]; /* None in that state is lower. NEVER if the subqueue is empty. */
    uint64_t end;              /* The number that the entity will give out next. */
    uint64_t count;
};

/* Finds an entity's number, and checks that it can be used in that way. */
struct open_op {
    struct shard_op op;
    struct entity_name name;
    enum subqueue subqueue;
    enum purpose purpose;

    uint64_t entity;
    size_t max_message_size;
    enum entity_kind kind;
    struct hub_facts hub; /* For other kinds, only its number: that of the queue or topic. */
    struct extent extent;
};

void broker_open_entity(struct broker *broker, struct open_op *open);

/* Changes */

/* An op that happens whole or not at all, by itself or as a part of a transaction. */
struct change {
    struct shard_op op;
    /* Only finds out whether it would succeed now, and readies it for a transaction_op. */
    bool trial;
    struct list_node in_transaction;
    const struct change_type *type; /* The broker's own. */
};

struct send_op {
    struct change change;
    uint64_t entity;
    uint64_t via; /* If not 0, the entity that keeps what the other cannot take. */
    const struct slice *messages;
    size_t count;
    /* If not NULL, zeroed room for the numbers by which the messages can be cancelled. All are then
     * scheduled, even those that are due. A trial gives the numbers that will hold. */
    uint64_t *sequences;
    struct consignment consignment; /* If they are an outbox's records. */
};

void broker_send(struct broker *broker, struct send_op *send);

/* Makes the messages dead letters of a consumer group. */
void broker_park(struct broker *broker, struct send_op *send);

struct cancel_op {
    struct change change;
    uint64_t entity;
    const uint64_t *sequences; /* Of scheduled messages. */
    size_t count;
};

void broker_cancel_scheduled(struct broker *broker, struct cancel_op *cancel);

enum settlement {
    SETTLE_COMPLETE,
    SETTLE_ABANDON,
    SETTLE_RELEASE, /* For a message that was never looked at: it counts no delivery. */
    SETTLE_DEFER,
    SETTLE_DEAD_LETTER,
    SETTLE_RENEW,
};

/* Fails with RC_LOCK_LOST if any of the locks is lost, except that releasing skips those. */
struct settle_op {
    struct change change;
    struct source source;
    enum settlement action;
    const struct lock_token *tokens;
    size_t count;
    struct slice edits;

    uint64_t locked_until_ms; /* After renewing. */
};

void broker_settle(struct broker *broker, struct settle_op *settle);

enum session_action {
    SESSION_RENEW,
    SESSION_RELEASE, /* Its locked messages become available, and count no delivery. */
    SESSION_GET_STATE,
    SESSION_SET_STATE
};

struct session_op {
    struct change change;
    struct source source;
    enum session_action action;
    struct slice state; /* To set, or as found. Absent for none. */

    struct arena arena;
    uint64_t locked_until_ms;
};

void broker_use_session(struct broker *broker, struct session_op *use);

/* Makes all of the changes, each of which has been through its trial, or none. */
struct transaction_op {
    struct shard_op op;
    struct list changes;
};

void broker_commit(struct broker *broker, struct transaction_op *transaction);

/* Receiving */

/* An op that may wait for something to take. */
struct waiting_op {
    struct shard_op op;
    struct source source;
    bool wait; /* broker_stop_waiting clears it. */
};

/* Locks, or deletes, the oldest available messages. */
struct receive_op {
    struct waiting_op waiting;
    bool deletes;
    size_t max_count;
    size_t max_bytes; /* The first message is taken whatever its size. */

    struct deliveries deliveries;
    bool exhausted; /* Nothing more was available. */
};

void broker_receive(struct broker *broker, struct receive_op *receive);

/* Locks a session. Fails with RC_TIMEOUT if it stops waiting for one. */
struct accept_op {
    struct waiting_op waiting;
    struct slice session; /* Absent for the next one that has messages and is free. */

    struct arena arena; /* Holds `session` if that was absent. */
    uint64_t session_lock;
    uint64_t locked_until_ms;
};

void broker_accept_session(struct broker *broker, struct accept_op *accept);

/* Makes a waiting op answer now. Harmless if it has been answered already. */
struct stop_waiting_op {
    struct shard_op op;
    struct source source;
    const struct waiting_op *waiting;
    bool cancels; /* It is to take nothing more, and fail with RC_TIMEOUT. */
};

void broker_stop_waiting(struct broker *broker, struct stop_waiting_op *stop);

/* Restores messages that a receive deleted and that could not be passed on. */
struct put_back_op {
    struct shard_op op;
    uint64_t entity;
    const struct delivery *deliveries;
    size_t count;
};

void broker_put_back(struct broker *broker, struct put_back_op *put_back);

/* Locks, or deletes, all of these deferred messages or none. */
struct receive_deferred_op {
    struct shard_op op;
    struct source source;
    bool deletes;
    const uint64_t *sequences;
    size_t count;

    struct deliveries deliveries;
};

void broker_receive_deferred(struct broker *broker, struct receive_deferred_op *receive);

/* Reads messages of every state, in order of sequence. It may give fewer than there are. */
struct peek_op {
    struct shard_op op;
    struct source source;
    uint64_t from_sequence;
    size_t max_count;

    struct deliveries deliveries;
};

void broker_peek(struct broker *broker, struct peek_op *peek);

/* Deletes the oldest messages that are neither locked, deferred nor scheduled. */
struct purge_op {
    struct shard_op op;
    struct source source;
    uint64_t enqueued_before_ms;
    size_t max_count;

    size_t count;
};

void broker_purge(struct broker *broker, struct purge_op *purge);

/* Lists sessions by id: those whose state was set after a time or, for NEVER, those that have
 * messages. */
struct session_list_op {
    struct shard_op op;
    uint64_t entity;
    uint64_t updated_after_ms;
    size_t skip;
    size_t max_count;

    struct buffer ids; /* Each with its length. The submitter frees it. */
    size_t count;

    /* The broker's own. */
    struct broker *broker;
    size_t skipped;
};

void broker_list_sessions(struct broker *broker, struct session_list_op *list);
