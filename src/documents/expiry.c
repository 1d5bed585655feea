#include "documents/writer.h"

enum {
    MAX_EXPIRED_PER_TURN = 256,
    SECONDS_SIZE = 8
};

/* Removal stops once the turn is this large, which leaves the rest of it to the waiting ops. */
static const size_t MAX_TURN_BYTES_FOR_REMOVAL = 4 * MIB;

/* One of the two indexes in which items wait to expire. */
struct waiting_line {
    enum system_index index;
    uint64_t expired_through; /* Terms up to this second are behind the horizon. */
    uint64_t lifetime; /* Seconds from a later term until it is too; NEVER if it will not be. */
    uint64_t *starts_at;
};

struct harvest {
    struct range *range;
    struct workspace space;
    struct waiting_line line;
    struct slice keys[MAX_EXPIRED_PER_TURN];
    size_t count;
};

void expiry_restart(struct range *range, uint64_t now_ms)
{
    struct range_state *state = &range->state;
    state->expire_at_ms = range_may_expire(range) ? now_ms : NEVER;
    memset(state->expired_before, 0, sizeof state->expired_before);
}

void expiry_note_version(struct range *range, const struct version *version)
{
    struct range_state *state = &range->state;
    uint64_t expires_ms = version_expires_ms(version, state->settings.default_ttl);
    state->expire_at_ms = min_u64(state->expire_at_ms, expires_ms);
    /* One from another region can be older than all that were written here. */
    for (size_t i = 0; i < COUNT_OF(state->expired_before); i++) {
        state->expired_before[i] =
            min_u64(state->expired_before[i], version->written_ms / SECOND_MS);
    }
}

/* When to come back for the item whose term has this second. */
static uint64_t next_look_ms(const struct waiting_line *line, uint64_t second, uint64_t now_ms)
{
    if (second <= line->expired_through) {
        return now_ms;
    }
    if (line->lifetime == NEVER) {
        return NEVER;
    }
    /* It can be overdue: the horizon stands still while the default is in doubt. */
    uint64_t due_ms = (second + line->lifetime) * SECOND_MS;
    return due_ms > now_ms ? due_ms : now_ms + SECOND_MS;
}

static bool gather(void *context, struct slice term, struct slice place)
{
    struct harvest *harvest = context;
    const struct waiting_line *line = &harvest->line;
    struct range_state *state = &harvest->range->state;
    struct turn *turn = harvest->space.turn;
    uint64_t second = binary_load(term.ptr + TERM_INDEX_SIZE, SECONDS_SIZE);
    state->expire_at_ms = min_u64(state->expire_at_ms, next_look_ms(line, second, turn->now_ms));
    *line->starts_at = min_u64(*line->starts_at, second);
    if (second > line->expired_through || harvest->count == MAX_EXPIRED_PER_TURN) {
        return false;
    }
    harvest->keys[harvest->count++] = item_key(harvest->range, place, &turn->arena);
    return true;
}

static enum rc find_in_line(struct harvest *harvest, const struct index_view *view, struct err *err)
{
    const struct waiting_line *line = &harvest->line;
    struct short_key first = {0};
    struct short_key end = {0};
    key_add(&first, line->index, TERM_INDEX_SIZE);
    key_add(&first, *line->starts_at, SECONDS_SIZE);
    key_add(&end, line->index + 1, TERM_INDEX_SIZE);
    /* No later write here gets an earlier term, so the removed ones need never be passed again. */
    *line->starts_at = horizon_earliest_write_ms(harvest->space.horizon) / SECOND_MS;
    struct index_scan scan = {
        .terms = {key_slice(&first), key_slice(&end)},
        .expected_rows = MAX_EXPIRED_PER_TURN,
        .visit = gather,
        .context = harvest,
    };
    return index_view_scan(view, &scan, err);
}

static enum rc find_expired(struct harvest *harvest, struct err *err)
{
    struct range *range = harvest->range;
    struct horizon horizon = harvest->space.horizon;
    int32_t default_ttl = range->state.settings.default_ttl;
    const struct waiting_line lines[] = {
        {INDEX_OF_EXPIRY_TIMES, horizon.due_through, default_ttl == TTL_UNSET ? NEVER : 0,
         &range->state.expired_before[0]},
        {INDEX_OF_WRITE_TIMES, horizon.written_through,
         default_ttl > 0 ? (uint64_t)default_ttl : NEVER, &range->state.expired_before[1]},
    };
    struct index_view view = {
        .index = range->index, .store = harvest->space.turn->store, .position = UINT64_MAX};
    index_view_open_tails(&view);
    enum rc rc = RC_OK;
    for (size_t i = 0; i < COUNT_OF(lines) && rc == RC_OK; i++) {
        harvest->line = lines[i];
        rc = find_in_line(harvest, &view, err);
    }
    tail_view_close(&view.tail);
    return rc;
}

static enum rc remove_found(struct harvest *harvest, struct err *err)
{
    struct workspace *space = &harvest->space;
    for (size_t i = 0; i < harvest->count && turn_size(space->turn) < MAX_TURN_BYTES_FOR_REMOVAL;
         i++) {
        /* Looking at an expired item is what removes it. */
        struct item_address address = {harvest->range, harvest->keys[i]};
        struct holding item;
        TRY(workspace_get_item(space, address, &item, err));
    }
    return RC_OK;
}

void expiry_do_chores(struct range *range, struct turn *turn)
{
    if (range->state.expire_at_ms > turn->now_ms || turn_has_failed(turn)) {
        return;
    }
    range->state.expire_at_ms = NEVER;
    struct harvest harvest = {
        .range = range,
        .space = {turn, &turn->batch, range_horizon(range, turn->now_ms), &turn->arena},
    };
    struct err err;
    if (find_expired(&harvest, &err) != RC_OK || remove_found(&harvest, &err) != RC_OK) {
        turn_fail(turn, &err);
    }
}
