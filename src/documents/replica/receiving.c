#include "documents/replica/receiving.h"

#include "documents/forms.h"
#include "documents/state.h"
#include "documents/writer.h"

/* Local writes wait for the turn, so one op adds little to it. It may add that much however busy
 * they keep the shard. */
static const size_t MAX_TURN_BYTES_FOR_MERGING = 2 * MIB;

/* A copy whose sender has been silent for this long gives way to another region's pieces. */
static const uint64_t COPY_PATIENCE_MS = 30 * SECOND_MS;

/* A peer's clock carries this region's along by no more than this. */
static const uint64_t MAX_CLOCK_LEAD_MS = MINUTE_MS;

enum {
    WRITES_FETCHED_TOGETHER = 256
};

bool receipt_is_full(const struct receipt *receipt)
{
    return turn_size(receipt->space.turn) >=
           receipt->turn_bytes_before + MAX_TURN_BYTES_FOR_MERGING;
}

enum rc receipt_refuse_malformed(struct receipt *receipt)
{
    return err_set(receipt->err, RC_INVALID, "what another region sent is malformed");
}

bool record_name_is_valid(struct slice name)
{
    return name.len > 1 && name.len <= 1 + PARTITION_MAX_SIZE + ITEM_MAX_ID_SIZE &&
           name.ptr[0] >= KEY_FIRST_REPLICATED && name.ptr[0] <= KEY_LAST_REPLICATED;
}

enum rc receipt_admit(struct receipt *receipt, struct slice name, const struct version *version,
                      struct json *body)
{
    if (version->name.origin == 0 || version->name.number >= VECTOR_ALL_NUMBERS) {
        return receipt_refuse_malformed(receipt);
    }
    if (names_item(name) && version->body.len > 0 &&
        (item_parse(version, receipt->space.fetched, body, receipt->err) != RC_OK ||
         body->type != JSON_OBJECT)) {
        return receipt_refuse_malformed(receipt);
    }
    uint64_t *clock_ms = &receipt->replica->note.clock_ms;
    uint64_t latest_ms = receipt->space.turn->now_ms + MAX_CLOCK_LEAD_MS;
    *clock_ms = max_u64(*clock_ms, min_u64(version->written_ms, latest_ms));
    return RC_OK;
}

static bool holds(const struct receipt *receipt, struct version_name name)
{
    return vector_covers(buffer_slice(&receipt->replica->progress.held), name);
}

static bool read_write(struct slice body, struct slice *name, struct version *version)
{
    struct reader reader = {.rest = body};
    *name = take_sized(&reader);
    *version = version_take(&reader);
    return !reader.failed && record_name_is_valid(*name);
}

/* Fetches the records that the next writes are to, and gives how many pieces that covers. */
static enum rc fetch_ahead(struct receipt *receipt, struct reader pieces, size_t *count)
{
    struct turn *turn = receipt->space.turn;
    struct buffer keys = {0};
    for (*count = 0; *count < WRITES_FETCHED_TOGETHER && pieces.rest.len > 0; ++*count) {
        struct piece piece = piece_take(&pieces);
        struct slice name;
        struct version version;
        if (piece.kind == PIECE_WRITE && read_write(piece.body, &name, &version) &&
            !holds(receipt, version.name)) {
            holding_want(turn, record_address(receipt->merge->range, name, &turn->arena), &keys);
        }
    }
    return turn_prefetch_listed(turn, &keys, receipt->err);
}

static enum rc take_write(struct receipt *receipt, struct slice bytes, uint64_t *writes_to_come)
{
    struct workspace *space = &receipt->space;
    struct slice name;
    struct version version;
    struct json body;
    if (!read_write(bytes, &name, &version)) {
        return receipt_refuse_malformed(receipt);
    }
    *writes_to_come = version.transaction_end - version.position;
    if (holds(receipt, version.name)) {
        return RC_OK;
    }
    struct holding held;
    arena_reset(space->fetched, MIB);
    TRY(receipt_admit(receipt, name, &version, &body));
    TRY(holding_load(space, record_address(receipt->merge->range, name, space->fetched), &held,
                     receipt->err));
    holding_merge(space, &held, &version);
    return holding_settle(space, &held, (struct arrival){&version, &body, *writes_to_come},
                          receipt->err);
}

static enum rc check_holds(struct receipt *receipt, struct slice vector)
{
    if (!vector_includes(buffer_slice(&receipt->replica->progress.held), vector)) {
        return err_set(receipt->err, RC_OUT_OF_ORDER, "the range lacks writes that these build on");
    }
    return RC_OK;
}

static enum rc check_is_copying(struct receipt *receipt)
{
    struct incoming_copy *copy = &receipt->replica->copy;
    if (copy->subscription != receipt->merge->subscription) {
        return err_set(receipt->err, RC_UNAVAILABLE, "the copy of the range was interrupted");
    }
    copy->heard_ms = receipt->space.turn->now_ms;
    copy->report_count = receipt->merge->range->home->report_count;
    return RC_OK;
}

static enum rc end_copy(struct receipt *receipt, struct slice vector)
{
    TRY(check_is_copying(receipt));
    receipt->replica->copy.subscription = 0;
    if (!vector_includes(buffer_slice(&receipt->replica->progress.held), vector)) {
        range_log_needs(receipt->merge->range, receipt->space.turn, vector);
    }
    return RC_OK;
}

static enum rc take_piece(struct receipt *receipt, struct piece piece, uint64_t *writes_to_come)
{
    const struct range_merge *merge = receipt->merge;
    switch (piece.kind) {
    case PIECE_WRITE:
        return take_write(receipt, piece.body, writes_to_come);
    case PIECE_NEEDS:
        return check_holds(receipt, piece.body);
    case PIECE_REPORT:
        TRY(check_holds(receipt, piece.body));
        progress_note_report(&receipt->replica->progress, merge->member, piece.body);
        return RC_OK;
    case PIECE_COPY_BEGIN:
        receipt->replica->copy.subscription = merge->subscription;
        receipt->replica->copy.member = merge->member;
        return check_is_copying(receipt);
    case PIECE_COPY:
        TRY(check_is_copying(receipt));
        return receipt_take_copy(receipt, piece.body);
    default:
        return end_copy(receipt, piece.body);
    }
}

/* A copy takes away what its sender no longer has, and would miss whatever came from elsewhere
 * behind it. So it has the range to itself. */
static enum rc check_no_other_copy(struct receipt *receipt)
{
    struct incoming_copy *copy = &receipt->replica->copy;
    if (copy->subscription == 0 || copy->subscription == receipt->merge->subscription) {
        return RC_OK;
    }
    if (copy->member != receipt->merge->member &&
        receipt->space.turn->now_ms - copy->heard_ms < COPY_PATIENCE_MS) {
        return err_set(receipt->err, RC_UNAVAILABLE,
                       "the range is being copied from a third region");
    }
    copy->subscription = 0;
    return RC_OK;
}

static enum rc take_pieces(struct receipt *receipt)
{
    struct range_merge *merge = receipt->merge;
    struct reader pieces = {.rest = merge->pieces};
    uint64_t writes_to_come = 0;
    for (size_t fetched = 0; pieces.rest.len > 0; fetched--) {
        if (fetched == 0) {
            TRY(fetch_ahead(receipt, pieces, &fetched));
        }
        struct piece piece = piece_take(&pieces);
        if (pieces.failed) {
            return receipt_refuse_malformed(receipt);
        }
        TRY(take_piece(receipt, piece, &writes_to_come));
        if (writes_to_come > 0) {
            continue;
        }
        TRY(aftermath_run(&receipt->space, receipt->err));
        if (merge->resume.len > 0) {
            return RC_OK;
        }
        merge->taken = merge->pieces.len - pieces.rest.len;
        /* A copy reads what is committed, so it starts in a turn after any other region's pieces.
         */
        if (receipt_is_full(receipt) || piece.kind == PIECE_COPY_BEGIN) {
            return RC_OK;
        }
    }
    return writes_to_come > 0 ? receipt_refuse_malformed(receipt) : RC_OK;
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    struct range_merge *merge = CONTAINER_OF(op, struct range_merge, op);
    struct range *range = merge->range;
    if (!view_has_peer(documents_view(range->home->documents), merge->member)) {
        return err_set(&op->err, RC_FORBIDDEN, "the sender is not a region of this account");
    }
    TRY(range_open(range, merge->container, turn, &op->err));
    struct arena fetched = {0};
    struct receipt receipt = {
        .merge = merge,
        .replica = &range->state.replica,
        .space = {turn, &turn->batch, range_horizon(range, turn->now_ms), &fetched,
                  .is_given_conflicts = merge->is_replay},
        .turn_bytes_before = turn_size(turn),
        .err = &op->err,
    };
    if (merge->subscription == 0) {
        receipt.replica->subscribed_count = range->home->report_count;
    }
    TRY(check_no_other_copy(&receipt));
    TRY(check_holds(&receipt, merge->held));
    merge->taken = 0;
    range_touch(range);
    enum rc rc = take_pieces(&receipt);
    arena_free(&fetched);
    if (rc == RC_INVALID || rc == RC_CORRUPT) {
        return turn_fail(turn, &op->err); /* It may have taken in a part of a transaction. */
    }
    merge->held = arena_copy(&merge->arena, buffer_slice(&receipt.replica->progress.held));
    merge->origin = range_origin(range);
    return rc;
}

void range_merge_submit(struct range_merge *merge)
{
    merge->op.apply = apply;
    merge->op.form = &range_forms[FORM_MERGE];
    shard_submit(merge->range->home->shard, &merge->op);
}
