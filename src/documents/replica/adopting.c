/* adopting.c: makes a range whole again when the rest of a copy has died with its sender.
 * Some versions that came are then orphans: no vector covers them, and no log can send them. Nor
 * can they be dropped, since what they replaced is gone. So this region writes them again as its
 * own. */
#include "documents/replica/listing.h"
#include "documents/writer.h"

static const size_t MAX_TURN_BYTES_FOR_ADOPTING = 2 * MIB;

static bool is_orphan(const struct range *range, const struct version *version)
{
    return !vector_covers(buffer_slice(&range->state.replica.progress.held), version->name);
}

static bool has_orphan(const struct range *range, struct slice versions)
{
    for (struct reader reader = {.rest = versions}; reader.rest.len > 0 && !reader.failed;) {
        struct version version = version_take(&reader);
        if (is_orphan(range, &version)) {
            return true;
        }
    }
    return false;
}

/* The winner comes first. Any other has been kept as a conflict, and need only be forgotten. */
static enum rc adopt(struct workspace *space, struct item_address address, struct err *err)
{
    struct holding held;
    TRY(holding_load(space, address, &held, err));
    struct version *orphans = arena_alloc(space->fetched, (held.count + 1) * sizeof *orphans);
    size_t count = 0;
    for (size_t i = 0; i < held.count; i++) {
        if (is_orphan(address.range, &held.versions[i])) {
            orphans[count++] = held.versions[i];
        }
    }
    if (count > 0 && is_orphan(address.range, held.versions) && !held.versions->forgets) {
        TRY(holding_repeat_winner(space, &held, err));
    } else if (count > 0) {
        TRY(holding_forget(space, &held, orphans, count, err));
    }
    return aftermath_run(space, err);
}

enum rc adopting_go_on(struct workspace *space, struct range *range, bool *has_more,
                       struct err *err)
{
    struct replica *replica = &range->state.replica;
    struct arena *arena = &space->turn->arena;
    *has_more = false;
    if (!range_has_heard_all_since(range, replica->copy.report_count)) {
        replica->adopt_from.len = 0;
        return RC_OK;
    }
    struct listing listing = {.span.first = arena_copy(arena, buffer_slice(&replica->adopt_from))};
    TRY(listing_read(range, NULL, arena, &listing, err));
    struct slice next = listing.span.end;
    for (size_t i = 0; i < listing.count; i++) {
        const struct listed_record *record = &listing.records[i];
        if (i > 0 && turn_size(space->turn) >= MAX_TURN_BYTES_FOR_ADOPTING) {
            next = record->name;
            break;
        }
        if (has_orphan(range, record->shown) || has_orphan(range, record->siblings)) {
            TRY(adopt(space, record_address(range, record->name, arena), err));
        }
    }
    buffer_set(&replica->adopt_from, next);
    *has_more = next.len > 0;
    if (!*has_more) {
        replica->ceiling.len = 0;
        range_log_needs(range, space->turn, SLICE_NONE); /* So that the note is stored. */
    }
    return RC_OK;
}
