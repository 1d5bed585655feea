/* dispatch.c: receivers wait on a subqueue, and are served in turn at the end of each commit's ops.
 * A message sent in a turn can be locked in the same turn; neither side hears of it until the
 * commit is durable. */
#include "broker/state.h"

/* A subqueue hands out no more while this many of its messages are locked. */
enum {
    MAX_LOCKS_PER_SUBQUEUE = 250000
};

static struct receive_op *receiver_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct receive_op, op.task.node);
}

static enum rc start_waiting(struct shard_op *op, struct turn *turn)
{
    struct receive_op *receive = CONTAINER_OF(op, struct receive_op, op);
    struct queue *queue = NULL;
    TRY(queue_numbered(turn->tenant, receive->source.queue, &queue, &op->err));
    op->parked = true;
    list_append(&queue->subqueues[receive->source.subqueue].receivers, &op->task.node);
    queue->description.accessed_ms = turn->now_ms;
    queue_touch(queue, false);
    return RC_OK;
}

void broker_receive(struct broker *broker, struct receive_op *receive)
{
    receive->count = 0;
    receive->op.apply = start_waiting;
    shard_submit(broker->shard, &receive->op);
}

static enum rc stop_waiting(struct shard_op *op, struct turn *turn)
{
    struct stop_waiting_op *stop = CONTAINER_OF(op, struct stop_waiting_op, op);
    struct queue *queue = NULL;
    TRY(queue_numbered(turn->tenant, stop->source.queue, &queue, &op->err));
    /* Unless it is found here, the receive is back with its submitter and must not be touched. */
    LIST_EACH (node, &queue->subqueues[stop->source.subqueue].receivers) {
        if (receiver_of(node) == stop->receive) {
            receiver_of(node)->wait = false;
            queue_touch(queue, false);
        }
    }
    return RC_OK;
}

void broker_stop_waiting(struct broker *broker, struct stop_waiting_op *stop)
{
    stop->op.apply = stop_waiting;
    shard_submit(broker->shard, &stop->op);
}

struct refill {
    struct subqueue *subqueue;
    struct turn *turn;
    size_t wanted;
};

static bool is_satisfied(const struct refill *refill)
{
    return refill->subqueue->available.count >= refill->wanted ||
           refill->turn->failure.code != RC_OK;
}

static bool hold_record(void *context, struct slice key, struct slice record)
{
    struct refill *refill = context;
    struct entry entry;
    struct err err;
    if (entry_decode(record, &entry)) {
        message_hold(refill->subqueue, key_last_number(key), &entry);
        refill->subqueue->cursor = key_last_number(key) + 1;
    } else {
        turn_corrupt(refill->turn, "a message", &err);
    }
    return !is_satisfied(refill);
}

/* Reads entries until `wanted` messages are available or there are no more. */
static void read_entries(struct subqueue *subqueue, struct turn *turn, size_t wanted)
{
    struct refill refill = {subqueue, turn, wanted};
    if (!is_satisfied(&refill) && subqueue->cursor < subqueue->committed_end) {
        struct short_key first = entry_key(subqueue, subqueue->cursor);
        struct short_key end = entry_key(subqueue, subqueue->committed_end);
        struct store_scan scan = {
            .family = FAMILY_DATA,
            .span = {key_slice(&first), key_slice(&end)},
            .expected_rows = wanted - subqueue->available.count,
            .visit = hold_record,
            .context = &refill,
        };
        struct err err;
        turn_scan_committed(turn, &scan, &err);
        if (!is_satisfied(&refill)) {
            subqueue->cursor = subqueue->committed_end;
        }
    }
    while (!is_satisfied(&refill) && subqueue->cursor < subqueue->end) {
        struct short_key key = entry_key(subqueue, subqueue->cursor);
        struct slice record = SLICE_NONE;
        batch_find(&turn->batch, FAMILY_DATA, key_slice(&key), &record);
        hold_record(&refill, key_slice(&key), record);
    }
}

static void lock_messages(struct subqueue *subqueue, struct turn *turn, struct receive_op *receive,
                          size_t max_count)
{
    uint64_t until_ms = turn->now_ms + subqueue->queue->description.settings.lock_ms;
    max_count = min_u64(max_count, subqueue->available.count);
    receive->deliveries = arena_alloc(&receive->arena, max_count * sizeof(struct delivery));
    for (size_t bytes = 0; receive->count < max_count;) {
        struct held_message *message =
            CONTAINER_OF(heap_lowest(&subqueue->available), struct held_message, heap_node);
        const struct entry *entry = &message->entry;
        size_t cause_size = dead_letter_cause_size(entry->cause);
        bytes += entry->size + cause_size;
        if (receive->count > 0 && bytes > receive->max_bytes) {
            break;
        }
        message_lock(message, until_ms);
        receive->deliveries[receive->count++] = (struct delivery){
            .token = message->token,
            .locked_until_ms = until_ms,
            .sequence = entry->sequence,
            .enqueued_ms = entry->enqueued_ms,
            .earlier_deliveries = entry->deliveries,
            .cause = dead_letter_cause_copy(entry->cause, arena_alloc(&receive->arena, cause_size)),
        };
    }
}

static void read_bodies(const struct queue *queue, struct turn *turn, struct receive_op *receive)
{
    struct slice *keys = arena_alloc(&turn->arena, receive->count * sizeof *keys);
    struct slice *bodies = arena_alloc(&turn->arena, receive->count * sizeof *bodies);
    for (size_t i = 0; i < receive->count; i++) {
        struct short_key key = body_key(queue, receive->deliveries[i].sequence);
        keys[i] = arena_copy(&turn->arena, key_slice(&key));
    }
    struct store_get get = {NULL, FAMILY_BODIES, receive->count, keys, bodies, &receive->arena};
    struct err err;
    enum rc rc = turn_get_many(turn, &get, &err);
    for (size_t i = 0; i < receive->count && rc == RC_OK; i++) {
        receive->deliveries[i].message = bodies[i];
        rc = bodies[i].ptr ? RC_OK : turn_corrupt(turn, "a message's body", &err);
    }
}

/* Returns false once the subqueue has nothing more to give. */
static bool serve(struct subqueue *subqueue, struct turn *turn, struct receive_op *receive)
{
    size_t locked = subqueue->held.count - subqueue->available.count;
    size_t max_count = min_u64(receive->max_count, MAX_LOCKS_PER_SUBQUEUE - locked);
    read_entries(subqueue, turn, max_u64(max_count, 1));
    if (locked == MAX_LOCKS_PER_SUBQUEUE || subqueue->available.count == 0) {
        return false;
    }
    lock_messages(subqueue, turn, receive, max_count);
    read_bodies(subqueue->queue, turn, receive);
    return subqueue->available.count > 0 || subqueue->cursor < subqueue->end;
}

void dispatch(struct subqueue *subqueue, struct turn *turn)
{
    bool has_more = true;
    LIST_EACH (node, &subqueue->receivers) {
        struct receive_op *receive = receiver_of(node);
        has_more = has_more && turn->failure.code == RC_OK && serve(subqueue, turn, receive);
        if (receive->count > 0 || !receive->wait) {
            receive->exhausted = !has_more;
            list_remove(&subqueue->receivers, node);
            turn_finish(turn, &receive->op);
        }
    }
}
