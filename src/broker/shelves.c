#include "broker/shelves.h"

#include "broker/bodies.h"
#include "broker/entries.h"

enum {
    MAX_BATCH_ENTRIES = 2048,
    BATCH_GROWTH = 4
};
/* Of the entries of one shelf, and of the bodies. The first is read whatever its size. */
static const size_t MAX_BATCH_BYTES = 4 * MIB;

/* One batch in the making. It all lives in the arena of `out`. */
struct reading {
    struct shelf_walk *walk;
    struct deliveries *out;
    struct store *store;
    struct store_snapshot *snapshot;

    struct entry *entries;
    size_t count;
    uint64_t end;       /* Every message with a lower number has been read. */
    size_t shelf_count; /* These two of the shelf that is being scanned. */
    size_t shelf_bytes;
    bool is_damaged;
};

static struct slice key_for(const struct reading *reading, enum message_state state,
                            uint64_t sequence)
{
    const struct shelf_walk *walk = reading->walk;
    struct short_key key =
        shelf_key(walk->broker, walk->opened->entity, walk->opened->subqueue, state, sequence);
    return arena_copy(&reading->out->arena, key_slice(&key));
}

static void add_entry(struct reading *reading, struct slice record)
{
    reading->is_damaged |= !entry_parse(record, &reading->entries[reading->count++]);
}

static bool add_row(void *context, struct slice key, struct slice record)
{
    struct reading *reading = context;
    add_entry(reading, arena_copy(&reading->out->arena, record));
    reading->shelf_bytes += record.len;
    if (++reading->shelf_count < reading->walk->batch_size &&
        reading->shelf_bytes < MAX_BATCH_BYTES) {
        return true;
    }
    reading->end = key_last_number(key) + 1;
    return false;
}

static enum rc scan_shelf(struct reading *reading, enum message_state state, struct err *err)
{
    const struct shelf_walk *walk = reading->walk;
    uint64_t first = max_u64(walk->from_sequence, walk->opened->extent.heads[state]);
    if (first >= reading->end) {
        return RC_OK;
    }
    struct store_scan scan = {
        .snapshot = reading->snapshot,
        .family = FAMILY_DATA,
        .span = {key_for(reading, state, first), key_for(reading, state, reading->end)},
        .read_once = true,
        .expected_rows = walk->batch_size,
        .visit = add_row,
        .context = reading,
    };
    reading->shelf_count = 0;
    reading->shelf_bytes = 0;
    return store_scan(reading->store, &scan, err);
}

static enum rc get_chosen(struct reading *reading, struct err *err)
{
    const struct shelf_walk *walk = reading->walk;
    struct arena *arena = &reading->out->arena;
    size_t capacity = walk->batch_size * MESSAGE_STATES;
    struct slice *keys = arena_alloc(arena, capacity * sizeof *keys);
    struct slice *records = arena_alloc(arena, capacity * sizeof *records);
    struct store_get get = {reading->snapshot, FAMILY_DATA, 0, keys, records, arena};
    for (size_t i = 0; i < walk->sequence_count && walk->sequences[i] < reading->end; i++) {
        if (get.count == capacity) {
            reading->end = walk->sequences[i];
        } else if (walk->sequences[i] >= walk->from_sequence) {
            for (enum message_state state = 0; state < MESSAGE_STATES; state++) {
                keys[get.count++] = key_for(reading, state, walk->sequences[i]);
            }
        }
    }
    TRY(store_get(reading->store, &get, err));
    for (size_t i = 0; i < get.count; i++) {
        if (records[i].ptr) {
            add_entry(reading, records[i]);
        }
    }
    return RC_OK;
}

static int compare_entries(const void *a, const void *b)
{
    uint64_t first = ((const struct entry *)a)->sequence;
    uint64_t second = ((const struct entry *)b)->sequence;
    return compare_u64(first, second);
}

static enum rc read_entries(struct reading *reading, struct err *err)
{
    if (reading->walk->sequences) {
        return get_chosen(reading, err);
    }
    TRY(scan_shelf(reading, MESSAGE_READY, err));
    size_t ready = reading->count;
    TRY(scan_shelf(reading, MESSAGE_DEFERRED, err));
    TRY(scan_shelf(reading, MESSAGE_SCHEDULED, err));
    if (reading->count > ready) {
        qsort(reading->entries, reading->count, sizeof *reading->entries, compare_entries);
    }
    return RC_OK;
}

/* Where every message has failed, the bodies lie side by side, and a scan reads them sooner. */
static bool are_neighbours(const struct store_get *get)
{
    for (size_t i = 1; i < get->count; i++) {
        if (key_last_number(get->keys[i]) != key_last_number(get->keys[i - 1]) + 1) {
            return false;
        }
    }
    return get->count > 1;
}

static bool take_body(void *context, struct slice key, struct slice body)
{
    const struct store_get *get = context;
    get->values[key_last_number(key) - key_last_number(get->keys[0])] =
        arena_copy(get->arena, body);
    return true;
}

static enum rc read_bodies(struct store *store, struct store_get *get, struct err *err)
{
    if (!are_neighbours(get)) {
        return store_get(store, get, err);
    }
    struct store_scan scan = {
        .snapshot = get->snapshot,
        .family = get->family,
        .span = {get->keys[0], key_span_of(get->arena, get->keys[get->count - 1]).end},
        .read_once = true,
        .expected_rows = get->count,
        .visit = take_body,
        .context = get,
    };
    return store_scan(store, &scan, err);
}

static enum rc read_wanted(struct reading *reading, struct err *err)
{
    const struct shelf_walk *walk = reading->walk;
    struct deliveries *out = reading->out;
    struct delivery **takers = arena_alloc(&out->arena, reading->count * sizeof(void *));
    struct slice *keys = arena_alloc(&out->arena, reading->count * sizeof *keys);
    struct slice *bodies = arena_zeroed(&out->arena, reading->count * sizeof *bodies);
    struct store_get get = {reading->snapshot, FAMILY_BODIES, 0, keys, bodies, &out->arena};
    out->items = arena_alloc(&out->arena, reading->count * sizeof *out->items);
    for (size_t i = 0, bytes = 0; i < reading->count && reading->entries[i].sequence < reading->end;
         i++) {
        const struct entry *entry = &reading->entries[i];
        enum interest interest = walk->judge ? walk->judge(walk->context, entry) : WANTS_BODY;
        if (interest == WANTS_BODY) {
            struct short_key key = body_key_of(walk->broker, walk->opened->hub.number, entry->body);
            takers[get.count] = &out->items[out->count];
            keys[get.count++] = arena_copy(&out->arena, key_slice(&key));
            bytes += entry->size;
        }
        if (interest != WANTS_NOTHING) {
            out->items[out->count++] = (struct delivery){*entry};
        }
        if (bytes >= MAX_BATCH_BYTES) {
            reading->end = entry->sequence + 1;
        }
    }
    TRY(read_bodies(reading->store, &get, err));
    for (size_t i = 0; i < get.count; i++) {
        takers[i]->message = bodies[i];
        reading->is_damaged |= !bodies[i].ptr;
    }
    return RC_OK;
}

static enum rc read_batch(void *context, struct store *store, struct store_snapshot *snapshot,
                          struct err *err)
{
    struct reading *reading = context;
    reading->store = store;
    reading->snapshot = snapshot;
    TRY(read_entries(reading, err));
    if (!reading->is_damaged) {
        TRY(read_wanted(reading, err));
    }
    return reading->is_damaged
               ? err_set(err, RC_CORRUPT, "the stored record of a message is damaged")
               : RC_OK;
}

enum rc shelf_walk_next(struct shelf_walk *walk, struct deliveries *out, struct err *err)
{
    uint64_t end = walk->opened->extent.end;
    if (walk->batch_size == 0 || walk->batch_size > MAX_BATCH_ENTRIES) {
        walk->batch_size = MAX_BATCH_ENTRIES;
    }
    arena_reset(&out->arena, MAX_BATCH_BYTES);
    out->count = 0;
    size_t capacity = walk->batch_size * MESSAGE_STATES;
    struct reading reading = {walk, out, .end = end};
    reading.entries = arena_alloc(&out->arena, capacity * sizeof *reading.entries);
    TRY(shard_read_snapshot(walk->broker->shard, read_batch, &reading, err));
    walk->from_sequence = reading.end < end ? reading.end : NEVER;
    /* Few of them may be wanted. But of those that were read and left, few are to be read again. */
    bool left_some =
        reading.count > 0 && reading.entries[reading.count - 1].sequence >= reading.end;
    walk->batch_size = (left_some ? max_u64(out->count, 1) : walk->batch_size) * BATCH_GROWTH;
    return RC_OK;
}

enum rc broker_locate(struct broker *broker, struct entity_name name, enum subqueue subqueue,
                      struct open_op *out, struct err *err)
{
    *out = (struct open_op){.name = name, .subqueue = subqueue, .purpose = FOR_MANAGING};
    SHARD_AWAIT(&out->op, broker_open_entity(broker, out));
    *err = out->op.err;
    return err->code;
}
