/* A change in a namespace's log is its kind (a byte), the data key after the range (with its
 * length), and any value. Bodies stay out of the log: an entry names its body. */
#include "broker/state.h"

enum change_kind {
    CHANGE_PUT,
    CHANGE_DELETE,
    CHANGE_DELETE_QUEUE
};

enum {
    HAS_REASON = 1,
    HAS_DESCRIPTION = 2
};

static void log_change(struct broker *broker, struct turn *turn, enum change_kind kind,
                       const struct short_key *key)
{
    struct slice within_range = slice_after(key_slice(key), KEY_RANGE_SIZE);
    /* A short key's length is a one-byte varint. */
    const char head[] = {(char)kind, (char)within_range.len};
    struct slice parts[] = {slice_of(head, sizeof head), within_range,
                            buffer_slice(&broker->record)};
    log_append(&broker->log, turn, parts, COUNT_OF(parts));
    broker->record.len = 0;
}

/* Stores what has been put in broker->record. */
static void store_record(struct broker *broker, struct turn *turn, struct short_key key)
{
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(&broker->record));
    log_change(broker, turn, CHANGE_PUT, &key);
}

static struct short_key queue_key(const struct queue *queue, enum key_kind kind)
{
    return key_numbered(queue->broker->range, kind, queue->description.number);
}

struct short_key entry_key(const struct subqueue *subqueue, uint64_t position)
{
    struct short_key key = queue_key(subqueue->queue, KEY_MESSAGE);
    key_add(&key, subqueue->kind, 1);
    key_add(&key, position, sizeof position);
    return key;
}

struct short_key body_key(const struct queue *queue, uint64_t sequence)
{
    struct short_key key = queue_key(queue, KEY_BODY);
    key_add(&key, sequence, sizeof sequence);
    return key;
}

void entry_store(struct subqueue *subqueue, struct turn *turn, uint64_t position,
                 const struct entry *entry)
{
    struct broker *broker = subqueue->queue->broker;
    struct buffer *record = &broker->record;
    struct dead_letter_cause cause = entry->cause;
    put_varint(record, entry->sequence);
    put_varint(record, entry->enqueued_ms);
    put_varint(record, entry->size);
    put_varint(record, entry->deliveries);
    put_varint(record, (cause.reason.ptr ? HAS_REASON : 0U) |
                           (cause.description.ptr ? HAS_DESCRIPTION : 0U));
    if (cause.reason.ptr) {
        put_sized(record, cause.reason);
    }
    if (cause.description.ptr) {
        put_sized(record, cause.description);
    }
    store_record(broker, turn, entry_key(subqueue, position));
}

bool entry_decode(struct slice record, struct entry *out)
{
    struct reader reader = {.rest = record};
    out->sequence = take_varint(&reader);
    out->enqueued_ms = take_varint(&reader);
    out->size = take_varint(&reader);
    out->deliveries = take_varint(&reader);
    uint64_t present = take_varint(&reader);
    out->cause.reason = present & HAS_REASON ? take_sized(&reader) : SLICE_NONE;
    out->cause.description = present & HAS_DESCRIPTION ? take_sized(&reader) : SLICE_NONE;
    return !reader.failed;
}

void entry_delete(struct subqueue *subqueue, struct turn *turn, uint64_t position)
{
    struct short_key key = entry_key(subqueue, position);
    batch_delete(&turn->batch, FAMILY_DATA, key_slice(&key));
    log_change(subqueue->queue->broker, turn, CHANGE_DELETE, &key);
}

void namespace_store(struct broker *broker, struct turn *turn)
{
    put_varint(&broker->record, broker->last_queue_number);
    store_record(broker, turn, key_of_kind(broker->range, KEY_NAMESPACE));
}

void queue_store_definition(struct queue *queue, struct turn *turn)
{
    struct buffer *record = &queue->broker->record;
    put_sized(record, slice_from(queue->description.name));
    put_varint(record, queue->description.created_ms);
    put_varint(record, queue->description.updated_ms);
    queue_settings_put(record, &queue->description.settings);
    store_record(queue->broker, turn, queue_key(queue, KEY_QUEUE));
}

bool queue_decode_definition(struct slice key, struct slice record, struct queue_description *out)
{
    struct reader reader = {.rest = record};
    *out = (struct queue_description){.number = key_last_number(key)};
    struct slice name = take_sized(&reader);
    if (name.len == 0 || name.len > ENTITY_MAX_NAME_SIZE) {
        return false;
    }
    memcpy(out->name, name.ptr, name.len);
    out->created_ms = take_varint(&reader);
    out->updated_ms = take_varint(&reader);
    queue_settings_take(&reader, &out->settings);
    return !reader.failed;
}

/* The first position that may hold a message. Without it, a restart would have to step over the
 * tombstone of every message that was ever completed. */
static uint64_t head_of(const struct subqueue *subqueue)
{
    struct list_node *first = subqueue->held.first;
    return first ? CONTAINER_OF(first, struct held_message, in_order)->position : subqueue->cursor;
}

void queue_store_state(struct queue *queue, struct turn *turn)
{
    struct buffer *record = &queue->broker->record;
    put_varint(record, queue->description.accessed_ms);
    put_varint(record, queue->description.bytes);
    for (enum subqueue_kind kind = 0; kind < SUBQUEUE_KINDS; kind++) {
        put_varint(record, queue->description.message_counts[kind]);
        put_varint(record, head_of(&queue->subqueues[kind]));
        put_varint(record, queue->subqueues[kind].end);
    }
    store_record(queue->broker, turn, queue_key(queue, KEY_QUEUE_STATE));
}

bool queue_decode_state(struct slice record, struct queue *queue)
{
    struct reader reader = {.rest = record};
    queue->description.accessed_ms = take_varint(&reader);
    queue->description.bytes = take_varint(&reader);
    for (enum subqueue_kind kind = 0; kind < SUBQUEUE_KINDS; kind++) {
        struct subqueue *subqueue = &queue->subqueues[kind];
        queue->description.message_counts[kind] = take_varint(&reader);
        subqueue->cursor = take_varint(&reader);
        subqueue->end = take_varint(&reader);
        subqueue->committed_end = subqueue->end;
    }
    return !reader.failed;
}

static void clear_prefix(struct turn *turn, enum family family, struct short_key prefix)
{
    batch_clear_span(&turn->batch, family, key_span_of(&turn->arena, key_slice(&prefix)));
}

void queue_delete_records(struct queue *queue, struct turn *turn)
{
    struct short_key definition = queue_key(queue, KEY_QUEUE);
    struct short_key state = queue_key(queue, KEY_QUEUE_STATE);
    batch_delete(&turn->batch, FAMILY_DATA, key_slice(&definition));
    batch_delete(&turn->batch, FAMILY_DATA, key_slice(&state));
    clear_prefix(turn, FAMILY_DATA, queue_key(queue, KEY_MESSAGE));
    clear_prefix(turn, FAMILY_BODIES, queue_key(queue, KEY_BODY));
    log_change(queue->broker, turn, CHANGE_DELETE_QUEUE, &definition);
}
