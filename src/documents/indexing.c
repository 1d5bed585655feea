/* The stored state of a range's indexing is: whether the spare slot has rows, and the index in use.
 */
#include "documents/writer.h"

/* A tail is stored once it is this long or this old, or this much log depends on it. Together they
 * bound the memory that it takes and the work of rebuilding it. */
static const size_t MAX_TAIL_BYTES = 16 * MIB;
static const uint64_t MAX_TAIL_AGE_MS = MINUTE_MS;
static const uint64_t MAX_MIRRORED_TAIL_AGE_MS = 5 * SECOND_MS; /* Others rebuild it for queries. */
static const uint64_t MAX_PINNED_LOG_BYTES = 64 * MIB;

/* How much of a build, in items read and terms made, goes into one turn. Writes wait for it. */
static const size_t BUILD_STEP_BYTES = MIB;

static uint64_t flush_time_for(const struct range *range, const struct turn *turn)
{
    bool is_in_cluster = documents_host(range->home->documents)->router != NULL;
    return turn->now_ms + (is_in_cluster ? MAX_MIRRORED_TAIL_AGE_MS : MAX_TAIL_AGE_MS);
}

static void store_state(struct range *range, const struct index *index, struct turn *turn)
{
    struct buffer record = {0};
    put_varint(&record, range->state.spare_slot_is_used);
    index_put(&record, index);
    struct short_key key = key_of_kind(range->id, KEY_INDEX_STATE);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(&record));
    buffer_free(&record);
    range->state.log.needed_after = index->stored_through;
    range_touch(range);
}

/* The index in use as far as the store is concerned, once this turn commits. */
static const struct index *stored_index(const struct range *range)
{
    return range->state.build.complete ? range->state.build.index : range->index;
}

struct parsed_change {
    struct version old_version;
    struct json bodies[2];
    struct indexed_item items[2];
    struct index_update update;
};

static const struct indexed_item *describe(struct indexed_item *item, const struct range *range,
                                           const struct version *version, const struct json *body)
{
    *item = (struct indexed_item){version, body, item_number(range, version)};
    return item;
}

static enum rc parse_change(const struct range *range, const struct item_change *change,
                            const struct json *new_body, struct arena *arena,
                            struct parsed_change *out, struct err *err)
{
    out->update = (struct index_update){change_place(change), change->version.position};
    if (change->replaced.len > 0) {
        TRY(item_decode(change->replaced, &out->old_version, err));
        TRY(item_parse(&out->old_version, arena, &out->bodies[0], err));
        out->update.before = describe(&out->items[0], range, &out->old_version, &out->bodies[0]);
    }
    if (change->version.body.len > 0) {
        if (!new_body) {
            TRY(item_parse(&change->version, arena, &out->bodies[1], err));
            new_body = &out->bodies[1];
        }
        out->update.after = describe(&out->items[1], range, &change->version, new_body);
    }
    return RC_OK;
}

size_t indexing_tail_bytes(const struct range *range)
{
    const struct index *building = range->state.build.index;
    return range->index->tail.bytes + (building ? building->tail.bytes : 0);
}

enum rc indexing_apply(struct range *range, struct turn *turn, const struct item_change *change,
                       const struct json *new_body, size_t *terms, struct err *err)
{
    struct range_state *state = &range->state;
    struct index_build *build = &state->build;
    struct index_scratch *scratch = &range->home->index_scratch;
    struct arena arena = {0};
    struct parsed_change parsed;
    if (parse_change(range, change, new_body, &arena, &parsed, err) != RC_OK) {
        arena_free(&arena);
        return turn_fail(turn, err);
    }
    bool had_usual_paths = stored_index(range)->usual.chosen;
    size_t tail_bytes = indexing_tail_bytes(range);
    *terms = index_update(range->index, &parsed.update, scratch);
    if (build->index && (build->complete || slice_compare(change_place(change),
                                                          buffer_slice(&build->next_place)) < 0)) {
        index_update(build->index, &parsed.update, scratch);
    }
    turn->other_bytes += indexing_tail_bytes(range) - tail_bytes;
    arena_free(&arena);
    if (!had_usual_paths) {
        store_state(range, stored_index(range), turn);
    }
    state->flush_at_ms = min_u64(state->flush_at_ms, flush_time_for(range, turn));
    return RC_OK;
}

struct replay {
    const struct range *range;
    struct index *index;
    struct index_scratch scratch;
    struct arena arena;
    enum rc rc;
    struct err *err;
};

static bool replay_change(void *context, const struct log_change *logged)
{
    struct replay *replay = context;
    struct item_change change;
    struct parsed_change parsed;
    replay->rc = item_change_decode(logged->bytes, &change, replay->err);
    if (replay->rc != RC_OK || !change.alters_item) {
        return replay->rc == RC_OK;
    }
    replay->rc = parse_change(replay->range, &change, NULL, &replay->arena, &parsed, replay->err);
    if (replay->rc == RC_OK) {
        index_update(replay->index, &parsed.update, &replay->scratch);
    }
    arena_reset(&replay->arena, MIB);
    return replay->rc == RC_OK;
}

enum rc indexing_replay(const struct range *range, struct index *index, struct store *store,
                        struct store_snapshot *snapshot, uint64_t after, struct err *err)
{
    struct replay replay = {.range = range, .index = index, .err = err};
    struct log_scan scan = {range->id, after, replay_change, &replay, snapshot};
    enum rc rc = log_read(store, &scan, err);
    arena_free(&replay.arena);
    index_scratch_trim(&replay.scratch, 0);
    if (rc == RC_NOT_FOUND) {
        return err->code = RC_CORRUPT;
    }
    return rc == RC_OK ? replay.rc : rc;
}

enum rc indexing_take_state(struct slice record, struct range_id range, bool *spare_slot_is_used,
                            struct index **out, struct err *err)
{
    struct reader reader = {.rest = record};
    struct index *index = NULL;
    *spare_slot_is_used = take_varint(&reader) != 0;
    if (index_take(&reader, range, &index, err) != RC_OK || reader.failed) {
        index_release(index);
        return err_set(err, RC_CORRUPT, "the stored record of an index is damaged");
    }
    *out = index;
    return RC_OK;
}

enum rc indexing_decode(const struct range *range, struct slice record, struct slice settings_text,
                        bool *spare_slot_is_used, struct index **out, struct err *err)
{
    if (record.ptr) {
        return indexing_take_state(record, range->id, spare_slot_is_used, out, err);
    }
    /* Its state is stored with the range's first write. */
    *spare_slot_is_used = false;
    return index_new(range->id, 0, settings_text, range_may_expire(range), out, err);
}

enum rc indexing_load(struct range *range, struct turn *turn, struct err *err)
{
    struct range_state *state = &range->state;
    struct short_key key = key_of_kind(range->id, KEY_INDEX_STATE);
    struct slice record;
    struct index *index = NULL;
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &record, err));
    enum rc rc = indexing_decode(range, record, state->settings.text, &state->spare_slot_is_used,
                                 &index, err);
    if (rc == RC_OK && index->stored_through < state->log.last_position) {
        rc = indexing_replay(range, index, turn->store, NULL, index->stored_through, err);
    }
    if (rc != RC_OK) {
        index_release(index);
        return turn_fail(turn, err);
    }
    range_replace_index(range, index);
    state->log.needed_after = index->stored_through;
    state->flushed_log_bytes = state->log.written_bytes;
    state->flush_at_ms = index->tail.bytes > 0 ? flush_time_for(range, turn) : NEVER;
    return RC_OK;
}

void indexing_abandon_build(struct range *range)
{
    index_release(range->state.build.index);
    buffer_free(&range->state.build.next_place);
    range->state.build = (struct index_build){0};
}

void indexing_follow_settings(struct range *range, struct turn *turn)
{
    struct range_state *state = &range->state;
    const struct index_build *build = &state->build;
    if (build->index && !build->complete &&
        !range_wants_index(range, build->index, &state->settings)) {
        indexing_abandon_build(range);
    }
    expiry_restart(range, turn->now_ms);
    range_touch(range);
}

static bool needs_build(const struct range *range)
{
    return !range_wants_index(range, range->index, &range->state.settings);
}

static void start_build(struct range *range, struct turn *turn)
{
    struct range_state *state = &range->state;
    uint8_t spare = range->index->slot ^ 1;
    struct err err;
    if (index_new(range->id, spare, state->settings.text, range_may_expire(range),
                  &state->build.index, &err) != RC_OK) {
        turn_fail(turn, &err);
        return;
    }
    index_clear_slot(range->id, spare, turn);
    state->spare_slot_is_used = true;
    store_state(range, range->index, turn);
}

struct build_step {
    struct range *range;
    struct turn *turn;
    struct arena arena; /* For one item. */
    size_t bytes;
    bool more;
};

static bool add_to_build(void *context, struct slice key, struct slice record)
{
    struct build_step *step = context;
    struct range *range = step->range;
    struct index_build *build = &range->state.build;
    struct item_change change = {.name = slice_after(key, KEY_RANGE_SIZE)};
    if (step->bytes >= BUILD_STEP_BYTES) {
        build->next_place.len = 0;
        buffer_append(&build->next_place, change_place(&change));
        step->more = true;
        return false;
    }
    step->bytes += key.len + record.len;
    arena_reset(&step->arena, MIB);
    struct parsed_change parsed;
    struct err err;
    if (item_decode(record, &change.version, &err) != RC_OK ||
        parse_change(range, &change, NULL, &step->arena, &parsed, &err) != RC_OK) {
        turn_fail(step->turn, &err);
        return false;
    }
    size_t tail_bytes = build->index->tail.bytes;
    index_update(build->index, &parsed.update, &range->home->index_scratch);
    step->bytes += build->index->tail.bytes - tail_bytes;
    return true;
}

/* NULL if the turn has failed. */
static struct index *flushed(struct range *range, struct index *index, struct turn *turn)
{
    struct index *next = NULL;
    struct err err;
    if (index_flush(index, turn, range->state.log.last_position, &next, &err) != RC_OK) {
        turn_fail(turn, &err);
    }
    return next;
}

static void continue_build(struct range *range, struct turn *turn, bool must_flush)
{
    struct index_build *build = &range->state.build;
    struct short_key prefix = key_of_kind(range->id, KEY_ITEM);
    struct build_step step = {range, turn};
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = key_span_of(&turn->arena, key_slice(&prefix)),
        .visit = add_to_build,
        .context = &step,
    };
    scan.span.first = key_join(&turn->arena, key_slice(&prefix), buffer_slice(&build->next_place));
    struct err err;
    enum rc rc = turn_scan_committed(turn, &scan, &err);
    arena_free(&step.arena);
    must_flush = must_flush || !step.more || build->index->tail.bytes >= MAX_TAIL_BYTES;
    if (rc != RC_OK || !must_flush) {
        return;
    }
    struct index *next = flushed(range, build->index, turn);
    if (!next) {
        return;
    }
    index_release(build->index);
    build->index = next;
    build->complete = !step.more;
    if (build->complete) {
        store_state(range, build->index, turn);
    }
}

static bool flush_is_due(const struct range *range, uint64_t now_ms)
{
    const struct range_state *state = &range->state;
    return state->flush_at_ms <= now_ms || range->index->tail.bytes >= MAX_TAIL_BYTES ||
           state->log.written_bytes - state->flushed_log_bytes >= MAX_PINNED_LOG_BYTES;
}

void indexing_do_chores(struct range *range, struct turn *turn)
{
    struct range_state *state = &range->state;
    bool flushes = flush_is_due(range, turn->now_ms);
    if (flushes) {
        struct index *next = flushed(range, range->index, turn);
        if (!next) {
            return;
        }
        range_replace_index(range, next);
        store_state(range, next, turn);
        state->flush_at_ms = NEVER;
        state->flushed_log_bytes = state->log.written_bytes;
    }
    if (state->build.slot_is_clear) {
        continue_build(range, turn, flushes);
    } else if (needs_build(range)) {
        start_build(range, turn);
    } else if (state->spare_slot_is_used) {
        /* A turn after the switch, so any reader of the old index has its snapshot already. */
        index_clear_slot(range->id, range->index->slot ^ 1, turn);
        state->spare_slot_is_used = false;
        store_state(range, range->index, turn);
    }
}

uint64_t indexing_next_chore_ms(const struct range *range, uint64_t now_ms)
{
    bool busy =
        range->state.spare_slot_is_used || needs_build(range) || flush_is_due(range, now_ms);
    return busy ? now_ms : range->state.flush_at_ms;
}

void indexing_committed(struct range *range)
{
    struct index_build *build = &range->state.build;
    build->slot_is_clear = build->index != NULL;
    if (build->complete) {
        range_replace_index(range, index_share(build->index));
        indexing_abandon_build(range);
        expiry_restart(range, 0);
    }
}
