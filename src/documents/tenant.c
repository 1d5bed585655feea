/* tenant.c: the ranges of one shard. A range is loaded when it is first used, and from then on the
 * shard does its upkeep: storing its index, building a new one, and removing expired items. */
#include "documents/forms.h"
#include "documents/state.h"
#include "documents/writer.h"
#include "shard/journal.h"

static const struct log_retention LOG_RETENTION = {.max_age_ms = FOLLOWER_PATIENCE_MS,
                                                   .max_bytes = 1024 * MIB};
static const struct log_retention PROBE_RETENTION = {.max_age_ms = MINUTE_MS, .max_bytes = MIB};

/* Over this, the longest tails are stored early. */
static const size_t MAX_TAIL_BYTES_PER_SHARD = 48 * MIB;
static const size_t KEPT_SCRATCH_MEMORY = 64 * KIB;

/* A time that puts a chore ahead of all others. */
static const uint64_t AT_ONCE = 0;

enum {
    MAX_CHORES_PER_TURN = 16
};

static struct range *known_range(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct range, state.known_node) : NULL;
}

static struct range *changed_range(struct list_node *node)
{
    return CONTAINER_OF(node, struct range, state.changed_node);
}

static bool is_dropped(const struct range *range)
{
    return atomic_load(&range->set->dropped);
}

void range_touch(struct range *range)
{
    if (!range->state.changed) {
        range->state.changed = true;
        list_append(&range->home->changed, &range->state.changed_node);
    }
}

static enum rc load_if_stale(struct range *range, struct turn *turn, struct err *err)
{
    struct range_state *state = &range->state;
    if (state->generation == range->home->generation) {
        return RC_OK;
    }
    log_free(&state->log);
    indexing_abandon_build(range);
    struct log_retention retention = range_is_for_probes(range) ? PROBE_RETENTION : LOG_RETENTION;
    TRY(log_load(&state->log, turn, range->id, retention, err));
    TRY(replica_load(range, turn, err));
    TRY(backlog_load(range, turn, err));
    replica_publish(range);
    /* First, since a reader takes an index as the sign that the position is known. */
    atomic_store(&range->committed_position, state->log.last_position);
    TRY(indexing_load(range, turn, err));
    state->generation = range->home->generation;
    indexing_follow_settings(range, turn);
    return RC_OK;
}

static enum rc adopt_settings(struct range *range, const struct resource *container,
                              struct err *err)
{
    struct range_state *state = &range->state;
    if (state->settings_version == 0) {
        range_set_share(range->set);
        map_add(&range->home->known, &state->known_node, KEY_OF(range->id.range));
    }
    state->settings_version = container->position;
    state->settings_horizon = container->horizon;
    state->may_have_inbox = container->outbox.was_enabled;
    state->created_number = container->created.number;
    arena_free(&state->settings_arena);
    return settings_parse(RESOURCE_CONTAINER, container->settings.text, &state->settings_arena,
                          &state->settings, err);
}

enum rc range_open(struct range *range, const struct resource *container, struct turn *turn,
                   struct err *err)
{
    if (is_dropped(range)) {
        return err_set(err, RC_NOT_FOUND, "the container has been deleted");
    }
    bool is_news = container->position > range->state.settings_version;
    if (is_news) {
        TRY(adopt_settings(range, container, err));
    }
    TRY(load_if_stale(range, turn, err));
    if (is_news) {
        indexing_follow_settings(range, turn);
    }
    return RC_OK;
}

static void forget(struct range *range)
{
    struct range_shard *home = range->home;
    struct range_state *state = &range->state;
    if (state->changed) {
        list_remove(&home->changed, &state->changed_node);
    }
    heap_remove(&home->chores, &state->chore_node);
    map_remove(&home->known, &state->known_node);
    home->tail_bytes -= state->counted_tail_bytes;
    indexing_abandon_build(range);
    replica_free(range);
    backlog_free(&state->backlog);
    log_free(&state->log);
    arena_free(&state->settings_arena);
    *state = (struct range_state){0};
    range_replace_index(range, NULL);
    atomic_store(&range->committed_position, 0);
    for (size_t i = 0; i < WRITE_STRIPES; i++) {
        atomic_store(&range->last_writes[i], 0);
    }
    range_set_release(range->set);
}

static enum rc clear_range(struct shard_op *op, struct turn *turn)
{
    const struct clearing_op *clearing = CONTAINER_OF(op, struct clearing_op, op);
    struct range_id id = clearing->id;
    struct range_shard *home = turn->tenant;
    struct range *range = known_range(map_find(&home->known, KEY_OF(id.range)));
    if (range) {
        forget(range);
    }
    struct short_key prefix = key_of_range(id);
    struct key_span span = key_span_of(&turn->arena, key_slice(&prefix));
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        if (family != FAMILY_LOG || !clearing->keeps_log) {
            batch_discard_span(&turn->batch, family, span);
        }
    }
    return RC_OK;
}

void range_submit_clearing(struct range_shard *home, struct clearing_op *clearing)
{
    clearing->op.apply = clear_range;
    clearing->op.form = &range_forms[FORM_CLEAR_RANGE];
    shard_submit(home->shard, &clearing->op);
}

void range_shard_forget_all(struct range_shard *home)
{
    for (struct range *range; (range = known_range(map_first(&home->known)));) {
        forget(range);
    }
    heap_free(&home->chores);
}

/* Ranges that were open before a failure load again as their upkeep comes round. */
static enum rc load(struct turn *turn, struct err *err)
{
    (void)err;
    struct range_shard *home = turn->tenant;
    home->generation++;
    home->incarnation = incarnation_draw();
    home->loaded_ms = turn->now_ms;
    memset(home->peer_times, 0, sizeof home->peer_times);
    for (struct map_node *node = map_first(&home->known); node; node = map_next(node)) {
        replica_free(known_range(node));
        heap_set(&home->chores, &known_range(node)->state.chore_node, turn->now_ms + SECOND_MS);
    }
    return RC_OK;
}

static void begin(struct turn *turn)
{
    struct range_shard *home = turn->tenant;
    for (size_t done = 0; done < MAX_CHORES_PER_TURN && !turn_has_failed(turn); done++) {
        struct heap_node *next = heap_lowest(&home->chores);
        if (!next || next->key > turn->now_ms) {
            return;
        }
        heap_remove(&home->chores, next);
        struct range *range = CONTAINER_OF(next, struct range, state.chore_node);
        struct err err;
        if (!is_dropped(range) && load_if_stale(range, turn, &err) == RC_OK) {
            range_touch(range);
            backlog_do_chores(range, turn);
            indexing_do_chores(range, turn);
            tidying_do_chores(range, turn);
            expiry_do_chores(range, turn);
        }
    }
}

static void schedule(struct range *range, uint64_t now_ms)
{
    struct range_shard *home = range->home;
    struct range_state *state = &range->state;
    size_t tail_bytes = indexing_tail_bytes(range);
    home->tail_bytes += tail_bytes - state->counted_tail_bytes;
    state->counted_tail_bytes = tail_bytes;
    uint64_t due_ms = min_u64(indexing_next_chore_ms(range, now_ms), state->expire_at_ms);
    due_ms = min_u64(due_ms, tidying_next_chore_ms(range));
    due_ms = min_u64(due_ms, backlog_next_chore_ms(range));
    if (due_ms == NEVER) {
        heap_remove(&home->chores, &state->chore_node);
    } else {
        heap_set(&home->chores, &state->chore_node, due_ms);
    }
}

/* Among the ranges that are not yet to be flushed at once. NULL if there is none. */
static struct range *find_longest_tail(const struct range_shard *home)
{
    struct range *longest = NULL;
    for (struct map_node *node = map_first(&home->known); node; node = map_next(node)) {
        struct range *range = known_range(node);
        size_t to_beat = longest ? longest->state.counted_tail_bytes : 0;
        if (!is_dropped(range) && range->state.flush_at_ms != AT_ONCE &&
            range->state.counted_tail_bytes > to_beat) {
            longest = range;
        }
    }
    return longest;
}

/* As many as it takes, since one turn can add to many tails. */
static void flush_longest_tails(struct range_shard *home)
{
    size_t left = home->tail_bytes;
    for (size_t count = 0; count < MAX_CHORES_PER_TURN && left > MAX_TAIL_BYTES_PER_SHARD;
         count++) {
        struct range *longest = find_longest_tail(home);
        if (!longest) {
            return;
        }
        left -= longest->state.counted_tail_bytes;
        longest->state.flush_at_ms = AT_ONCE;
        heap_set(&home->chores, &longest->state.chore_node, AT_ONCE);
    }
}

static void seal(struct turn *turn)
{
    struct range_shard *home = turn->tenant;
    LIST_EACH (node, &home->changed) {
        backlog_seal(changed_range(node), turn);
        replica_seal(changed_range(node));
        log_seal(&changed_range(node)->state.log, turn);
    }
    watches_answer(turn);
}

static void committed(struct turn *turn)
{
    struct range_shard *home = turn->tenant;
    for (struct list_node *node; (node = list_shift(&home->changed));) {
        struct range *range = changed_range(node);
        range->state.changed = false;
        indexing_committed(range);
        replica_publish(range);
        atomic_store(&range->committed_position, range->state.log.last_position);
        schedule(range, turn->now_ms);
    }
    flush_longest_tails(home);
    if (!home->has_announced) {
        home->has_announced = true;
        range_shard_announce_all(home);
    }
    const struct heap_node *next = heap_lowest(&home->chores);
    turn_wake_at(turn, next ? next->key : NEVER);
    buffer_reset(&home->scratch, KEPT_SCRATCH_MEMORY);
    index_scratch_trim(&home->index_scratch, KEPT_SCRATCH_MEMORY);
}

/* After a failure readers may go on using the indexes: they see no further into a tail than their
 * snapshot goes. */
static void unload(struct turn *turn)
{
    struct range_shard *home = turn->tenant;
    for (struct list_node *node; (node = list_shift(&home->changed));) {
        changed_range(node)->state.changed = false;
    }
    watches_abandon(turn);
    buffer_free(&home->scratch);
    index_scratch_trim(&home->index_scratch, 0);
    home->has_announced = false;
    if (turn->is_leaving) {
        range_shard_forget_all(home);
    }
}

const struct tenant_type range_shard_tenant = {
    .load = load,
    .begin = begin,
    .seal = seal,
    .committed = committed,
    .unload = unload,
    .forms = range_forms,
    .form_count = RANGE_FORMS,
};
