/* state.h: what a namespace keeps in memory. Private to this folder, and for its shard's turns.
 * Memory follows the number of queues and of locked messages, never the length of a backlog. */
#pragma once

#include "broker/broker.h"
#include "shard/log.h"

/* What is stored about a message beside its body. */
struct entry {
    uint64_t sequence; /* Also the key of its body. */
    uint64_t enqueued_ms;
    uint64_t size;
    uint64_t deliveries;
    struct dead_letter_cause cause;
};

/* A message that has been read from the store: available, or locked. */
struct held_message {
    struct subqueue *subqueue;
    uint64_t position;
    struct entry entry; /* Its cause points into `text`. */
    struct list_node in_order;
    /* While available, in its subqueue's heap by position; while locked, in the broker's by the
     * time that the lock expires. */
    struct heap_node heap_node;
    bool locked;
    struct lock_token token;
    struct map_node by_token;
    char text[];
};

/* Messages in order of position. Those before `cursor` are held or gone; the rest are stored only.
 */
struct subqueue {
    struct queue *queue;
    enum subqueue_kind kind;
    uint64_t cursor;
    uint64_t committed_end; /* Positions from here on were added in this turn. */
    uint64_t end;
    struct list held; /* By position. */
    struct heap available;
    struct list receivers;
};

struct queue {
    struct broker *broker;
    struct queue_description description;
    char folded_name[ENTITY_MAX_NAME_SIZE + 1];
    struct map_node by_name;
    struct map_node by_number;
    struct subqueue subqueues[SUBQUEUE_KINDS];

    /* While it is on the broker's list of the queues that this turn has touched. */
    bool touched;
    bool changed; /* Its counts or heads must be stored. */
    struct list_node touched_node;
};

struct broker {
    struct shard *shard;
    struct range_id range;
    uint64_t last_queue_number;
    struct log log;
    struct map queues_by_name;
    struct map queues_by_number;
    struct list touched;
    struct map locks;
    struct heap lock_expiries;
    struct buffer record; /* Scratch space for the record being written. */
};

/* records.c: keys, stored forms, and the log. Every write to the data family goes through it. */
struct short_key entry_key(const struct subqueue *subqueue, uint64_t position);
struct short_key body_key(const struct queue *queue, uint64_t sequence);
bool entry_decode(struct slice record, struct entry *out);
void entry_store(struct subqueue *subqueue, struct turn *turn, uint64_t position,
                 const struct entry *entry);
void entry_delete(struct subqueue *subqueue, struct turn *turn, uint64_t position);
void namespace_store(struct broker *broker, struct turn *turn);
void queue_store_definition(struct queue *queue, struct turn *turn);
void queue_store_state(struct queue *queue, struct turn *turn);
void queue_delete_records(struct queue *queue, struct turn *turn);
bool queue_decode_definition(struct slice key, struct slice record, struct queue_description *out);
bool queue_decode_state(struct slice record, struct queue *queue);

/* queue.c: a queue's place in memory. */
struct queue *queue_add(struct broker *broker, const struct queue_description *description);
struct queue *queue_named(const struct broker *broker, struct slice name);
enum rc queue_numbered(const struct broker *broker, uint64_t number, struct queue **out,
                       struct err *err);
void queue_touch(struct queue *queue, bool changed);

/* Frees it, and fails its waiting receivers with the cause. */
void queue_remove(struct queue *queue, struct turn *turn, const struct err *cause);

/* messages.c: a message's life. */
void message_hold(struct subqueue *subqueue, uint64_t position, const struct entry *entry);
void message_lock(struct held_message *message, uint64_t until_ms);
void message_forget(struct held_message *message);
void messages_expire_locks(struct broker *broker, struct turn *turn);

/* dispatch.c: hands available messages to waiting receivers. Failures fail the turn. */
void dispatch(struct subqueue *subqueue, struct turn *turn);
