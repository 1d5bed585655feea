/* writing.c: appends events, and tells the repeats of producers that number theirs.
 * An event is stored as its key, which may be absent, and its message. */
#include "streams/state.h"

#include <inttypes.h>

enum {
    MAX_SWEPT_PRODUCERS = 10000
};

static const uint64_t PRODUCER_LIFE_MS = 7 * DAY_MS; /* After its last event. */

/* What is kept of a producer: its epoch, and its last batch. */
struct producer_record {
    bool exists;
    uint64_t sent_ms;
    int64_t epoch;
    uint32_t first;
    uint32_t last;
    uint64_t digest;
    uint64_t era; /* Of the partition, when that batch came. */
};

static struct short_key producer_key(const struct partition *partition, uint64_t id)
{
    return key_numbered(partition->log.range, KEY_PRODUCER, id);
}

static enum rc load_producer(const struct partition *partition, struct turn *turn,
                             struct producer_mark mark, struct producer_record *out,
                             struct err *err)
{
    struct short_key key = producer_key(partition, mark.id);
    struct reader record = {0};
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &record.rest, err));
    out->exists = record.rest.ptr != NULL;
    out->sent_ms = take_varint(&record);
    out->epoch = (int64_t)take_varint(&record);
    out->first = (uint32_t)take_varint(&record);
    out->last = (uint32_t)take_varint(&record);
    out->digest = take_varint(&record);
    out->era = take_varint(&record);
    if (out->exists && record.failed) {
        return turn_corrupt(turn, "a producer", err);
    }
    if (out->exists && out->epoch > mark.epoch) {
        return err_set(err, RC_PRODUCER_STOLEN,
                       "the producer's epoch is %" PRId64 ", and one with %" PRId64
                       " has taken over",
                       mark.epoch, out->epoch);
    }
    return RC_OK;
}

static void store_producer(struct partition *partition, struct turn *turn, uint64_t id,
                           const struct producer_record *producer)
{
    struct short_key key = producer_key(partition, id);
    struct buffer record = {0};
    put_varint(&record, turn->now_ms);
    put_varint(&record, (uint64_t)producer->epoch);
    put_varint(&record, producer->first);
    put_varint(&record, producer->last);
    put_varint(&record, producer->digest);
    put_varint(&record, producer->era);
    partition->ledger_version++;
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(&record));
    buffer_free(&record);
}

static enum rc find_writable(struct turn *turn, struct partition_id id, struct partition **out,
                             struct err *err)
{
    TRY(partition_find(turn, id, out, err));
    return (*out)->takes_sends ? RC_OK
                               : err_set(err, RC_DISABLED, "the hub is disabled for sending");
}

static enum rc enter_producer(struct shard_op *op, struct turn *turn)
{
    struct producer_op *entry = CONTAINER_OF(op, struct producer_op, op);
    struct partition *partition = NULL;
    struct producer_record known;
    TRY(find_writable(turn, entry->partition, &partition, &op->err));
    TRY(load_producer(partition, turn, entry->producer, &known, &op->err));
    entry->has_sent = known.exists;
    entry->producer.sequence = known.last;
    if (known.exists && known.epoch < entry->producer.epoch) {
        known.epoch = entry->producer.epoch;
        store_producer(partition, turn, entry->producer.id, &known);
    }
    return RC_OK;
}

void streams_enter_producer(struct streams *streams, struct producer_op *entry)
{
    partition_submit(streams, entry->partition, &entry->op, FORM_ENTER_PRODUCER, enter_producer);
}

/* Other events under the numbers of the last batch are no repeat, and must not vanish as one. What
 * is older than that batch is taken on trust. */
static bool is_repeat(const struct producer_record *known, const struct producer_record *batch)
{
    if (batch->first == known->first && batch->last == known->last) {
        return batch->digest == known->digest;
    }
    return ((known->first - 1 - batch->last) & PRODUCER_SEQUENCE_MASK) <=
           PRODUCER_SEQUENCE_MASK / 2;
}

static enum rc check_in(const struct append_op *append, struct partition *partition,
                        struct turn *turn, bool *is_new, struct err *err)
{
    struct producer_record known;
    struct producer_record batch = {
        .epoch = append->producer.epoch,
        .first = append->producer.sequence,
        .last = (append->producer.sequence + (uint32_t)append->count - 1) & PRODUCER_SEQUENCE_MASK,
        .digest = append->digest,
        .era = partition->era,
    };
    TRY(load_producer(partition, turn, append->producer, &known, err));
    uint32_t expected = (known.last + 1) & PRODUCER_SEQUENCE_MASK;
    /* What it sent in between may have gone to a side that never shipped it. */
    bool may_skip = known.era < batch.era && !is_repeat(&known, &batch);
    *is_new = !known.exists || batch.first == expected || may_skip;
    if (*is_new) {
        store_producer(partition, turn, append->producer.id, &batch);
    } else if (!is_repeat(&known, &batch)) {
        return err_set(err, RC_OUT_OF_ORDER,
                       "the producer's next event must have the number %" PRIu32
                       ", and has %" PRIu32,
                       expected, batch.first);
    }
    return RC_OK;
}

static enum rc take_receipt(const struct append_op *append, struct partition *partition,
                            struct turn *turn, size_t *repeats, struct err *err)
{
    struct short_key key =
        key_numbered(partition->log.range, KEY_RECEIPTS, append->consignment.source);
    struct slice stored;
    struct buffer updated = {0};
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &stored, err));
    *repeats = receipts_check_in(stored, append->consignment, append->count, &updated);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(&updated));
    buffer_free(&updated);
    partition->ledger_version++;
    return RC_OK;
}

static enum rc prepare_log(struct partition *partition, struct turn *turn, struct err *err)
{
    struct log *log = &partition->log;
    if (!partition->has_stint) {
        TRY(lineage_begin_stint(turn, log->range, log->last_position, err));
        partition->has_stint = true;
        partition->ledger_version++;
    }
    log_skip_to(log, turn, moved_to_era(log->last_position, partition->era));
    return RC_OK;
}

static enum rc append_events(struct shard_op *op, struct turn *turn)
{
    const struct append_op *append = CONTAINER_OF(op, struct append_op, op);
    struct partition *partition = NULL;
    bool is_new = true;
    TRY(find_writable(turn, append->partition, &partition, &op->err));
    if (append->producer.is_numbered && append->count > 0) {
        TRY(check_in(append, partition, turn, &is_new, &op->err));
    }
    size_t repeats = is_new ? 0 : append->count;
    if (append->consignment.source != 0) {
        TRY(take_receipt(append, partition, turn, &repeats, &op->err));
    }
    TRY(repeats < append->count ? prepare_log(partition, turn, &op->err) : RC_OK);
    struct buffer key = {0};
    put_optional(&key, append->key);
    for (size_t i = repeats; i < append->count; i++) {
        if (append->keys) {
            key.len = 0;
            put_optional(&key, append->keys[i]);
        }
        struct slice parts[] = {buffer_slice(&key), append->events[i]};
        log_append(&partition->log, turn, parts, COUNT_OF(parts));
    }
    buffer_free(&key);
    partition_touch(partition, turn);
    return RC_OK;
}

void streams_append(struct streams *streams, struct append_op *append)
{
    partition_submit(streams, append->partition, &append->op, FORM_APPEND, append_events);
}

struct sweep {
    struct turn *turn;
    size_t deleted;
};

static bool delete_if_idle(void *context, struct slice key, struct slice record)
{
    struct sweep *sweep = context;
    uint64_t sent_ms = take_varint(&(struct reader){record});
    if (sent_ms + PRODUCER_LIFE_MS <= sweep->turn->now_ms) {
        batch_delete(&sweep->turn->batch, FAMILY_DATA, key);
        sweep->deleted++;
    }
    return sweep->deleted < MAX_SWEPT_PRODUCERS;
}

void producers_forget_idle(struct partition *partition, struct turn *turn)
{
    if (partition->log.last_position == 0 ||
        partition->producers_swept_ms + HOUR_MS > turn->now_ms) {
        return;
    }
    struct short_key prefix = key_of_kind(partition->log.range, KEY_PRODUCER);
    struct sweep sweep = {turn};
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = key_span_of(&turn->arena, key_slice(&prefix)),
        .read_once = true,
        .visit = delete_if_idle,
        .context = &sweep,
    };
    struct err err;
    turn_scan_committed(turn, &scan, &err);
    partition->producers_swept_ms = turn->now_ms;
}
