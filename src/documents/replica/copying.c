/* copying.c: merges a span of another region's records into this region's.
 * Each side's vector says what it has had. A version that one side lacks, though it has had it, has
 * been replaced there; one that it has never had is new to it. */
#include "documents/replica/listing.h"
#include "documents/replica/receiving.h"
#include "documents/writer.h"

struct copy {
    struct receipt *receipt;
    struct slice held; /* The sender's vector. */
    struct listing ours;
    struct reader theirs;
};

static bool run_has(struct slice versions, struct version_name name)
{
    for (struct reader reader = {.rest = versions}; reader.rest.len > 0 && !reader.failed;) {
        if (version_name_compare(version_take(&reader).name, name) == 0) {
            return true;
        }
    }
    return false;
}

/* Call once the sender's versions have been merged. What is then left to drop has been collected
 * there, or replaced by something that has. If it was in view, or stood for what an earlier copy
 * replaced, this region says so itself: it will never learn why if the rest of the copy is lost. */
static enum rc drop_what_is_gone(struct copy *copy, struct holding *held, struct slice theirs)
{
    struct receipt *receipt = copy->receipt;
    struct slice ours = buffer_slice(&receipt->replica->progress.held);
    struct version *gone = arena_alloc(receipt->space.fetched, (held->count + 1) * sizeof *gone);
    size_t count = 0;
    bool must_tell = false;
    for (size_t i = held->count; i-- > 0;) {
        struct version_name name = held->versions[i].name;
        if (vector_covers(copy->held, name) && !run_has(theirs, name)) {
            must_tell |=
                version_name_compare(name, held->shown.name) == 0 || !vector_covers(ours, name);
            gone[count++] = held->versions[i];
            holding_drop(held, i);
        }
    }
    if (must_tell) {
        return holding_forget(&receipt->space, held, gone, count, receipt->err);
    }
    return holding_settle(&receipt->space, held, (struct arrival){0}, receipt->err);
}

static enum rc merge_record(struct copy *copy, const struct listed_record *record)
{
    struct receipt *receipt = copy->receipt;
    struct workspace *space = &receipt->space;
    struct range *range = receipt->merge->range;
    struct holding held;
    arena_reset(space->fetched, MIB);
    TRY(holding_load(space, record_address(range, record->name, space->fetched), &held,
                     receipt->err));
    for (struct reader reader = {.rest = record->siblings}; reader.rest.len > 0;) {
        struct version version = version_take(&reader);
        struct json body;
        if (reader.failed) {
            return receipt_refuse_malformed(receipt);
        }
        if (!vector_covers(buffer_slice(&receipt->replica->progress.held), version.name)) {
            TRY(receipt_admit(receipt, record->name, &version, &body));
            holding_merge(space, &held, &version);
        }
    }
    return drop_what_is_gone(copy, &held, record->siblings);
}

static void add_record(struct buffer *records, struct slice name, struct slice versions)
{
    struct listed_record record = {.name = name, .siblings = versions};
    buffer_append(records, slice_of(&record, sizeof record));
}

/* Lists the names that either side has in our span, in order, each with the sender's versions. */
static enum rc pair_up(struct copy *copy, struct buffer *records)
{
    const struct listing *ours = &copy->ours;
    size_t next = 0;
    while (copy->theirs.rest.len > 0) {
        struct slice name = take_sized(&copy->theirs);
        struct slice versions = take_sized(&copy->theirs);
        if (copy->theirs.failed || !record_name_is_valid(name)) {
            return receipt_refuse_malformed(copy->receipt);
        }
        if (ours->span.end.len > 0 && slice_compare(name, ours->span.end) >= 0) {
            break;
        }
        for (; next < ours->count && slice_compare(ours->records[next].name, name) <= 0; next++) {
            if (!slice_equal(ours->records[next].name, name)) {
                add_record(records, ours->records[next].name, SLICE_NONE);
            }
        }
        if (slice_compare(name, ours->span.first) >= 0) {
            add_record(records, name, versions);
        }
    }
    for (; next < ours->count; next++) {
        add_record(records, ours->records[next].name, SLICE_NONE);
    }
    return RC_OK;
}

static enum rc merge_records(struct copy *copy, const struct listed_record *records, size_t count)
{
    struct receipt *receipt = copy->receipt;
    struct turn *turn = receipt->space.turn;
    struct buffer keys = {0};
    for (size_t i = 0; i < count; i++) {
        holding_want(turn, record_address(receipt->merge->range, records[i].name, &turn->arena),
                     &keys);
    }
    TRY(turn_prefetch_listed(turn, &keys, receipt->err));
    for (size_t i = 0; i < count; i++) {
        TRY(merge_record(copy, &records[i]));
    }
    return RC_OK;
}

/* Until the range holds all that the sender did, it has some of those writes and not others. */
static void raise_ceiling(struct copy *copy, struct slice senders_ceiling)
{
    struct range *range = copy->receipt->merge->range;
    struct replica *replica = copy->receipt->replica;
    vector_join(&replica->ceiling, copy->held);
    vector_join(&replica->ceiling, senders_ceiling);
    replica->adopt_from.len = 0;
    replica->note.copied_through = range->state.log.last_position;
    atomic_store(&range->is_whole, false);
}

enum rc receipt_take_copy(struct receipt *receipt, struct slice body)
{
    struct range_merge *merge = receipt->merge;
    struct turn *turn = receipt->space.turn;
    struct copy copy = {receipt, .theirs.rest = body};
    copy.held = take_sized(&copy.theirs);
    struct slice ceiling = take_sized(&copy.theirs);
    struct slice first = take_sized(&copy.theirs);
    struct slice end = take_sized(&copy.theirs);
    if (copy.theirs.failed || (first.len > 0 && !record_name_is_valid(first)) ||
        (end.len > 0 && !record_name_is_valid(end))) {
        return receipt_refuse_malformed(receipt);
    }
    copy.ours.span = (struct key_span){merge->resume.len > 0 ? merge->resume : first, end};
    if (listing_read(merge->range, NULL, &turn->arena, &copy.ours, receipt->err) != RC_OK) {
        return turn_fail(turn, receipt->err);
    }
    struct buffer records = {0};
    enum rc rc = pair_up(&copy, &records);
    if (rc == RC_OK) {
        rc = merge_records(&copy, (const struct listed_record *)(void *)records.data,
                           records.len / sizeof(struct listed_record));
    }
    buffer_free(&records);
    raise_ceiling(&copy, ceiling);
    bool is_through = slice_equal(copy.ours.span.end, end);
    merge->resume = is_through ? SLICE_NONE : arena_copy(&merge->arena, copy.ours.span.end);
    return rc;
}
