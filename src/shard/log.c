/* Stored forms; every number is a varint.
 *   state:   last position, trimmed through, written bytes, segment start bytes,
 *            segment start time, last entry's time, and then the note
 *   entry:   first position, commit time, then each change with its length
 *   segment: time and written bytes at its end */
#include "shard/log.h"

#include <inttypes.h>

/* A log is trimmed in steps of about this share of its limits. */
enum {
    SEGMENTS_PER_LOG = 64,
    MAX_SEGMENTS_TRIMMED_AT_ONCE = 4,
    NUMBERS_IN_STATE = 6,
    EXPECTED_MARKS = 4
};

static const size_t KEPT_ENTRY_MEMORY = 256 * KIB;
static const size_t MAX_COMMIT_BYTES = 32 * MIB;
static const uint64_t LAST_POSITION = UINT64_MAX - 1; /* That a span can include. */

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
        log->last_entry_ms = take_varint(&state);
        buffer_set(&log->note, state.rest);
    }
    return state.failed ? turn_corrupt(turn, "a log's state", err) : RC_OK;
}

/* Puts the entry buffer under the key, and empties it for the next record. */
static void flush_record(struct log *log, struct turn *turn, enum family family,
                         struct short_key key)
{
    batch_put(&turn->batch, family, key_slice(&key), buffer_slice(&log->entry));
    log->entry.len = 0;
}

static void end_entry(struct log *log, struct turn *turn)
{
    log->written_bytes += log->entry.len;
    flush_record(log, turn, FAMILY_LOG,
                 key_numbered(log->range, KEY_LOG_ENTRY, log->last_position));
}

void log_append(struct log *log, struct turn *turn, const struct slice *parts, size_t count)
{
    if (log->max_entry_bytes > 0 && log->entry.len >= log->max_entry_bytes) {
        end_entry(log, turn);
    }
    log->last_position++;
    if (log->entry.len == 0) {
        log->last_entry_ms = max_u64(log->last_entry_ms, turn->now_ms);
        put_varint(&log->entry, log->last_position);
        put_varint(&log->entry, log->last_entry_ms);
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

struct key_span log_entries_after(struct arena *arena, struct range_id range, uint64_t position)
{
    return span_between(arena, range, KEY_LOG_ENTRY, position, LAST_POSITION);
}

/* Those from `first` up to, and not including, `end`. */
static struct key_span marks_between(struct arena *arena, struct range_id range, uint64_t first,
                                     uint64_t end)
{
    return span_between(arena, range, KEY_LOG_MARK, first - 1, end - 1);
}

void log_mark(struct log *log, struct turn *turn)
{
    struct short_key key = key_numbered(log->range, KEY_LOG_MARK, log->last_position);
    batch_put(&turn->batch, FAMILY_LOG, key_slice(&key), buffer_slice(&log->note));
}

struct trim_search {
    const struct log *log;
    uint64_t now_ms;
    uint64_t through;
    size_t segments;
    uint64_t next_due_ms;
};

static uint64_t later_by(uint64_t wall_ms, uint64_t ms)
{
    return ms > NEVER - wall_ms ? NEVER : wall_ms + ms;
}

static bool note_if_expendable(void *context, struct slice key, struct slice value)
{
    struct trim_search *search = context;
    struct reader segment = {.rest = value};
    uint64_t ended_ms = take_varint(&segment);
    uint64_t bytes_since = search->log->written_bytes - take_varint(&segment);
    struct log_retention retention = search->log->retention;
    uint64_t age_ms = max_u64(search->now_ms, ended_ms) - ended_ms;
    if (age_ms < retention.max_age_ms && bytes_since < retention.max_bytes) {
        search->next_due_ms = later_by(ended_ms, retention.max_age_ms);
        return false;
    }
    search->through = key_last_number(key);
    return ++search->segments < MAX_SEGMENTS_TRIMMED_AT_ONCE;
}

static void clear_entries(const struct log *log, struct turn *turn, uint64_t after,
                          uint64_t through)
{
    static const enum key_kind kinds[] = {KEY_LOG_ENTRY, KEY_LOG_SEGMENT};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        batch_clear_span(&turn->batch, FAMILY_LOG,
                         span_between(&turn->arena, log->range, kinds[i], after, through));
    }
}

static void trim(struct log *log, struct turn *turn)
{
    struct trim_search search = {.log = log, .now_ms = turn->now_ms, .next_due_ms = NEVER};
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
    enum rc rc = turn_scan_committed(turn, &scan, &err);
    log->trim_due_ms = search.segments == MAX_SEGMENTS_TRIMMED_AT_ONCE ? 0 : search.next_due_ms;
    if (rc != RC_OK || search.segments == 0) {
        return;
    }
    clear_entries(log, turn, after, search.through);
    if (log->note.len > 0) {
        batch_clear_span(&turn->batch, FAMILY_LOG,
                         marks_between(&turn->arena, log->range, after, search.through));
    }
    log->trimmed_through = search.through;
}

static uint64_t segment_due_ms(const struct log *log)
{
    if (log->written_bytes == log->segment_start_bytes) {
        return NEVER;
    }
    return later_by(log->segment_start_ms, log->retention.max_age_ms / SEGMENTS_PER_LOG);
}

static void end_segment(struct log *log, struct turn *turn)
{
    put_varint(&log->entry, log->last_entry_ms);
    put_varint(&log->entry, log->written_bytes);
    flush_record(log, turn, FAMILY_LOG,
                 key_numbered(log->range, KEY_LOG_SEGMENT, log->last_position));
    log->segment_start_bytes = log->written_bytes;
    log->segment_start_ms = turn->now_ms;
}

static void end_segment_if_full(struct log *log, struct turn *turn)
{
    uint64_t bytes = log->written_bytes - log->segment_start_bytes;
    if (segment_due_ms(log) > turn->now_ms &&
        (bytes == 0 || bytes < log->retention.max_bytes / SEGMENTS_PER_LOG)) {
        return;
    }
    end_segment(log, turn);
    trim(log, turn);
    /* The segment that has just ended is not yet committed, so that did not see it. */
    log->trim_due_ms =
        min_u64(log->trim_due_ms, later_by(log->last_entry_ms, log->retention.max_age_ms));
}

static void store_state(struct log *log, struct turn *turn)
{
    log->trim_due_ms = min_u64(log->trim_due_ms, segment_due_ms(log));
    put_varint(&log->entry, log->last_position);
    put_varint(&log->entry, log->trimmed_through);
    put_varint(&log->entry, log->written_bytes);
    put_varint(&log->entry, log->segment_start_bytes);
    put_varint(&log->entry, log->segment_start_ms);
    put_varint(&log->entry, log->last_entry_ms);
    buffer_append(&log->entry, buffer_slice(&log->note));
    flush_record(log, turn, FAMILY_DATA, key_of_kind(log->range, KEY_LOG_STATE));
    buffer_reset(&log->entry, log->max_entry_bytes > 0 ? 0 : KEPT_ENTRY_MEMORY);
}

void log_seal(struct log *log, struct turn *turn)
{
    if (log->entry.len > 0) {
        end_entry(log, turn);
        end_segment_if_full(log, turn);
        store_state(log, turn);
    }
}

void log_trim_idle(struct log *log, struct turn *turn)
{
    if (log->trimmed_through == log->last_position) {
        log->trim_due_ms = NEVER;
        return;
    }
    trim(log, turn);
    end_segment_if_full(log, turn);
    store_state(log, turn);
}

void log_skip_to(struct log *log, struct turn *turn, uint64_t position)
{
    if (position <= log->last_position) {
        return;
    }
    if (log->entry.len > 0) {
        end_entry(log, turn);
    }
    if (log->trimmed_through == log->last_position) {
        log->trimmed_through = position;
    }
    log->last_position = position;
}

enum rc log_adopt_entries(struct log *log, struct turn *turn, struct slice entries,
                          uint64_t through, struct err *err)
{
    for (struct reader rest = {entries}; rest.rest.len > 0;) {
        uint64_t last = take_varint(&rest);
        struct slice entry = take_sized(&rest);
        struct reader head = {entry};
        uint64_t first = take_varint(&head);
        log->last_entry_ms = take_varint(&head);
        if (head.failed || first <= log->last_position || last < first) {
            return turn_corrupt(turn, "a copied log entry", err);
        }
        log_skip_to(log, turn, first - 1);
        log->last_position = last;
        buffer_append(&log->entry, entry);
        end_entry(log, turn);
    }
    log_skip_to(log, turn, through);
    end_segment_if_full(log, turn);
    store_state(log, turn);
    return RC_OK;
}

void log_cut_back(struct log *log, struct turn *turn, uint64_t position)
{
    clear_entries(log, turn, position, log->last_position);
    log->last_position = position;
    end_segment(log, turn);
    store_state(log, turn);
}

void log_free(struct log *log)
{
    buffer_free(&log->entry);
    buffer_free(&log->note);
}

uint64_t log_position_in(struct slice state)
{
    return take_varint(&(struct reader){state});
}

uint64_t log_trimmed_in(struct slice state)
{
    struct reader reader = {.rest = state};
    take_varint(&reader);
    return take_varint(&reader);
}

struct log_cursor log_cursor_in(struct slice state)
{
    struct reader reader = {.rest = state};
    struct log_cursor cursor = {take_varint(&reader)};
    for (size_t i = 1; i < NUMBERS_IN_STATE; i++) {
        cursor.committed_ms = take_varint(&reader);
    }
    return cursor;
}

void log_put_shortened_state(struct buffer *out, struct slice state, uint64_t after)
{
    struct reader reader = {.rest = state};
    put_varint(out, take_varint(&reader));
    put_varint(out, max_u64(take_varint(&reader), after));
    buffer_append(out, reader.rest);
}

struct slice log_note_in(struct slice state)
{
    struct reader reader = {.rest = state};
    for (size_t i = 0; i < NUMBERS_IN_STATE; i++) {
        take_varint(&reader);
    }
    return reader.rest;
}

enum rc log_fetch_state(struct store *store, struct store_snapshot *snapshot, struct range_id range,
                        struct arena *arena, struct slice *state, struct err *err)
{
    struct short_key state_key = key_of_kind(range, KEY_LOG_STATE);
    struct slice key = key_slice(&state_key);
    *state = SLICE_NONE;
    return store_get(store, &(struct store_get){snapshot, FAMILY_DATA, 1, &key, state, arena}, err);
}

enum rc log_last_position(struct store *store, struct store_snapshot *snapshot,
                          struct range_id range, uint64_t *out, struct err *err)
{
    struct arena arena = {0};
    struct slice state;
    enum rc rc = log_fetch_state(store, snapshot, range, &arena, &state, err);
    *out = log_position_in(state);
    arena_free(&arena);
    return rc;
}

struct mark_search {
    bool (*suits)(const void *context, struct slice note);
    const void *context;
    uint64_t position;
};

static bool pass_unsuitable(void *context, struct slice key, struct slice note)
{
    struct mark_search *search = context;
    if (search->suits(search->context, note)) {
        search->position = key_last_number(key);
    }
    return search->position == NEVER;
}

enum rc log_find_mark(struct store *store, struct store_snapshot *snapshot, struct range_id range,
                      bool (*suits)(const void *context, struct slice note), const void *context,
                      uint64_t *position, struct err *err)
{
    struct arena arena = {0};
    struct mark_search search = {suits, context, NEVER};
    struct store_scan scan = {
        .snapshot = snapshot,
        .family = FAMILY_LOG,
        .span = marks_between(&arena, range, 0, UINT64_MAX),
        .descending = true,
        .expected_rows = EXPECTED_MARKS,
        .visit = pass_unsuitable,
        .context = &search,
    };
    enum rc rc = store_scan(store, &scan, err);
    arena_free(&arena);
    *position = search.position;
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
        change.ends_entry = change.position == key_last_number(key);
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

enum rc log_read_entry(struct slice key, struct slice value, const struct log_scan *request,
                       struct err *err)
{
    struct log_reading reading = {request->after, request->visit, request->context, .err = err};
    read_entry(&reading, key, value);
    return reading.rc;
}

enum rc log_read(struct store *store, const struct log_scan *request, struct err *err)
{
    struct arena arena = {0};
    struct log_reading reading = {request->after, request->visit, request->context, .err = err};
    struct store_scan scan = {
        .snapshot = request->snapshot,
        .family = FAMILY_LOG,
        .span = log_entries_after(&arena, request->range, request->after),
        .expected_bytes = request->expected_bytes,
        .visit = read_entry,
        .context = &reading,
    };
    enum rc rc = store_scan(store, &scan, err);
    arena_free(&arena);
    return rc == RC_OK ? reading.rc : rc;
}

struct copying {
    struct log_copy *copy;
    struct buffer *out;
    size_t until_len;
    uint64_t last;
    uint64_t committed_ms;
};

/* The entries of one commit have one time. So do all while the clock is behind. */
static bool copy_entry(void *context, struct slice key, struct slice value)
{
    struct copying *copying = context;
    struct reader head = {.rest = value};
    take_varint(&head);
    uint64_t committed_ms = take_varint(&head);
    size_t allowance = committed_ms == copying->committed_ms ? MAX_COMMIT_BYTES : 0;
    if (copying->out->len >= copying->until_len + allowance) {
        copying->copy->through = copying->last;
        return false;
    }
    copying->last = key_last_number(key);
    copying->committed_ms = committed_ms;
    put_varint(copying->out, copying->last);
    put_sized(copying->out, value);
    return true;
}

enum rc log_copy_entries(struct store *store, struct log_copy *copy, struct buffer *out,
                         struct err *err)
{
    struct arena arena = {0};
    struct copying copying = {copy, out, out->len + copy->max_bytes, copy->after};
    struct store_scan scan = {
        .snapshot = copy->snapshot,
        .family = FAMILY_LOG,
        .span = span_between(&arena, copy->range, KEY_LOG_ENTRY, copy->after, copy->through),
        .read_once = true,
        .expected_bytes = copy->max_bytes,
        .visit = copy_entry,
        .context = &copying,
    };
    enum rc rc = store_scan(store, &scan, err);
    arena_free(&arena);
    return rc;
}

struct probe {
    bool found;
    uint64_t first;
    uint64_t last;
    uint64_t committed_ms;
};

static bool note_entry(void *context, struct slice key, struct slice value)
{
    struct probe *probe = context;
    struct reader entry = {.rest = value};
    probe->found = true;
    probe->first = take_varint(&entry);
    probe->last = key_last_number(key);
    probe->committed_ms = take_varint(&entry);
    return false;
}

/* Looks at the first, or the last, of the entries that end in (after, through]. */
static enum rc probe_entry(struct store *store, struct store_scan scan, struct range_id range,
                           uint64_t after, uint64_t through, struct probe *out, struct err *err)
{
    struct arena arena = {0};
    *out = (struct probe){0};
    scan.family = FAMILY_LOG;
    scan.span = span_between(&arena, range, KEY_LOG_ENTRY, after, through);
    scan.expected_rows = 1;
    scan.visit = note_entry;
    scan.context = out;
    enum rc rc = store_scan(store, &scan, err);
    arena_free(&arena);
    return rc;
}

enum rc log_goes_on_from(struct store *store, struct store_snapshot *snapshot,
                         struct range_id range, struct log_cursor cursor, bool *out,
                         struct err *err)
{
    struct probe probe;
    TRY(probe_entry(store, (struct store_scan){snapshot}, range, max_u64(cursor.position, 1) - 1,
                    LAST_POSITION, &probe, err));
    *out = probe.found && (probe.last == cursor.position ? probe.committed_ms == cursor.committed_ms
                                                         : probe.first == cursor.position + 1);
    return RC_OK;
}

enum rc log_find_end(struct store *store, struct store_snapshot *snapshot, struct range_id range,
                     struct log_cursor *out, struct err *err)
{
    struct probe probe;
    TRY(probe_entry(store, (struct store_scan){snapshot, .descending = true}, range, 0,
                    LAST_POSITION, &probe, err));
    *out = (struct log_cursor){probe.last, probe.committed_ms};
    return RC_OK;
}

enum rc log_last_before(struct store *store, struct range_id range, uint64_t wall_ms,
                        uint64_t after, uint64_t through, uint64_t *out, struct err *err)
{
    while (after < through) {
        uint64_t middle = after + (through - after + 1) / 2;
        struct probe probe;
        TRY(probe_entry(store, (struct store_scan){0}, range, middle - 1, LAST_POSITION, &probe,
                        err));
        if (!probe.found || probe.first > middle) {
            TRY(probe_entry(store, (struct store_scan){.descending = true}, range, after, middle,
                            &probe, err));
        }
        if (!probe.found) {
            after = middle;
        } else if (probe.committed_ms < wall_ms) {
            after = min_u64(max_u64(probe.last, middle), through);
        } else {
            through = max_u64(probe.first - 1, after);
        }
    }
    *out = after;
    return RC_OK;
}
