#include "documents/writer.h"

enum {
    MAX_EXPIRED_PER_TURN = 256,
    SECONDS_SIZE = 8
};
static const size_t MAX_EXPIRED_BYTES_PER_TURN = 4 * MIB;

static const enum system_index EXPIRY_INDEXES[] = {INDEX_OF_WRITE_TIMES, INDEX_OF_EXPIRY_TIMES};

struct harvest {
    struct range *range;
    struct turn *turn;
    uint64_t lifetime; /* Seconds to add to a term's to get its item's expiry. */
    uint64_t *starts_at;
    struct slice keys[MAX_EXPIRED_PER_TURN];
    size_t count;
};

void expiry_restart(struct range *range, uint64_t now_ms)
{
    struct range_state *state = &range->state;
    state->expire_at_ms = state->settings.default_ttl == TTL_UNSET ? NEVER : now_ms;
    memset(state->expired_before, 0, sizeof state->expired_before);
}

static bool gather(void *context, struct slice term, struct slice place)
{
    struct harvest *harvest = context;
    struct range_state *state = &harvest->range->state;
    uint64_t second = binary_load(term.ptr + TERM_INDEX_SIZE, SECONDS_SIZE);
    uint64_t due_ms = (second + harvest->lifetime) * SECOND_MS;
    state->expire_at_ms = min_u64(state->expire_at_ms, due_ms);
    /* Later writes get later terms, so the removed ones before this need never be passed again. */
    *harvest->starts_at = min_u64(*harvest->starts_at, second);
    if (due_ms > harvest->turn->now_ms || harvest->count == MAX_EXPIRED_PER_TURN) {
        return false;
    }
    harvest->keys[harvest->count++] = item_key(harvest->range, place, &harvest->turn->arena);
    return true;
}

static enum rc find_due(struct harvest *harvest, const struct index_view *view, size_t which,
                        struct err *err)
{
    struct short_key first = {0};
    struct short_key end = {0};
    harvest->starts_at = &harvest->range->state.expired_before[which];
    key_add(&first, EXPIRY_INDEXES[which], TERM_INDEX_SIZE);
    key_add(&first, *harvest->starts_at, SECONDS_SIZE);
    key_add(&end, EXPIRY_INDEXES[which] + 1, TERM_INDEX_SIZE);
    *harvest->starts_at = harvest->turn->now_ms / SECOND_MS;
    struct index_scan scan = {
        .terms = {key_slice(&first), key_slice(&end)},
        .expected_rows = MAX_EXPIRED_PER_TURN,
        .visit = gather,
        .context = harvest,
    };
    return index_view_scan(view, &scan, err);
}

static enum rc remove_due(struct harvest *harvest, int32_t default_ttl, struct err *err)
{
    struct turn *turn = harvest->turn;
    size_t limit = turn->batch.bytes + MAX_EXPIRED_BYTES_PER_TURN;
    size_t bytes = turn->batch.bytes;
    for (size_t i = 0; i < harvest->count && bytes < limit; i++) {
        struct slice record;
        struct version version;
        TRY(turn_get(turn, FAMILY_DATA, harvest->keys[i], &record, err));
        TRY(item_decode(record, &version, err));
        if (version_expires_ms(&version, default_ttl) <= turn->now_ms) {
            TRY(item_expire((struct item_address){harvest->range, harvest->keys[i]}, record, turn,
                            err));
        }
        bytes += record.len;
    }
    return RC_OK;
}

void expiry_do_chores(struct range *range, struct turn *turn)
{
    int32_t default_ttl = atomic_load(&range->set->default_ttl);
    if (range->state.expire_at_ms > turn->now_ms || turn->failure.code != RC_OK) {
        return;
    }
    range->state.expire_at_ms = NEVER;
    if (default_ttl == TTL_UNSET) {
        return;
    }
    struct index_view view = {.index = range->index, .store = turn->store, .position = UINT64_MAX};
    struct harvest harvest = {.range = range, .turn = turn};
    struct err err;
    tail_view_open(&range->index->tail, &view.tail);
    enum rc rc = find_due(&harvest, &view, 1, &err);
    if (rc == RC_OK && default_ttl != TTL_NEVER) {
        harvest.lifetime = (uint64_t)default_ttl;
        rc = find_due(&harvest, &view, 0, &err);
    }
    tail_view_close(&view.tail);
    if (rc != RC_OK || remove_due(&harvest, default_ttl, &err) != RC_OK) {
        turn_fail(turn, &err);
    }
}
