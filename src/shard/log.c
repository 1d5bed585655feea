/* Stored forms; every number is a varint.
 *   state:   last position, trimmed through, written bytes, segment start bytes, segment start time
 *   entry:   first position, commit time, then each change with its length
 *   segment: time and written bytes at its end */
#include "shard/log.h"

#include <inttypes.h>

/* A log is trimmed in steps of about this share of its limits. */
enum {
    SEGMENTS_PER_LOG = 64,
    MAX_SEGMENTS_TRIMMED_AT_ONCE = 4
};

static const size_t KEPT_ENTRY_MEMORY = 256 * KIB;

enum rc log_load(struct log *log, struct turn *turn, struct range_id range,
                 struct log_retention retention, struct err *err)
{
    *log = (struct log){.range = range, .retention = retention, .segment_start_ms = turn->now_ms};
    log->needed_after = UINT64_MAX;
    struct short_key key = key_of_kind(range, KEY_LOG_STATE);
    struct reader state = {0};
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &state.rest, err));
    if (state.rest.ptr) {
        log->last_position = take_varint(&state);
        log->trimmed_through = take_varint(&state);
        log->written_bytes = take_varint(&state);
        log->segment_start_bytes = take_varint(&state);
        log->segment_start_ms = take_varint(&state);
    }
    return state.failed ? turn_corrupt(turn, "a log's state", err) : RC_OK;
}

void log_append(struct log *log, struct turn *turn, const struct slice *parts, size_t count)
{
    log->last_position++;
    if (log->entry.len == 0) {
        put_varint(&log->entry, log->last_position);
        put_varint(&log->entry, turn->now_ms);
    }
    size_t len = 0;
    for (size_t i = 0; i < count; i++) {
        len += parts[i].len;
    }
    put_varint(&log->entry, len);
    turn->other_bytes += len;
    for (size_t i = 0; i < count; i++) {
        buffer_append(&log->entry, parts[i]);
    }
}

/* The keys of one kind whose positions are in (after, through]. */
static struct key_span span_between(struct arena *arena, struct range_id range, enum key_kind kind,
                                    uint64_t after, uint64_t through)
{
    struct short_key first = key_numbered(range, kind, after + 1);
    struct short_key end = key_numbered(range, kind, through + 1);
    return (struct key_span){arena_copy(arena, key_slice(&first)),
                             arena_copy(arena, key_slice(&end))};
}

struct trim_search {
    const struct log *log;
    uint64_t now_ms;
    uint64_t through;
    size_t segments;
};

static bool note_if_expendable(void *context, struct slice key, struct slice value)
{
    struct trim_search *search = context;
    struct reader segment = {.rest = value};
    uint64_t ended_ms = take_varint(&segment);
    uint64_t bytes_since = search->log->written_bytes - take_varint(&segment);
    struct log_retention retention = search->log->retention;
    uint64_t age_ms = max_u64(search->now_ms, ended_ms) - ended_ms;
    if (age_ms < retention.max_age_ms && bytes_since < retention.max_bytes) {
        return false;
    }
    search->through = key_last_number(key);
    return ++search->segments < MAX_SEGMENTS_TRIMMED_AT_ONCE;
}

static void trim(struct log *log, struct turn *turn)
{
    struct trim_search search = {.log = log, .now_ms = turn->now_ms};
    uint64_t after = log->trimmed_through;
    struct store_scan scan = {
        .family = FAMILY_LOG,
        .span = span_between(&turn->arena, log->range, KEY_LOG_SEGMENT, after,
                             min_u64(log->last_position, log->needed_after)),
        .expected_rows = MAX_SEGMENTS_TRIMMED_AT_ONCE,
        .visit = note_if_expendable,
        .context = &search,
    };
    struct err err;
    if (turn_scan_committed(turn, &scan, &err) != RC_OK || search.segments == 0) {
        return;
    }
    static const enum key_kind kinds[] = {KEY_LOG_ENTRY, KEY_LOG_SEGMENT};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        batch_clear_span(&turn->batch, FAMILY_LOG,
                         span_between(&turn->arena, log->range, kinds[i], after, search.through));
    }
    log->trimmed_through = search.through;
}

/* Puts the entry buffer under the key, and empties it for the next record. */
static void flush_record(struct log *log, struct turn *turn, enum family family,
                         struct short_key key)
{
    batch_put(&turn->batch, family, key_slice(&key), buffer_slice(&log->entry));
    log->entry.len = 0;
}

static bool segment_is_full(const struct log *log, uint64_t now_ms)
{
    uint64_t max_bytes = log->retention.max_bytes / SEGMENTS_PER_LOG;
    uint64_t max_age_ms = log->retention.max_age_ms / SEGMENTS_PER_LOG;
    return log->written_bytes - log->segment_start_bytes >= max_bytes ||
           log->segment_start_ms + max_age_ms <= now_ms;
}

void log_seal(struct log *log, struct turn *turn)
{
    if (log->entry.len == 0) {
        return;
    }
    log->written_bytes += log->entry.len;
    flush_record(log, turn, FAMILY_LOG,
                 key_numbered(log->range, KEY_LOG_ENTRY, log->last_position));

    if (segment_is_full(log, turn->now_ms)) {
        put_varint(&log->entry, turn->now_ms);
        put_varint(&log->entry, log->written_bytes);
        flush_record(log, turn, FAMILY_LOG,
                     key_numbered(log->range, KEY_LOG_SEGMENT, log->last_position));
        log->segment_start_bytes = log->written_bytes;
        log->segment_start_ms = turn->now_ms;
        trim(log, turn);
    }

    put_varint(&log->entry, log->last_position);
    put_varint(&log->entry, log->trimmed_through);
    put_varint(&log->entry, log->written_bytes);
    put_varint(&log->entry, log->segment_start_bytes);
    put_varint(&log->entry, log->segment_start_ms);
    flush_record(log, turn, FAMILY_DATA, key_of_kind(log->range, KEY_LOG_STATE));
    buffer_reset(&log->entry, KEPT_ENTRY_MEMORY);
}

void log_free(struct log *log)
{
    buffer_free(&log->entry);
}

enum rc log_last_position(struct store *store, struct store_snapshot *snapshot,
                          struct range_id range, uint64_t *out, struct err *err)
{
    struct arena arena = {0};
    struct short_key state_key = key_of_kind(range, KEY_LOG_STATE);
    struct slice key = key_slice(&state_key);
    struct reader state = {0};
    struct store_get get = {snapshot, FAMILY_DATA, 1, &key, &state.rest, &arena};
    enum rc rc = store_get(store, &get, err);
    *out = take_varint(&state);
    arena_free(&arena);
    return rc;
}

struct log_reading {
    uint64_t after;
    bool (*visit)(void *context, const struct log_change *change);
    void *context;
    enum rc rc;
    struct err *err;
};

static bool read_entry(void *context, struct slice key, struct slice value)
{
    struct log_reading *reading = context;
    struct reader entry = {.rest = value};
    struct log_change change = {.position = take_varint(&entry)};
    change.committed_ms = take_varint(&entry);
    if (change.position > reading->after + 1) {
        reading->rc = err_set(reading->err, RC_NOT_FOUND,
                              "the log no longer holds position %" PRIu64, reading->after + 1);
        return false;
    }
    for (; change.position <= key_last_number(key); change.position++) {
        change.bytes = take_sized(&entry);
        if (entry.failed) {
            reading->rc = err_set(reading->err, RC_CORRUPT, "a stored log entry is damaged");
            return false;
        }
        if (change.position > reading->after && !reading->visit(reading->context, &change)) {
            return false;
        }
    }
    reading->after = key_last_number(key);
    return true;
}

enum rc log_read(struct store *store, struct range_id range, uint64_t after,
                 bool (*visit)(void *context, const struct log_change *change), void *context,
                 struct err *err)
{
    struct arena arena = {0};
    struct log_reading reading = {.after = after, .visit = visit, .context = context, .err = err};
    struct store_scan scan = {
        .family = FAMILY_LOG,
        .span = span_between(&arena, range, KEY_LOG_ENTRY, after, UINT64_MAX - 1),
        .visit = read_entry,
        .context = &reading,
    };
    enum rc rc = store_scan(store, &scan, err);
    arena_free(&arena);
    return rc == RC_OK ? reading.rc : rc;
}
