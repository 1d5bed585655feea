/* broker.h: a namespace of queues, all on one shard. Messages are opaque bytes to it.
 * Each request is an op: fill in its arguments, op.reply_to and op.done, and hand it over from any
 * thread. What it points to must last until it is answered. */
#pragma once

#include "broker/settings.h"
#include "shard/shard.h"

struct broker;

/* Blocks. Borrows the host. */
enum rc broker_open(const struct shard_host *host, uint32_t shard, struct broker **out,
                    struct err *err);

/* Call once the host's pools have been freed. Accepts NULL. */
void broker_close(struct broker *broker);

enum subqueue_kind {
    SUBQUEUE_ACTIVE,
    SUBQUEUE_DEAD_LETTERS,
    SUBQUEUE_KINDS
};

struct queue_description {
    uint64_t number; /* Never used again, even for a queue of the same name. */
    char name[ENTITY_MAX_NAME_SIZE + 1];
    struct queue_settings settings;
    uint64_t created_ms;
    uint64_t updated_ms;
    uint64_t accessed_ms;
    uint64_t bytes;
    uint64_t message_counts[SUBQUEUE_KINDS]; /* Locked messages included. */
};

enum entity_action {
    ENTITY_DESCRIBE,
    ENTITY_CREATE,
    ENTITY_UPDATE,
    ENTITY_DELETE
};

struct entity_op {
    struct shard_op op;
    enum entity_action action;
    struct slice name; /* In any case. */
    /* Give the settings to create or update with. All of it is filled in on success. */
    struct queue_description queue;
};

void broker_administer(struct broker *broker, struct entity_op *entity);

/* Lists queues by name. */
struct list_op {
    struct shard_op op;
    size_t skip;
    size_t capacity;
    struct queue_description *queues;

    size_t count;
    bool more;
};

void broker_list(struct broker *broker, struct list_op *list);

/* Stores all of the messages or none. */
struct send_op {
    struct shard_op op;
    uint64_t queue;
    const struct slice *messages;
    size_t count;
};

void broker_send(struct broker *broker, struct send_op *send);

struct source {
    uint64_t queue;
    enum subqueue_kind subqueue;
};

enum {
    LOCK_TOKEN_SIZE = 16,
    MAX_DEAD_LETTER_TEXT_SIZE = 32 * 1024
};

struct lock_token {
    char bytes[LOCK_TOKEN_SIZE];
};

/* Each is absent if it was not given. */
struct dead_letter_cause {
    struct slice reason;
    struct slice description;
};

static inline size_t dead_letter_cause_size(struct dead_letter_cause cause)
{
    return cause.reason.len + cause.description.len;
}

/* Copies the texts into `room`, which has that size. */
struct dead_letter_cause dead_letter_cause_copy(struct dead_letter_cause cause, char *room);

struct delivery {
    struct lock_token token;
    uint64_t locked_until_ms;
    uint64_t sequence;
    uint64_t enqueued_ms;
    uint64_t earlier_deliveries; /* That were abandoned or whose locks expired. */
    struct dead_letter_cause cause;
    struct slice message;
};

/* Locks the oldest available messages. */
struct receive_op {
    struct shard_op op;
    struct source source;
    size_t max_count;
    size_t max_bytes; /* The first message is taken whatever its size. */
    bool wait;        /* For at least one message. broker_stop_waiting clears it. */

    struct arena arena; /* Holds the deliveries. The submitter frees it. */
    struct delivery *deliveries;
    size_t count;
    bool exhausted; /* Nothing more was available. */
};

void broker_receive(struct broker *broker, struct receive_op *receive);

/* Makes a receive answer with what there is. Harmless if it has been answered already. */
struct stop_waiting_op {
    struct shard_op op;
    struct source source;
    const struct receive_op *receive;
};

void broker_stop_waiting(struct broker *broker, struct stop_waiting_op *stop);

enum settlement {
    SETTLE_COMPLETE,
    SETTLE_ABANDON,
    SETTLE_RELEASE, /* Like abandoning, for a message that was never looked at: it does not count.
                     */
    SETTLE_DEAD_LETTER,
    SETTLE_RENEW,
};

/* Acts on all of the locks, or fails with RC_LOCK_LOST and acts on none. Releasing skips the lost.
 */
struct settle_op {
    struct shard_op op;
    struct source source;
    enum settlement action;
    const struct lock_token *tokens;
    size_t count;
    struct dead_letter_cause cause;

    uint64_t locked_until_ms; /* After renewing. */
};

void broker_settle(struct broker *broker, struct settle_op *settle);
