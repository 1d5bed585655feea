/* messages.c: a message from its send to its settlement.
 * Locks live in memory only. After a restart a locked message is available again and, as in Azure,
 * the lost lock does not count as a delivery. */
#include "base/random.h"
#include "broker/state.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    DESCRIPTION_SIZE = 96
};

/* Stores the entry at the end of the subqueue. */
static void append(struct subqueue *subqueue, struct turn *turn, const struct entry *entry)
{
    entry_store(subqueue, turn, subqueue->end++, entry);
    subqueue->queue->description.message_counts[subqueue->kind]++;
    queue_touch(subqueue->queue, true);
}

static enum rc check_room(const struct queue_description *queue, const struct send_op *send,
                          struct err *err)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < send->count; i++) {
        bytes += send->messages[i].len;
    }
    if (queue->bytes + bytes > queue->settings.max_megabytes * MIB) {
        return err_set(err, RC_QUOTA,
                       "the queue '%s' is full: it holds %" PRIu64
                       " bytes and its MaxSizeInMegabytes is %" PRIu64,
                       queue->name, queue->bytes, queue->settings.max_megabytes);
    }
    return RC_OK;
}

static enum rc send_messages(struct shard_op *op, struct turn *turn)
{
    struct send_op *send = CONTAINER_OF(op, struct send_op, op);
    struct queue *queue = NULL;
    TRY(queue_numbered(turn->tenant, send->queue, &queue, &op->err));
    TRY(check_room(&queue->description, send, &op->err));
    struct subqueue *active = &queue->subqueues[SUBQUEUE_ACTIVE];
    for (size_t i = 0; i < send->count; i++) {
        struct entry entry = {
            .sequence = active->end, .enqueued_ms = turn->now_ms, .size = send->messages[i].len};
        struct short_key key = body_key(queue, entry.sequence);
        batch_put(&turn->batch, FAMILY_BODIES, key_slice(&key), send->messages[i]);
        append(active, turn, &entry);
        queue->description.bytes += entry.size;
    }
    queue->description.accessed_ms = turn->now_ms;
    return RC_OK;
}

void broker_send(struct broker *broker, struct send_op *send)
{
    send->op.apply = send_messages;
    shard_submit(broker->shard, &send->op);
}

static struct slice copy_if_present(struct slice text, char *room)
{
    return text.ptr ? slice_of(memcpy(room, text.ptr, text.len), text.len) : text;
}

struct dead_letter_cause dead_letter_cause_copy(struct dead_letter_cause cause, char *room)
{
    return (struct dead_letter_cause){copy_if_present(cause.reason, room),
                                      copy_if_present(cause.description, room + cause.reason.len)};
}

void message_hold(struct subqueue *subqueue, uint64_t position, const struct entry *entry)
{
    struct held_message *message =
        mem_zeroed(1, sizeof *message + dead_letter_cause_size(entry->cause));
    message->subqueue = subqueue;
    message->position = position;
    message->entry = *entry;
    message->entry.cause = dead_letter_cause_copy(entry->cause, message->text);
    list_append(&subqueue->held, &message->in_order);
    heap_set(&subqueue->available, &message->heap_node, position);
}

static struct broker *broker_of(const struct held_message *message)
{
    return message->subqueue->queue->broker;
}

/* Takes it out of whichever heap it is in, and ends any lock. */
static void unlist(struct held_message *message)
{
    if (message->locked) {
        map_remove(&broker_of(message)->locks, &message->by_token);
        heap_remove(&broker_of(message)->lock_expiries, &message->heap_node);
        message->locked = false;
    } else {
        heap_remove(&message->subqueue->available, &message->heap_node);
    }
}

void message_lock(struct held_message *message, uint64_t until_ms)
{
    unlist(message);
    message->locked = true;
    random_fill(&message->token, sizeof message->token);
    map_add(&broker_of(message)->locks, &message->by_token, KEY_OF(message->token));
    heap_set(&broker_of(message)->lock_expiries, &message->heap_node, until_ms);
}

void message_forget(struct held_message *message)
{
    unlist(message);
    list_remove(&message->subqueue->held, &message->in_order);
    free(message);
}

static void make_available(struct held_message *message)
{
    unlist(message);
    heap_set(&message->subqueue->available, &message->heap_node, message->position);
    queue_touch(message->subqueue->queue, false);
}

/* Removes it from its subqueue, and leaves its body. */
static void take_out(struct held_message *message, struct turn *turn)
{
    struct subqueue *subqueue = message->subqueue;
    entry_delete(subqueue, turn, message->position);
    subqueue->queue->description.message_counts[subqueue->kind]--;
    queue_touch(subqueue->queue, true);
    message_forget(message);
}

static void complete(struct held_message *message, struct turn *turn)
{
    struct queue *queue = message->subqueue->queue;
    struct short_key key = body_key(queue, message->entry.sequence);
    batch_delete(&turn->batch, FAMILY_BODIES, key_slice(&key));
    queue->description.bytes -= message->entry.size;
    take_out(message, turn);
}

static void dead_letter(struct held_message *message, struct turn *turn,
                        struct dead_letter_cause cause)
{
    struct entry entry = message->entry;
    entry.cause = cause;
    append(&message->subqueue->queue->subqueues[SUBQUEUE_DEAD_LETTERS], turn, &entry);
    take_out(message, turn);
}

static void abandon(struct held_message *message, struct turn *turn)
{
    struct subqueue *subqueue = message->subqueue;
    uint64_t limit = subqueue->queue->description.settings.max_deliveries;
    if (++message->entry.deliveries < limit || subqueue->kind == SUBQUEUE_DEAD_LETTERS) {
        entry_store(subqueue, turn, message->position, &message->entry);
        make_available(message);
        return;
    }
    char description[DESCRIPTION_SIZE];
    snprintf(description, sizeof description,
             "Message could not be consumed after %" PRIu64 " delivery attempts.",
             message->entry.deliveries);
    dead_letter(
        message, turn,
        (struct dead_letter_cause){SLICE("MaxDeliveryCountExceeded"), slice_from(description)});
}

void messages_expire_locks(struct broker *broker, struct turn *turn)
{
    for (struct heap_node *next;
         (next = heap_lowest(&broker->lock_expiries)) && next->key <= turn->now_ms;) {
        abandon(CONTAINER_OF(next, struct held_message, heap_node), turn);
    }
}

/* A token is good only for the subqueue that the caller has access to. */
static struct held_message *find_locked(const struct subqueue *subqueue,
                                        const struct lock_token *token)
{
    struct map_node *node = map_find(&subqueue->queue->broker->locks, KEY_OF(*token));
    struct held_message *message = node ? CONTAINER_OF(node, struct held_message, by_token) : NULL;
    return message && message->subqueue == subqueue ? message : NULL;
}

static enum rc check_settlement(const struct subqueue *subqueue, const struct settle_op *settle,
                                struct err *err)
{
    if (settle->action == SETTLE_DEAD_LETTER && subqueue->kind == SUBQUEUE_DEAD_LETTERS) {
        return err_set(err, RC_FORBIDDEN, "a dead letter cannot be dead-lettered again");
    }
    if (dead_letter_cause_size(settle->cause) > MAX_DEAD_LETTER_TEXT_SIZE) {
        return err_set(err, RC_INVALID, "a dead letter's reason and description may have %d bytes",
                       MAX_DEAD_LETTER_TEXT_SIZE);
    }
    if (!slice_is_utf8(settle->cause.reason) || !slice_is_utf8(settle->cause.description)) {
        return err_set(err, RC_INVALID, "a dead letter's reason and description must be UTF-8");
    }
    for (size_t i = 0; settle->action != SETTLE_RELEASE && i < settle->count; i++) {
        if (!find_locked(subqueue, &settle->tokens[i])) {
            return err_set(err, RC_LOCK_LOST,
                           "the lock has expired, or the message has been settled already");
        }
    }
    return RC_OK;
}

static void settle_one(const struct settle_op *settle, struct held_message *message,
                       struct turn *turn)
{
    switch (settle->action) {
    case SETTLE_COMPLETE:
        complete(message, turn);
        break;
    case SETTLE_ABANDON:
        abandon(message, turn);
        break;
    case SETTLE_RELEASE:
        make_available(message);
        break;
    case SETTLE_DEAD_LETTER:
        dead_letter(message, turn, settle->cause);
        break;
    case SETTLE_RENEW:
        heap_set(&broker_of(message)->lock_expiries, &message->heap_node, settle->locked_until_ms);
        break;
    }
}

static enum rc settle_messages(struct shard_op *op, struct turn *turn)
{
    struct settle_op *settle = CONTAINER_OF(op, struct settle_op, op);
    struct queue *queue = NULL;
    TRY(queue_numbered(turn->tenant, settle->source.queue, &queue, &op->err));
    struct subqueue *subqueue = &queue->subqueues[settle->source.subqueue];
    TRY(check_settlement(subqueue, settle, &op->err));
    settle->locked_until_ms = turn->now_ms + queue->description.settings.lock_ms;
    for (size_t i = 0; i < settle->count; i++) {
        struct held_message *message = find_locked(subqueue, &settle->tokens[i]);
        if (message) {
            settle_one(settle, message, turn);
        }
    }
    return RC_OK;
}

void broker_settle(struct broker *broker, struct settle_op *settle)
{
    settle->op.apply = settle_messages;
    shard_submit(broker->shard, &settle->op);
}
