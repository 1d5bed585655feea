/* flushing.c: decides when a range's tail is stored. A long one is drafted beside the turns, one at
 * a time for each shard. If they come faster than that, the turns do the work, and writes wait. */
#include "base/machine.h"
#include "documents/writer.h"

/* A tail is stored once it is this old, or this much log depends on it, or it is this long.
 * Together they bound the memory that it takes and the work of rebuilding it. */
static const uint64_t MAX_TAIL_AGE_MS = MINUTE_MS;
static const uint64_t MAX_MIRRORED_TAIL_AGE_MS = 5 * SECOND_MS; /* Others rebuild it for queries. */
static const uint64_t MAX_PINNED_LOG_BYTES = 64 * MIB;
static const size_t MAX_TAIL_BYTES = 16 * MIB;

/* Over the first, a shard's longest tails are stored early. Over the second, within the turn. */
static const size_t USUAL_SHARD_TAIL_BYTES = 48 * MIB;
static const size_t MAX_SHARD_TAIL_BYTES = 64 * MIB;

/* A shorter tail takes about as long to draft as to load. */
static const size_t MIN_TAIL_BYTES_BESIDE_TURNS = 256 * KIB;
static const uint64_t LOOK_AGAIN_MS = 10;

/* A time that puts a chore ahead of all others. */
static const uint64_t AT_ONCE = 0;

void flushing_note_change(struct range *range, const struct turn *turn)
{
    bool is_in_cluster = documents_host(range->home->documents)->router != NULL;
    uint64_t age_ms = is_in_cluster ? MAX_MIRRORED_TAIL_AGE_MS : MAX_TAIL_AGE_MS;
    range->state.flush_at_ms = min_u64(range->state.flush_at_ms, turn->now_ms + age_ms);
}

void flushing_restart(struct range *range, const struct turn *turn)
{
    range->state.flushed_log_bytes = range->state.log.written_bytes;
    range->state.flush_at_ms = NEVER;
    if (range->index->tail->bytes > 0) {
        flushing_note_change(range, turn);
    }
}

void flushing_abandon(struct range *range)
{
    if (range->state.flush) {
        index_flush_release(range->state.flush);
        range->state.flush = NULL;
        range->home->flush_count--;
    }
}

bool flushing_finds_full(const struct index *index)
{
    return index->tail->bytes >= machine_budget(MAX_TAIL_BYTES);
}

static bool is_due(const struct range *range, uint64_t now_ms)
{
    const struct range_state *state = &range->state;
    return state->flush_at_ms <= now_ms || flushing_finds_full(range->index) ||
           state->log.written_bytes - state->flushed_log_bytes >= MAX_PINNED_LOG_BYTES;
}

static bool is_hard_pressed(const struct range_shard *home)
{
    return home->tail_bytes > machine_budget(MAX_SHARD_TAIL_BYTES);
}

static bool belongs_in_turn(const struct range *range)
{
    return is_hard_pressed(range->home) || range->index->tail->bytes < MIN_TAIL_BYTES_BESIDE_TURNS;
}

static bool can_begin(const struct range *range, uint64_t now_ms)
{
    return is_due(range, now_ms) && !range->state.flush &&
           (belongs_in_turn(range) || range->home->flush_count == 0);
}

static bool can_finish(const struct range *range)
{
    const struct index_flush *flush = range->state.flush;
    return flush && (index_flush_is_drafted(flush) || is_hard_pressed(range->home));
}

static enum rc begin(struct range *range, struct turn *turn)
{
    struct index *next = NULL;
    struct err err;
    if (index_with_tail_leaving(range->index, &next, &err) != RC_OK) {
        return turn_fail(turn, &err);
    }
    range_replace_index(range, next);
    range->state.flush = index_flush_new(next, turn->store, range->state.log.last_position);
    range->home->flush_count++;
    flushing_restart(range, turn);
    return RC_OK;
}

static enum rc finish(struct range *range, struct turn *turn)
{
    struct index *next = NULL;
    TRY(index_flush_finish(range->state.flush, turn, range->index, &next));
    flushing_abandon(range);
    range_replace_index(range, next);
    indexing_store_state(range, next, turn);
    return RC_OK;
}

bool flushing_do_chores(struct range *range, struct turn *turn)
{
    if ((can_finish(range) && finish(range, turn) != RC_OK) || !can_begin(range, turn->now_ms)) {
        return false;
    }
    bool in_turn = belongs_in_turn(range);
    if (begin(range, turn) != RC_OK) {
        return false;
    }
    if (in_turn) {
        return finish(range, turn) == RC_OK;
    }
    index_flush_hand_to(range->state.flush, documents_host(range->home->documents)->writers);
    return true;
}

uint64_t flushing_next_chore_ms(const struct range *range, uint64_t now_ms)
{
    if (can_finish(range) || can_begin(range, now_ms)) {
        return now_ms;
    }
    bool waits = range->state.flush || is_due(range, now_ms);
    return waits ? now_ms + LOOK_AGAIN_MS : range->state.flush_at_ms;
}

enum rc flushing_store_build(struct range *range, struct turn *turn)
{
    struct index **building = &range->state.build.index;
    struct index *between = NULL;
    struct index *next = NULL;
    struct err err;
    if (index_with_tail_leaving(*building, &between, &err) != RC_OK) {
        return turn_fail(turn, &err);
    }
    struct index_flush *flush =
        index_flush_new(between, turn->store, range->state.log.last_position);
    enum rc rc = index_flush_finish(flush, turn, between, &next);
    index_flush_release(flush);
    index_release(between);
    TRY(rc);
    index_release(*building);
    *building = next;
    return RC_OK;
}

/* Among the ranges that are not yet to be flushed at once; NULL if there is none. Sets how much
 * their tails hold in all. */
static struct range *find_longest_tail(const struct range_shard *home, size_t *total_bytes)
{
    struct range *longest = NULL;
    *total_bytes = 0;
    for (struct map_node *node = map_first(&home->known); node; node = map_next(node)) {
        struct range *range = CONTAINER_OF(node, struct range, state.known_node);
        size_t bytes = range->state.counted_tail_bytes;
        if (atomic_load(&range->set->dropped) || range->state.flush_at_ms == AT_ONCE) {
            continue;
        }
        *total_bytes += bytes;
        if (bytes > (longest ? longest->state.counted_tail_bytes : 0)) {
            longest = range;
        }
    }
    return longest;
}

void flushing_hasten_longest(struct range_shard *home)
{
    /* As many as it takes, since one turn can add to many tails. */
    size_t left = home->tail_bytes;
    size_t usual = machine_budget(USUAL_SHARD_TAIL_BYTES);
    for (size_t count = 0; count < MAX_CHORES_PER_TURN && left > usual; count++) {
        struct range *longest = find_longest_tail(home, &left);
        if (left > usual) {
            longest->state.flush_at_ms = AT_ONCE;
            heap_set(&home->chores, &longest->state.chore_node, AT_ONCE);
        }
    }
}
