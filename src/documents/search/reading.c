#include "documents/search/reading.h"

#include "documents/cache.h"
#include "documents/read.h"
#include "documents/state.h"

#include <inttypes.h>

enum {
    MAX_LOADED_ITEMS = 128,
    STEPS_BETWEEN_LOOKS_AT_THE_CLOCK = 256
};
static const size_t MAX_LOADED_BYTES = 2 * MIB;

void places_narrow(struct key_span *places, struct key_span within)
{
    if (slice_compare(within.first, places->first) > 0) {
        places->first = within.first;
    }
    if (within.end.ptr && (!places->end.ptr || slice_compare(within.end, places->end) < 0)) {
        places->end = within.end;
    }
}

bool places_hold(struct key_span places, struct slice place)
{
    return slice_compare(places.first, place) <= 0 &&
           (!places.end.ptr || slice_compare(place, places.end) < 0);
}

static void let_go(struct reading *reading)
{
    for (size_t i = 0; i < reading->range_count; i++) {
        struct index_view *view = &reading->ranges[i].view;
        tail_view_close(&view->tail);
        index_release(view->index);
        view->index = NULL;
    }
    if (reading->snapshot) {
        store_snapshot_close(reading->store, reading->snapshot);
        reading->snapshot = NULL;
    }
}

static enum rc hold_index(const struct reading *reading, struct range_reading *part,
                          struct err *err)
{
    struct range *range = part->range;
    bool can_mirror = documents_host(range->home->documents)->router != NULL;
    for (;;) {
        part->stamp = shard_stamp(range->home->shard);
        if (part->stamp == 0 && can_mirror) {
            return RC_OK;
        }
        part->view.index = part->stamp != 0 ? range_share_index(range) : NULL;
        if (part->view.index) {
            part->view.position = atomic_load(&range->committed_position);
            return RC_OK;
        }
        TRY(documents_open_range(range, reading->container, err));
    }
}

static enum rc open_snapshot(struct reading *reading, struct err *err)
{
    uint32_t *shards = mem_alloc(reading->range_count * sizeof *shards);
    for (size_t i = 0; i < reading->range_count; i++) {
        shards[i] = reading->ranges[i].range->id.shard;
    }
    enum rc rc =
        store_snapshot_open(reading->store, shards, reading->range_count, &reading->snapshot, err);
    free(shards);
    return rc;
}

/* An index that was replaced before the snapshot lacks the writes since. */
static bool indexes_are_current(const struct reading *reading)
{
    bool current = true;
    for (size_t i = 0; i < reading->range_count && current; i++) {
        const struct range_reading *part = &reading->ranges[i];
        struct index *index = part->stamp != 0 ? range_share_index(part->range) : NULL;
        current = index == part->view.index &&
                  (part->stamp == 0 || part->stamp == shard_stamp(part->range->home->shard));
        index_release(index);
    }
    return current;
}

/* A write enters the tail before it is committed. If the tail has one past the position known
 * before the snapshot was taken, only the snapshot can say whether it counts. */
static enum rc open_own_view(struct range_reading *part, bool has_log_state,
                             struct shared_snapshot *shared, struct err *err)
{
    struct index_view *view = &part->view;
    struct range *range = part->range;
    TRY(shard_check_stamp(range->home->shard, part->stamp, err));
    index_view_open_tails(view);
    if (has_log_state) {
        view->position = log_position_in(part->log_state);
    } else if (view->tail.newest_position > view->position) {
        TRY(log_last_position(shared->store, shared->snapshot, range->id, &view->position, err));
    } else {
        return RC_OK;
    }
    if (view->position > atomic_load(&range->committed_position) ||
        shard_stamp(range->home->shard) != part->stamp) {
        return shared_snapshot_settle(shared, err);
    }
    return RC_OK;
}

/* A mirror needs both of its range's records, and any other range its log's at most. */
static size_t records_needed(const struct reading *reading, const struct range_reading *part)
{
    if (part->stamp == 0) {
        return sizeof(struct range_records) / sizeof(struct slice);
    }
    return reading->has_log_states ? 1 : 0;
}

/* In order, and all at once. */
static enum rc fetch_range_records(struct reading *reading, const struct slice **out,
                                   struct err *err)
{
    static const enum key_kind kinds[] = {KEY_LOG_STATE, KEY_INDEX_STATE};
    struct arena *arena = &reading->arena;
    size_t room = reading->range_count * COUNT_OF(kinds) * sizeof(struct slice);
    struct slice *keys = arena_alloc(arena, room);
    struct store_get get = {reading->snapshot,        FAMILY_DATA, 0, keys,
                            arena_alloc(arena, room), arena};
    for (size_t i = 0; i < reading->range_count; i++) {
        for (size_t kind = 0; kind < records_needed(reading, &reading->ranges[i]); kind++) {
            struct short_key key = key_of_kind(reading->ranges[i].range->id, kinds[kind]);
            keys[get.count++] = arena_copy(arena, key_slice(&key));
        }
    }
    *out = get.values;
    return store_get(reading->store, &get, err);
}

/* Call once the snapshot is known to be durable. */
static enum rc learn_from_note(const struct range_reading *part, struct err *err)
{
    struct range_note note;
    TRY(range_note_decode(log_note_in(part->log_state), &note, err));
    range_learn(part->range, &note);
    return range_check_whole(note.ceiling, err);
}

static enum rc open_views(struct reading *reading, struct documents *documents, struct err *err)
{
    struct shared_snapshot shared = {reading->store, reading->snapshot};
    const struct slice *records = NULL;
    for (size_t i = 0; i < reading->range_count; i++) {
        struct range_reading *part = &reading->ranges[i];
        size_t needed = records_needed(reading, part);
        part->view.store = reading->store;
        part->view.snapshot = reading->snapshot;
        if (needed == 0) {
            TRY(open_own_view(part, false, &shared, err));
            continue;
        }
        if (!records) {
            TRY(fetch_range_records(reading, &records, err));
        }
        part->log_state = records[0];
        if (part->stamp != 0) {
            TRY(open_own_view(part, true, &shared, err));
        } else {
            TRY(mirror_open_view(&documents->mirrors, reading->container, part->range,
                                 (struct range_records){records[0], records[1]}, &shared,
                                 &part->view, err));
            index_view_open_tails(&part->view);
        }
        TRY(learn_from_note(part, err));
        records += needed;
    }
    return RC_OK;
}

static enum rc open_ranges(struct reading *reading, struct documents *documents, struct err *err)
{
    const struct shard_host *host = documents_host(documents);
    struct range_set *set = reading->container->ranges;
    reading->store = host->store;
    reading->horizon = range_horizon(set->ranges, host->wall_ms());
    struct range *first = range_set_find(set, reading->places.first);
    reading->range_count = 1;
    while (first->ordinal + reading->range_count < set->count &&
           places_hold(reading->places, partition_slice(&first[reading->range_count].first))) {
        reading->range_count++;
    }
    reading->ranges = mem_zeroed(reading->range_count, sizeof *reading->ranges);
    for (size_t i = 0; i < reading->range_count; i++) {
        reading->ranges[i].range = &first[i];
    }
    do {
        let_go(reading);
        for (size_t i = 0; i < reading->range_count; i++) {
            TRY(hold_index(reading, &reading->ranges[i], err));
        }
        TRY(open_snapshot(reading, err));
    } while (!indexes_are_current(reading));
    return open_views(reading, documents, err);
}

enum rc reading_open(struct reading *reading, struct documents *documents,
                     const struct resource *container, struct key_span places, struct err *err)
{
    /* Among several regions, a session's marks must cover all that the snapshot shows. */
    bool has_peers = documents_view(documents).peers != 0;
    *reading = (struct reading){container, places, .has_log_states = has_peers};
    return open_ranges(reading, documents, err);
}

enum rc reading_open_exactly(struct reading *reading, struct documents *documents,
                             const struct resource *container, struct key_span places,
                             struct err *err)
{
    *reading = (struct reading){container, places, .has_log_states = true};
    return open_ranges(reading, documents, err);
}

enum rc reading_close(struct reading *reading, enum rc outcome, struct err *err)
{
    let_go(reading);
    enum rc rc =
        reading->range_count > 0 ? range_check_exists(reading->ranges[0].range, err) : RC_OK;
    free(reading->ranges);
    arena_free(&reading->arena);
    reading->ranges = NULL;
    reading->range_count = 0;
    return rc == RC_OK ? outcome : rc;
}

enum rc reading_step(struct reading *reading, struct err *err)
{
    if (++reading->steps % STEPS_BETWEEN_LOOKS_AT_THE_CLOCK == 0 && reading->must_stop &&
        reading->must_stop(reading->clock)) {
        return err_set(err, RC_TIMEOUT,
                       "the query ran out of time after reading %" PRIu64 " items and %" PRIu64
                       " index rows; an index on its paths or a narrower condition would help",
                       reading->costs.items, reading->costs.index_rows);
    }
    return RC_OK;
}

uint64_t reading_most_items(const struct reading *reading)
{
    uint64_t total = 0;
    for (size_t i = 0; i < reading->range_count; i++) {
        total += reading->ranges[i].view.position;
    }
    return total;
}

static bool pass(struct item_visitor visitor, struct slice position)
{
    return !visitor.pass || visitor.pass(visitor.context, position);
}

/* Returns false to stop, with *rc set if that is for a failure. */
static bool visit_record(struct reading *reading, struct found_item *item, struct slice record,
                         struct item_visitor visitor, enum rc *rc, struct err *err)
{
    *rc = reading_step(reading, err);
    if (*rc == RC_OK) {
        *rc = item_decode(record, &item->version, err);
    }
    if (*rc != RC_OK) {
        return false;
    }
    if (horizon_has_passed(reading->horizon, &item->version)) {
        return pass(visitor, item->position);
    }
    reading->costs.items++;
    reading->costs.bytes += item->version.body.len;
    return visitor.visit(visitor.context, item);
}

struct scanning {
    struct reading *reading;
    const struct range *range;
    struct item_visitor visitor;
    bool wanted;
    enum rc rc;
    struct err *err;
};

static bool visit_row(void *context, struct slice key, struct slice record)
{
    struct scanning *scanning = context;
    struct found_item item = {scanning->range, slice_after(key, KEY_PREFIX_SIZE)};
    scanning->wanted = visit_record(scanning->reading, &item, record, scanning->visitor,
                                    &scanning->rc, scanning->err);
    return scanning->wanted;
}

enum rc reading_scan(struct reading *reading, struct item_visitor visitor, struct err *err)
{
    struct scanning scanning = {.reading = reading, .visitor = visitor, .wanted = true, .err = err};
    struct arena arena = {0};
    enum rc rc = RC_OK;
    for (size_t i = 0; i < reading->range_count && rc == RC_OK && scanning.wanted; i++) {
        scanning.range = reading->ranges[i].range;
        struct store_scan scan = {
            .snapshot = reading->snapshot,
            .family = FAMILY_DATA,
            .span = key_span_of(&arena, item_key(scanning.range, SLICE_NONE, &arena)),
            .read_once = reading->reads_once,
            .visit = visit_row,
            .context = &scanning,
        };
        scan.span.first = item_key(scanning.range, reading->places.first, &arena);
        if (reading->places.end.ptr) {
            scan.span.end = item_key(scanning.range, reading->places.end, &arena);
        }
        rc = store_scan(reading->store, &scan, err);
    }
    arena_free(&arena);
    return rc == RC_OK ? scanning.rc : rc;
}

struct waiting_item {
    struct item_address address;
    struct slice position;
    struct slice record;
};

static struct cache_moment moment_seen(const struct reading *reading, const struct range *range)
{
    const struct range_reading *part =
        &reading->ranges[range->ordinal - reading->ranges[0].range->ordinal];
    return (struct cache_moment){part->stamp, part->view.position};
}

/* Finds the records of the first items, as many as fit in memory, and leaves that in *count. */
static enum rc fetch_records(struct loader *loader, struct waiting_item *items, size_t *count)
{
    const struct reading *reading = loader->reading;
    struct item_cache *cache = reading->ranges[0].range->home->cache;
    struct slice keys[MAX_LOADED_ITEMS];
    struct slice records[MAX_LOADED_ITEMS];
    struct store_get_limit limit = {MAX_LOADED_BYTES};
    struct store_get get = {reading->snapshot, FAMILY_DATA,      0,     keys,
                            records,           &loader->records, &limit};
    for (size_t i = 0; i < *count; i++) {
        keys[i] = items[i].address.key;
    }
    item_cache_expect(cache, keys, *count);
    size_t tried = 0;
    for (size_t cached_bytes = 0; tried < *count && cached_bytes < MAX_LOADED_BYTES; tried++) {
        struct waiting_item *item = &items[tried];
        struct cache_moment seen = moment_seen(reading, item->address.range);
        item->record = item_cache_find(cache, item->address.key, seen, &loader->records);
        cached_bytes += item->record.len;
        if (!item->record.ptr) {
            keys[get.count++] = item->address.key;
        }
    }
    TRY(store_get(reading->store, &get, loader->err));
    size_t fetched = 0;
    for (*count = 0; *count < tried; ++*count) {
        struct waiting_item *item = &items[*count];
        if (item->record.ptr) {
            continue;
        }
        if (fetched == limit.keys_read) {
            break;
        }
        item->record = records[fetched++];
        if (!item->record.ptr) {
            return err_set(loader->err, RC_CORRUPT, "an index names an item that is not there");
        }
        item_cache_add(cache, item->address, item->record,
                       moment_seen(reading, item->address.range));
    }
    return RC_OK;
}

/* Visits the first items, and returns how many. Raises *largest to the size of the largest. */
static size_t load_some(struct loader *loader, struct waiting_item *items, size_t count,
                        size_t *largest)
{
    loader->rc = fetch_records(loader, items, &count);
    loader->stopped = loader->rc != RC_OK;
    for (size_t i = 0; i < count && !loader->stopped; i++) {
        struct found_item item = {items[i].address.range, item_place(items[i].address),
                                  items[i].position};
        loader->stopped = !visit_record(loader->reading, &item, items[i].record, loader->visitor,
                                        &loader->rc, loader->err);
        *largest = max_u64(*largest, items[i].record.len);
    }
    arena_reset(&loader->records, MAX_LOADED_BYTES);
    return count;
}

static void load_waiting(struct loader *loader)
{
    struct waiting_item *items = (struct waiting_item *)(void *)loader->waiting.data;
    size_t count = loader->waiting.len / sizeof *items;
    size_t largest = 1;
    for (size_t done = 0; done < count && !loader->stopped;) {
        done += load_some(loader, items + done, count - done, &largest);
    }
    size_t doubled = min_u64(2 * loader->batch_size, MAX_LOADED_ITEMS);
    loader->batch_size = max_u64(1, min_u64(doubled, MAX_LOADED_BYTES / largest));
    loader->waiting.len = 0;
    arena_reset(&loader->arena, MAX_LOADED_BYTES);
}

bool loader_add(struct loader *loader, const struct posting *posting)
{
    if (loader->stopped) {
        return false;
    }
    if (!posting->place.ptr) {
        load_waiting(loader);
        loader->stopped = loader->stopped || !pass(loader->visitor, posting->position);
        return !loader->stopped;
    }
    struct waiting_item item = {
        .address = {posting->range, item_key(posting->range, posting->place, &loader->arena)},
        .position = arena_copy(&loader->arena, posting->position),
    };
    buffer_append(&loader->waiting, slice_of(&item, sizeof item));
    if (loader->waiting.len / sizeof item >= min_u64(loader->batch_size, MAX_LOADED_ITEMS)) {
        load_waiting(loader);
    }
    return !loader->stopped;
}

enum rc loader_finish(struct loader *loader)
{
    if (!loader->stopped && loader->waiting.len > 0) {
        load_waiting(loader);
    }
    buffer_free(&loader->waiting);
    arena_free(&loader->arena);
    arena_free(&loader->records);
    return loader->rc;
}
