/* replica.c: a range's log, and the note that says which writes it has taken in. */
#include "documents/cache.h"
#include "documents/state.h"
#include "documents/writer.h"

/* A follower or a change feed that comes from another region starts at a mark, and so passes over
 * or repeats this much of the log at most. */
static const uint64_t MARK_INTERVAL_MS = SECOND_MS;
static const uint64_t MARK_INTERVAL_BYTES = 4 * MIB;

uint32_t range_origin(const struct range *range)
{
    return origin_of(documents_view(range->home->documents).own, range->home->incarnation);
}

static struct range_note note_of(const struct replica *replica)
{
    struct range_note note = replica->note;
    note.held = buffer_slice(&replica->progress.held);
    note.ceiling = buffer_slice(&replica->ceiling);
    return note;
}

void replica_free(struct range *range)
{
    struct replica *replica = &range->state.replica;
    atomic_store(&range->is_whole, false);
    if (replica->last_change > 0) {
        list_remove(&range->home->by_last_change, &replica->change_node);
    }
    progress_free(&replica->progress);
    buffer_free(&replica->ceiling);
    buffer_free(&replica->adopt_from);
    *replica = (struct replica){0};
}

enum rc replica_load(struct range *range, struct turn *turn, struct err *err)
{
    struct replica *replica = &range->state.replica;
    replica_free(range);
    if (range_note_decode(buffer_slice(&range->state.log.note), &replica->note, err) != RC_OK) {
        return turn_fail(turn, err);
    }
    buffer_set(&replica->progress.held, replica->note.held);
    buffer_set(&replica->ceiling, replica->note.ceiling);
    replica->note.held = SLICE_NONE;
    replica->note.ceiling = SLICE_NONE;
    replica->copy.report_count = range->home->report_count;
    return RC_OK;
}

void range_place_version(struct range *range, struct version *version, uint64_t position,
                         uint64_t transaction_end)
{
    struct range_note *note = &range->state.replica.note;
    note->shown_ms = max_u64(note->shown_ms, version->written_ms);
    version->shown_ms = note->shown_ms;
    version->position = position;
    version->transaction_end = transaction_end;
}

/* The log and its note are still as they were committed. */
static void begin_entry(struct range *range, struct turn *turn)
{
    struct replica *replica = &range->state.replica;
    struct log *log = &range->state.log;
    uint32_t origin = range_origin(range);
    if (replica->note.writer != origin && replica->note.writer != 0) {
        struct short_key key = key_numbered(range->id, KEY_TENURE, replica->note.writer);
        struct short_key end = {0};
        key_add(&end, log->last_position, sizeof log->last_position);
        batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), key_slice(&end));
    }
    replica->note.writer = origin;
    bool is_due = turn->now_ms - replica->marked_ms >= MARK_INTERVAL_MS ||
                  log->written_bytes - replica->marked_bytes >= MARK_INTERVAL_BYTES;
    if (is_due && range_view(range).peers != 0) {
        log_mark(log, turn);
        replica->marked_ms = turn->now_ms;
        replica->marked_bytes = log->written_bytes;
    }
}

static void append(struct range *range, struct turn *turn, const struct item_change *change)
{
    if (range->state.log.entry.len == 0) {
        begin_entry(range, turn);
    }
    struct buffer *head = &range->home->scratch;
    head->len = 0;
    item_change_put(head, change);
    struct slice parts[] = {buffer_slice(head), change->replaced};
    log_append(&range->state.log, turn, parts, COUNT_OF(parts));
    range_touch(range);
}

enum rc range_log_change(struct item_address address, struct turn *turn,
                         const struct item_change *change, const struct json *body, size_t *terms,
                         struct err *err)
{
    struct range *range = address.range;
    append(range, turn, change);
    if (change->written.name.origin != 0) {
        vector_raise(&range->state.replica.progress.held, change->written.name);
    }
    item_cache_forget(range->home->cache, address, range->state.log.last_position);
    if (!change->alters_item) {
        return RC_OK;
    }
    if (change->version.body.len > 0) {
        expiry_note_version(range, &change->version);
    }
    return indexing_apply(range, turn, change, body, terms, err);
}

void range_log_needs(struct range *range, struct turn *turn, struct slice vector)
{
    append(range, turn, &(struct item_change){.needs = vector});
    vector_join(&range->state.replica.progress.held, vector);
    range->state.replica.note.copied_through = range->state.log.last_position;
}

void replica_seal(struct range *range)
{
    struct replica *replica = &range->state.replica;
    struct range_shard *home = range->home;
    struct log *log = &range->state.log;
    if (vector_includes(buffer_slice(&replica->progress.held), buffer_slice(&replica->ceiling))) {
        replica->ceiling.len = 0;
    }
    if (log->entry.len == 0) {
        return;
    }
    if (replica->ceiling.len == 0) { /* A fold might cover orphans, and so hide them. */
        progress_fold(&replica->progress, range_view(range));
    }
    struct range_note note = note_of(replica);
    log->note.len = 0;
    range_note_put(&log->note, &note);
    if (range_is_for_probes(range)) {
        return; /* So no feeder hears of it. */
    }

    if (replica->last_change > 0) {
        list_remove(&home->by_last_change, &replica->change_node);
    }
    list_append(&home->by_last_change, &replica->change_node);
    replica->last_change = ++home->change_count;
}

void replica_publish(struct range *range)
{
    struct range_note note = note_of(&range->state.replica);
    range_learn(range, &note);
    atomic_store(&range->is_whole, note.ceiling.len == 0);
}
