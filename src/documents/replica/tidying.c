/* tidying.c: collects tombstones, losers, expired versions and old conflicts.
 * It does so by a write that forgets them, once every region has them and this one has all that was
 * concurrent with them. Since that write replicates, regions agree even where one acted too soon.
 */
#include "documents/account.h"
#include "documents/forms.h"
#include "documents/outbox/inbox.h"
#include "documents/replica/conflicts.h"
#include "documents/replica/numbered.h"
#include "documents/state.h"
#include "documents/writer.h"

static const uint64_t TIDY_INTERVAL_MS = 2 * SECOND_MS;
static const uint64_t EXPIRY_INTERVAL_MS = HOUR_MS;
static const size_t MAX_TURN_BYTES_FOR_TIDYING = 2 * MIB;

enum {
    MAX_TIDIED_PER_TURN = 256
};

struct tidying {
    struct range *range;
    struct workspace space;
    struct region_view view;
    uint64_t agreed_ms; /* Every region's clock has reached this. */

    struct item_address found[MAX_TIDIED_PER_TURN];
    uint64_t positions[MAX_TIDIED_PER_TURN];
    size_t count;
};

static enum rc note_peer_clock(struct shard_op *op, struct turn *turn)
{
    const struct peer_clock *clock = CONTAINER_OF(op, struct peer_clock, op);
    struct range_shard *home = turn->tenant;
    struct peer_time *time = &home->peer_times[clock->member];
    *time =
        (struct peer_time){clock->wall_ms, ++home->report_count, time->last_report, clock->peers};
    return RC_OK;
}

void peer_clock_submit(struct documents *documents, uint32_t index, struct peer_clock *clock)
{
    clock->op.apply = note_peer_clock;
    clock->op.form = &range_forms[FORM_PEER_CLOCK];
    shard_submit(documents->item_shards[index].shard, &clock->op);
}

bool range_has_heard_all_since(const struct range *range, uint64_t report_count)
{
    struct region_view view = documents_view(range->home->documents);
    unsigned members = view.peers | 1U << view.own;
    for (uint32_t member = 0; member < MAX_REGIONS; member++) {
        const struct peer_time *time = &range->home->peer_times[member];
        /* The probe that gave the last report began after the one before. */
        if (view_has_peer(view, member) &&
            (time->report_before <= report_count || (time->peers & ~members) != 0)) {
            return false;
        }
    }
    return true;
}

/* A region that has been removed or restored no longer reports its last writes, though a peer may
 * hold them and have yet to say so. A restored one is among those that have subscribed anew. */
static bool is_everywhere(const struct tidying *tidying, const struct holding *held)
{
    const struct replica *replica = &tidying->range->state.replica;
    for (size_t i = 0; i < held->count; i++) {
        if (!progress_is_everywhere(&replica->progress, tidying->view, held->versions[i].name)) {
            return false;
        }
    }
    return range_has_heard_all_since(tidying->range, replica->subscribed_count);
}

/* One region's wrong clock, or its old default time to live, must not remove items everywhere. */
static bool has_expired_only_here(const struct tidying *tidying, const struct version *winner)
{
    const struct range_state *state = &tidying->range->state;
    struct horizon agreed = state->settings_horizon;
    horizon_advance(&agreed, state->settings.default_ttl, tidying->agreed_ms);
    return tidying->view.peers != 0 && winner->body.len > 0 &&
           horizon_has_passed(tidying->space.horizon, winner) &&
           !horizon_has_passed(agreed, winner);
}

/* Sets *must_wait if the record is left at its place in the queue. */
static enum rc tidy_record(struct tidying *tidying, size_t place, bool *must_wait, struct err *err)
{
    struct workspace *space = &tidying->space;
    const struct log *log = &tidying->range->state.log;
    struct holding held;
    TRY(holding_load(space, tidying->found[place], &held, err));
    if (held.queued_at != tidying->positions[place]) {
        return RC_OK;
    }
    /* The horizon may have moved either way. If that changes anything, it is queued anew. */
    uint64_t position = log->last_position;
    TRY(holding_settle(space, &held, (struct arrival){0}, err));
    if (log->last_position == position) {
        size_t first = held.record.ptr ? 1 : 0;
        *must_wait =
            !is_everywhere(tidying, &held) || has_expired_only_here(tidying, held.versions);
        if (!*must_wait) {
            TRY(holding_forget(space, &held, held.versions + first, held.count - first, err));
        }
    }
    return aftermath_run(space, err);
}

static bool add_queued(void *context, struct slice key, struct slice name)
{
    struct tidying *tidying = context;
    tidying->found[tidying->count] =
        record_address(tidying->range, name, &tidying->space.turn->arena);
    tidying->positions[tidying->count++] = key_last_number(key);
    return tidying->count < MAX_TIDIED_PER_TURN;
}

/* Scans the range's keys of one kind whose numbers are from `first` up to `end`. */
static enum rc find(struct tidying *tidying, enum key_kind kind, uint64_t first, uint64_t end,
                    bool (*add)(void *context, struct slice key, struct slice value),
                    struct err *err)
{
    struct short_key first_key = key_numbered(tidying->range->id, kind, first);
    struct short_key end_key = key_numbered(tidying->range->id, kind, end);
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = {key_slice(&first_key), key_slice(&end_key)},
        .expected_rows = MAX_TIDIED_PER_TURN,
        .visit = add,
        .context = tidying,
    };
    tidying->count = 0;
    return turn_scan_committed(tidying->space.turn, &scan, err);
}

static bool has_room(const struct tidying *tidying)
{
    return turn_size(tidying->space.turn) < MAX_TURN_BYTES_FOR_TIDYING;
}

/* Versions reach the other regions in about the order of the queue, so it stops at the first that
 * has not. While a region is away that costs one look. */
static enum rc tidy_queue(struct tidying *tidying, struct err *err)
{
    struct replica *replica = &tidying->range->state.replica;
    TRY(find(tidying, KEY_UNTIDY, replica->note.untidy_from, NEVER, add_queued, err));
    uint64_t first_new = tidying->range->state.log.last_position + 1;
    bool must_wait = false;
    size_t done = 0;
    while (done < tidying->count && !must_wait && (done == 0 || has_room(tidying))) {
        TRY(tidy_record(tidying, done, &must_wait, err));
        done += must_wait ? 0 : 1;
    }
    if (done < tidying->count) {
        replica->note.untidy_from = tidying->positions[done];
    } else if (done == MAX_TIDIED_PER_TURN) {
        replica->note.untidy_from = tidying->positions[done - 1] + 1;
    } else {
        replica->note.untidy_from = done > 0 ? first_new : NEVER;
    }
    if (!must_wait && (done < tidying->count || done == MAX_TIDIED_PER_TURN)) {
        replica->tidy_at_ms = tidying->space.turn->now_ms;
    }
    return RC_OK;
}

static bool add_old_conflict(void *context, struct slice key, struct slice record)
{
    struct tidying *tidying = context;
    struct version version = version_take(&(struct reader){.rest = record});
    if (version.written_ms + CONFLICT_RETENTION_MS <= tidying->agreed_ms) {
        tidying->found[tidying->count++] =
            (struct item_address){tidying->range, arena_copy(&tidying->space.turn->arena, key)};
    }
    return tidying->count < MAX_TIDIED_PER_TURN;
}

/* A conflict is no older than its loser, by whose time it is numbered. */
static enum rc expire_conflicts(struct tidying *tidying, struct err *err)
{
    uint64_t oldest_ms = max_u64(tidying->agreed_ms, CONFLICT_RETENTION_MS) - CONFLICT_RETENTION_MS;
    uint64_t end = rid_child_of_conflict((struct version_name){0, version_number_at(oldest_ms)}, 0);
    TRY(find(tidying, KEY_CONFLICT, 0, end, add_old_conflict, err));
    for (size_t i = 0; i < tidying->count && has_room(tidying); i++) {
        struct holding held;
        TRY(holding_load(&tidying->space, tidying->found[i], &held, err));
        TRY(holding_forget(&tidying->space, &held, held.versions, held.count, err));
    }
    uint64_t pause_ms = tidying->count > 0 ? 0 : EXPIRY_INTERVAL_MS;
    tidying->range->state.replica.expire_conflicts_at_ms = tidying->space.turn->now_ms + pause_ms;
    return RC_OK;
}

/* A shard cannot tell whether its store was restored, and so lost writes that sessions have seen.
 * In other regions those wait for a number of this one that is as high. */
static bool may_have_lost_writes(const struct range *range)
{
    const struct replica *replica = &range->state.replica;
    struct documents *documents = range->home->documents;
    struct region_view view = range_view(range);
    if (replica->has_passed_lost_writes || view.peers == 0 || view.state != MEMBER_ACTIVE) {
        return false;
    }
    uint64_t lowest =
        max_u64(range->state.created_number, atomic_load(&documents->published.first_number));
    uint64_t latest = vector_highest(buffer_slice(&replica->progress.held), view.own);
    return max_u64(lowest, latest) < version_number_at(range->home->loaded_ms);
}

/* Gives them one, by a write that changes nothing. It first has to have whatever of those writes
 * has survived anywhere, so that no session goes on without one that it could have had. */
static enum rc pass_lost_writes(struct tidying *tidying, struct err *err)
{
    struct range *range = tidying->range;
    struct replica *replica = &range->state.replica;
    replica->pass_lost_writes_at_ms = tidying->space.turn->now_ms + TIDY_INTERVAL_MS;
    if (replica->ceiling.len > 0 || !range_has_heard_all_since(range, replica->subscribed_count)) {
        return RC_OK;
    }
    replica->has_passed_lost_writes = true;
    struct short_key unused = numbered_name(KEY_CONFLICT, 0);
    struct holding nothing = {record_address(range, key_slice(&unused), tidying->space.fetched)};
    return holding_forget(&tidying->space, &nothing, NULL, 0, err);
}

static uint64_t lost_writes_due_ms(const struct range *range)
{
    return may_have_lost_writes(range) ? range->state.replica.pass_lost_writes_at_ms : NEVER;
}

static uint64_t queue_due_ms(const struct replica *replica)
{
    bool has_work = replica->note.untidy_from != NEVER || replica->ceiling.len > 0;
    return has_work ? replica->tidy_at_ms : NEVER;
}

static uint64_t conflicts_due_ms(const struct range *range)
{
    bool may_have_any = documents_view(range->home->documents).member_span > 1;
    return may_have_any && !range->state.settings.conflicts.has_feed
               ? range->state.replica.expire_conflicts_at_ms
               : NEVER;
}

static uint64_t inbox_due_ms(const struct range *range)
{
    return range->state.may_have_inbox ? range->state.replica.expire_inbox_at_ms : NEVER;
}

uint64_t tidying_next_chore_ms(const struct range *range)
{
    return min_u64(min_u64(queue_due_ms(&range->state.replica), lost_writes_due_ms(range)),
                   min_u64(conflicts_due_ms(range), inbox_due_ms(range)));
}

static enum rc tidy(struct tidying *tidying, struct err *err)
{
    struct replica *replica = &tidying->range->state.replica;
    uint64_t now_ms = tidying->space.turn->now_ms;
    if (queue_due_ms(replica) <= now_ms) {
        replica->tidy_at_ms = now_ms + TIDY_INTERVAL_MS;
        if (replica->ceiling.len > 0) {
            bool has_more = false;
            TRY(adopting_go_on(&tidying->space, tidying->range, &has_more, err));
            replica->tidy_at_ms = has_more ? now_ms : replica->tidy_at_ms;
        } else {
            TRY(tidy_queue(tidying, err));
        }
    }
    if (lost_writes_due_ms(tidying->range) <= now_ms) {
        TRY(pass_lost_writes(tidying, err));
    }
    if (inbox_due_ms(tidying->range) <= now_ms) {
        replica->expire_inbox_at_ms = now_ms + EXPIRY_INTERVAL_MS;
        TRY(inbox_expire(tidying->space.turn, tidying->range, tidying->agreed_ms, err));
    }
    return conflicts_due_ms(tidying->range) <= now_ms ? expire_conflicts(tidying, err) : RC_OK;
}

void tidying_do_chores(struct range *range, struct turn *turn)
{
    if (tidying_next_chore_ms(range) > turn->now_ms || turn_has_failed(turn)) {
        return;
    }
    struct tidying tidying = {
        .range = range,
        .space = {turn, &turn->batch, range_horizon(range, turn->now_ms), &turn->arena},
        .view = documents_view(range->home->documents),
        .agreed_ms = turn->now_ms,
    };
    for (uint32_t member = 0; member < MAX_REGIONS; member++) {
        if (view_has_peer(tidying.view, member)) {
            tidying.agreed_ms = min_u64(tidying.agreed_ms, range->home->peer_times[member].wall_ms);
        }
    }
    struct err err;
    if (tidy(&tidying, &err) != RC_OK) {
        turn_fail(turn, &err);
    }
}
