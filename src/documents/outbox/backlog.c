/* The stored tally is the count of parked records, and then each lane's. */
#include "documents/outbox/backlog.h"

#include "documents/outbox/records.h"
#include "documents/writer.h"

/* Seeking a head steps over the records that have left since the last time, and over no others. */
static const uint64_t RENEWAL_INTERVAL_MS = 250;

static struct lane_tally *add_lane(struct backlog *backlog, struct slice head)
{
    backlog->lanes = mem_resize(backlog->lanes, (backlog->lane_count + 1) * sizeof *backlog->lanes);
    struct lane_tally *lane = &backlog->lanes[backlog->lane_count++];
    *lane = (struct lane_tally){.head = key_from(head)};
    return lane;
}

static enum rc decode(struct slice stored, struct backlog *out, struct err *err)
{
    struct reader reader = {.rest = stored};
    out->parked = stored.ptr ? take_varint(&reader) : 0;
    while (reader.rest.len > 0 && !reader.failed) {
        struct slice head = take_sized(&reader);
        reader.failed |= head.len != OUTBOX_NAME_SIZE;
        struct lane_tally *lane = add_lane(out, slice_head(head, OUTBOX_NAME_SIZE));
        lane->count = take_varint(&reader);
        lane->oldest_ms = take_varint(&reader);
        lane->has_moved = take_varint(&reader) != 0;
    }
    return reader.failed ? err_set(err, RC_CORRUPT, "the stored tally of an outbox is damaged")
                         : RC_OK;
}

static void encode(struct buffer *out, const struct backlog *backlog)
{
    put_varint(out, backlog->parked);
    for (size_t i = 0; i < backlog->lane_count; i++) {
        const struct lane_tally *lane = &backlog->lanes[i];
        put_sized(out, key_slice(&lane->head));
        put_varint(out, lane->count);
        put_varint(out, lane->oldest_ms);
        put_varint(out, lane->has_moved);
    }
}

enum rc backlog_read(const struct range *range, struct backlog *out, struct err *err)
{
    struct arena arena = {0};
    struct short_key key = key_of_kind(range->id, KEY_BACKLOG);
    struct slice keys[] = {key_slice(&key)};
    struct slice stored;
    struct store_get get = {
        .family = FAMILY_DATA, .count = 1, .keys = keys, .values = &stored, .arena = &arena};
    *out = (struct backlog){0};
    enum rc rc = store_get(documents_host(range->home->documents)->store, &get, err);
    if (rc == RC_OK) {
        rc = decode(stored, out, err);
    }
    arena_free(&arena);
    return rc;
}

void backlog_free(struct backlog *backlog)
{
    free(backlog->lanes);
    *backlog = (struct backlog){0};
}

enum rc backlog_total(const struct range_set *ranges, struct backlog_totals *out, struct err *err)
{
    *out = (struct backlog_totals){.oldest_ms = NEVER};
    enum rc rc = RC_OK;
    for (size_t ordinal = 0; ordinal < ranges->count && rc == RC_OK; ordinal++) {
        struct backlog backlog;
        rc = backlog_read(&ranges->ranges[ordinal], &backlog, err);
        out->parked += backlog.parked;
        for (size_t i = 0; i < backlog.lane_count; i++) {
            out->waiting += backlog.lanes[i].count;
            out->oldest_ms = min_u64(out->oldest_ms, backlog.lanes[i].oldest_ms);
        }
        backlog_free(&backlog);
    }
    return rc;
}

enum rc backlog_load(struct range *range, struct turn *turn, struct err *err)
{
    struct short_key key = key_of_kind(range->id, KEY_BACKLOG);
    struct slice stored;
    backlog_free(&range->state.backlog);
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &stored, err));
    return decode(stored, &range->state.backlog, err) == RC_OK ? RC_OK : turn_fail(turn, err);
}

void backlog_seal(struct range *range, struct turn *turn)
{
    struct backlog *backlog = &range->state.backlog;
    if (backlog->has_changed) {
        struct short_key key = key_of_kind(range->id, KEY_BACKLOG);
        struct buffer *stored = &range->home->scratch;
        stored->len = 0;
        encode(stored, backlog);
        batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), buffer_slice(stored));
        backlog->has_changed = false;
    }
}

/* NULL if the record's lane is empty. */
static struct lane_tally *find_lane(const struct backlog *backlog, struct slice name)
{
    for (size_t i = 0; i < backlog->lane_count; i++) {
        if (slice_starts_with(key_slice(&backlog->lanes[i].head), outbox_name_lane(name))) {
            return &backlog->lanes[i];
        }
    }
    return NULL;
}

static bool names_waiting(struct slice name)
{
    return name.ptr[0] == KEY_OUTBOX && name.len == OUTBOX_NAME_SIZE;
}

void backlog_add(struct range *range, struct slice name, const struct version *version)
{
    struct backlog *backlog = &range->state.backlog;
    if (name.ptr[0] == KEY_PARKED) {
        backlog->parked++;
        backlog->has_changed = true;
    } else if (names_waiting(name)) {
        struct lane_tally *lane = find_lane(backlog, name);
        lane = lane ? lane : add_lane(backlog, name);
        if (slice_compare(name, key_slice(&lane->head)) <= 0) {
            lane->head = key_from(name);
            lane->oldest_ms = version->written_ms;
        }
        lane->count++;
        backlog->has_changed = true;
    }
}

void backlog_remove(struct range *range, struct slice name)
{
    struct backlog *backlog = &range->state.backlog;
    struct lane_tally *lane = names_waiting(name) ? find_lane(backlog, name) : NULL;
    if (name.ptr[0] == KEY_PARKED) {
        backlog->parked--;
        backlog->has_changed = true;
    } else if (lane) {
        lane->has_moved = true;
        if (--lane->count == 0) {
            *lane = backlog->lanes[--backlog->lane_count];
        }
        backlog->has_changed = true;
    }
}

static bool take_as_head(void *context, struct slice name, const struct version *version,
                         const struct outbox_record *record)
{
    (void)record;
    struct lane_tally *lane = context;
    lane->head = key_from(name);
    lane->oldest_ms = version->written_ms;
    return false;
}

static enum rc renew_head(const struct range *range, struct lane_tally *lane, struct err *err)
{
    struct short_key end = outbox_lane_end(key_slice(&lane->head));
    struct outbox_scan scan = {{key_slice(&lane->head), key_slice(&end)}, 1, take_as_head, lane};
    lane->has_moved = false;
    return outbox_scan(range, &scan, err);
}

void backlog_do_chores(struct range *range, struct turn *turn)
{
    struct backlog *backlog = &range->state.backlog;
    if (backlog_next_chore_ms(range) > turn->now_ms) {
        return;
    }
    backlog->renewed_ms = turn->now_ms;
    backlog->has_changed = true;
    for (size_t i = 0; i < backlog->lane_count && !turn_has_failed(turn); i++) {
        struct err err;
        if (backlog->lanes[i].has_moved && renew_head(range, &backlog->lanes[i], &err) != RC_OK) {
            turn_fail(turn, &err);
        }
    }
}

uint64_t backlog_next_chore_ms(const struct range *range)
{
    const struct backlog *backlog = &range->state.backlog;
    for (size_t i = 0; i < backlog->lane_count; i++) {
        if (backlog->lanes[i].has_moved) {
            return backlog->renewed_ms + RENEWAL_INTERVAL_MS;
        }
    }
    return NEVER;
}
