/* Each operation is first staged: checked, and its data keys written to a workspace. It is then
 * recorded in the log and the index, which cannot be undone. A transaction stages all of its
 * operations before it records any. */
#include "documents/write.h"

#include "documents/account.h"
#include "documents/cache.h"
#include "documents/forms.h"
#include "documents/outbox/inbox.h"
#include "documents/outbox/staging.h"
#include "documents/writer.h"

/* What the reads and patches of one request may bring into memory. */
static const size_t MAX_RESULT_BYTES = 4 * MIB;

/* What a batch replaces or deletes goes into the log and the index, however small the request. */
static const size_t MAX_REPLACED_BYTES = 32 * MIB;

struct staging {
    struct workspace space;
    struct range *range;
    const struct resource *container;
    struct arena *arena;
    uint64_t unrecorded_writes;
    uint64_t transaction_end; /* 0 outside a transaction. */
    size_t result_bytes;
};

static enum rc check(const struct item_operation *operation, const struct version *current,
                     struct err *err)
{
    enum item_action action = operation->action;
    if (!current) {
        return action == ITEM_CREATE || action == ITEM_UPSERT
                   ? RC_OK
                   : err_set(err, RC_NOT_FOUND, "no item has this id and partition key");
    }
    if (action == ITEM_CREATE) {
        return err_set(err, RC_EXISTS, "an item with this id and partition key already exists");
    }
    struct precondition precondition = operation->precondition;
    if (action == ITEM_READ) {
        precondition.if_none_match =
            SLICE_NONE; /* That gives "not modified", which is no failure. */
    }
    if (!precondition_holds(precondition, current->name, operation->address.range->id.range)) {
        return err_set(err, RC_PRECONDITION, "the item's ETag does not meet the condition");
    }
    return RC_OK;
}

/* Leaves the patched item as the operation's draft. */
static enum rc patch_item(struct staging *staging, struct item_operation *operation,
                          const struct version *current)
{
    struct err *err = &operation->err;
    struct buffer *text = &staging->range->home->scratch;
    struct json item;
    text->len = 0;
    item_write_json(text, staging->container, staging->range, current);
    TRY(json_parse(buffer_slice(text), staging->arena, &item, err));
    bool matches = true;
    if (operation->condition) {
        TRY(query_matches(operation->condition, &item, staging->space.turn->now_ms, &matches, err));
    }
    if (!matches) {
        return err_set(err, RC_PRECONDITION, "the item does not meet the patch's condition");
    }
    TRY(patch_apply(operation->patch, &item, staging->arena, err));

    struct item_draft *draft = &operation->draft;
    struct item_address address;
    TRY(item_draft_make(staging->container, &item, staging->arena, draft, err));
    TRY(item_locate(staging->container, &draft->partition, draft->id, staging->arena, &address,
                    err));
    if (!slice_equal(address.key, operation->address.key)) {
        return err_set(err, RC_INVALID, "a patch cannot change an item's partition key");
    }
    return RC_OK;
}

/* Gives a version its position. Outside a transaction, an item and its hidden records are one. */
static uint64_t place(struct staging *staging, struct version *version, size_t writes_to_come)
{
    uint64_t position = staging->range->state.log.last_position + ++staging->unrecorded_writes;
    range_place_version(staging->range, version, position,
                        max_u64(staging->transaction_end, position + writes_to_come));
    return position;
}

static void stage_hidden(struct staging *staging, const struct item_operation *operation)
{
    for (size_t i = 0; i < operation->hidden_count; i++) {
        struct hidden_write *write = &operation->hidden[i];
        uint64_t position = place(staging, &write->version, operation->hidden_count - i - 1);
        holding_store(&staging->space, &(struct holding){write->address}, &write->version,
                      SLICE_NONE, false, position);
    }
}

/* It replaces every version that the range holds, including any that the client could not see:
 * those have been kept as conflicts. */
static enum rc stage_version(struct staging *staging, struct item_operation *operation,
                             const struct holding *held)
{
    struct workspace *space = &staging->space;
    struct range *range = staging->range;
    bool deletes = operation->action == ITEM_DELETE;
    if (!deletes) {
        TRY(unique_keys_check(space, held, &operation->draft.tree, &operation->err));
    }
    /* A region that is alone needs no tombstone. */
    bool forgets = deletes && documents_view(range->home->documents).peers == 0;
    struct version *next = &operation->version;
    *next = holding_next_version(space, range, held->versions, held->count, forgets);
    next->created = held->record.ptr ? held->shown.created : next->name;
    next->ttl = operation->draft.ttl;
    next->body = operation->draft.body;
    if (unique_keys_move(space, held, next, &operation->draft.tree, &operation->err) != RC_OK) {
        return turn_fail(space->turn, &operation->err);
    }
    if (effects_count(&operation->draft.effects) > 0) {
        TRY(effects_make_records(space, &staging->container->outbox, range, &operation->draft,
                                 &operation->hidden, &operation->hidden_count, &operation->err));
    }
    uint64_t position = place(staging, next, operation->hidden_count);

    struct buffer tombstone = {0};
    if (deletes && !forgets) {
        version_put(&tombstone, next);
    }
    holding_store(space, held, deletes ? NULL : next, buffer_slice(&tombstone), false, position);
    buffer_free(&tombstone);
    stage_hidden(staging, operation);
    operation->created = !held->record.ptr;
    operation->replaced = held->record;
    return RC_OK;
}

static enum rc take_result_room(struct staging *staging, const struct version *current,
                                struct err *err)
{
    staging->result_bytes += current->body.len;
    if (staging->result_bytes > MAX_RESULT_BYTES) {
        return err_set(err, RC_TOO_BIG, "one request may read or patch %zu bytes of items",
                       MAX_RESULT_BYTES);
    }
    return RC_OK;
}

static enum rc take_room_to_replace(struct workspace *space, struct slice record, struct err *err)
{
    if (space->replaced_bytes + record.len > MAX_REPLACED_BYTES) {
        return err_set(err, RC_TOO_BIG, "a batch may replace or delete at most %zu MB of items",
                       MAX_REPLACED_BYTES / MIB);
    }
    space->replaced_bytes += record.len;
    return RC_OK;
}

static enum rc check_may_serve(const struct range *range, enum item_action action, struct err *err)
{
    if (documents_view(range->home->documents).state != MEMBER_ACTIVE) {
        return err_set(err, RC_UNAVAILABLE, "this region is joining or leaving its account");
    }
    return action == ITEM_READ ? range_check_whole(buffer_slice(&range->state.replica.ceiling), err)
                               : RC_OK;
}

static enum rc stage(struct staging *staging, struct item_operation *operation)
{
    struct err *err = &operation->err;
    struct holding stored;
    TRY(check_may_serve(staging->range, operation->action, err));
    TRY(workspace_get_item(&staging->space, operation->address, &stored, err));
    const struct version *current = stored.record.ptr ? &stored.shown : NULL;
    TRY(check(operation, current, err));
    if (current && operation->action >= ITEM_PATCH) {
        TRY(take_result_room(staging, current, err));
    }
    if (current && operation->action == ITEM_READ) {
        operation->version = *current;
        operation->version.seen = SLICE_NONE;
        operation->version.body = arena_copy(staging->arena, current->body);
        if (staging->space.batch == &staging->space.turn->batch) {
            struct range *range = staging->range;
            item_cache_add(range->home->cache, operation->address, stored.record,
                           item_cache_moment(range));
        }
        return RC_OK;
    }
    if (current && operation->action == ITEM_PATCH) {
        TRY(patch_item(staging, operation, current));
    }
    TRY(take_room_to_replace(&staging->space, stored.record, err));
    return stage_version(staging, operation, &stored);
}

static enum rc record_hidden(struct staging *staging, struct item_operation *operation)
{
    for (size_t i = 0; i < operation->hidden_count; i++) {
        const struct hidden_write *write = &operation->hidden[i];
        struct item_change change = {.name = record_name(write->address),
                                     .written = write->version};
        staging->unrecorded_writes--;
        backlog_add(staging->range, change.name, &write->version);
        TRY(range_log_change(write->address, staging->space.turn, &change, NULL, &(size_t){0},
                             &operation->err));
        operation->charge += charge_for_write(write->version.body.len, false, 0);
    }
    return RC_OK;
}

static enum rc record(struct staging *staging, struct item_operation *operation)
{
    operation->state = OPERATION_DONE;
    if (operation->action == ITEM_READ) {
        operation->charge = charge_for_read(operation->version.body.len);
        return RC_OK;
    }
    struct slice name = record_name(operation->address);
    struct item_change change = {
        .name = name,
        .written = operation->version,
        .alters_item = names_item(name),
        .version = operation->version,
        .replaced = names_item(name) ? operation->replaced : SLICE_NONE,
    };
    size_t terms = 0;
    staging->unrecorded_writes--;
    operation->version.seen = SLICE_NONE; /* It lasts only for the turn. */
    TRY(range_log_change(operation->address, staging->space.turn, &change, &operation->draft.tree,
                         &terms, &operation->err));
    bool deletes = operation->action == ITEM_DELETE;
    operation->charge = charge_for_write(deletes ? change.replaced.len : change.version.body.len,
                                         !deletes && !operation->created, terms);
    return record_hidden(staging, operation);
}

enum rc workspace_get_item(struct workspace *space, struct item_address address,
                           struct holding *out, struct err *err)
{
    TRY(holding_load(space, address, out, err));
    if (out->claimant.body.len == 0 || !horizon_has_passed(space->horizon, &out->claimant)) {
        return RC_OK;
    }
    struct workspace outside = {space->turn, &space->turn->batch, space->horizon, space->fetched};
    TRY(take_room_to_replace(space, out->record, err));
    TRY(holding_expire(&outside, out, err));
    TRY(aftermath_run(&outside, err));
    return holding_load(space, address, out, err);
}

static void fail(struct item_operation *operation)
{
    operation->state = OPERATION_FAILED;
    operation->charge = MINIMUM_CHARGE;
}

static enum rc check_inbox(struct staging *staging, struct item_operation *operation)
{
    if (operation->marker.ptr && outbox_is_enabled(&staging->container->outbox)) {
        TRY(inbox_has(staging->space.turn, staging->range, operation->marker, &operation->is_repeat,
                      &operation->err));
    }
    if (operation->is_repeat) {
        return err_set(&operation->err, RC_EXISTS,
                       "this partition has had a write with the same $inbox; nothing was changed");
    }
    return RC_OK;
}

/* Returns false if the operation has failed, now or before. */
static bool try_staging(struct staging *staging, struct item_operation *operation)
{
    if (operation->state != OPERATION_FAILED && stage(staging, operation) != RC_OK) {
        fail(operation);
    }
    return operation->state != OPERATION_FAILED;
}

static void run_one_by_one(struct staging *staging, const struct item_write *write)
{
    for (size_t i = 0; i < write->count && !turn_has_failed(staging->space.turn); i++) {
        arena_free(staging->space.fetched);
        if (check_inbox(staging, write->operations[i]) != RC_OK) {
            fail(write->operations[i]);
        }
        if (try_staging(staging, write->operations[i])) {
            record(staging, write->operations[i]);
            aftermath_run(&staging->space, &write->operations[i]->err);
        } else if (write->mode != WRITE_EACH) {
            return;
        }
    }
}

/* Stages every operation afresh. Returns false if one fails. */
static bool stage_transaction(struct staging *staging, const struct item_write *write,
                              uint64_t writes)
{
    batch_reset(staging->space.batch);
    arena_free(staging->space.fetched);
    staging->space.replaced_bytes = 0;
    staging->result_bytes = 0;
    staging->unrecorded_writes = 0;
    staging->transaction_end = staging->range->state.log.last_position + writes;
    size_t passed = 0;
    while (passed < write->count && try_staging(staging, write->operations[passed])) {
        passed++;
    }
    return passed == write->count;
}

/* A repeat is the transaction's only failure, whatever else is wrong with it. */
static bool has_repeat(struct staging *staging, const struct item_write *write)
{
    size_t passed = 0;
    while (passed < write->count && check_inbox(staging, write->operations[passed]) == RC_OK) {
        passed++;
    }
    if (passed == write->count) {
        return false;
    }
    for (size_t i = 0; i < write->count; i++) {
        write->operations[i]->state = OPERATION_NOT_DONE;
    }
    fail(write->operations[passed]);
    return true;
}

static bool has_malformed(const struct item_write *write)
{
    for (size_t i = 0; i < write->count; i++) {
        if (write->operations[i]->state == OPERATION_FAILED) {
            return true;
        }
    }
    return false;
}

/* Patches and shared markers can make it wrong. */
static uint64_t guess_writes(const struct item_write *write)
{
    uint64_t writes = 0;
    for (size_t i = 0; i < write->count; i++) {
        const struct item_operation *operation = write->operations[i];
        writes += operation->action == ITEM_READ ? 0 : 1 + effects_count(&operation->draft.effects);
    }
    return writes;
}

static void run_transaction(struct staging *staging, const struct item_write *write)
{
    const struct log *log = &staging->range->state.log;
    struct turn *turn = staging->space.turn;
    struct batch staged = {0};
    staging->space.batch = &staged;
    bool passed = !has_repeat(staging, write) && !has_malformed(write);
    /* Again until the positions are right. Expired items that leave on the way take some. */
    for (uint64_t writes = guess_writes(write); passed; writes = staging->unrecorded_writes) {
        uint64_t start = log->last_position;
        passed = stage_transaction(staging, write, writes);
        if (log->last_position == start && staging->unrecorded_writes == writes) {
            break;
        }
    }
    if (passed) {
        batch_add_changes(&turn->batch, &staged, FAMILY_DATA);
        for (size_t i = 0; i < write->count; i++) {
            record(staging, write->operations[i]);
        }
    }
    staging->space.batch = &turn->batch;
    struct err err;
    aftermath_run(&staging->space, &err);
    batch_free(&staged);
}

static void want(struct turn *turn, const struct item_operation *operation, struct buffer *keys)
{
    if (operation->state != OPERATION_FAILED) {
        holding_want(turn, operation->address, keys);
    }
    if (operation->marker.ptr) {
        inbox_want(turn, operation->address.range, operation->marker, keys);
    }
}

static enum rc prefetch(const struct item_write *write, struct turn *turn, struct err *err)
{
    struct buffer keys = {0};
    for (size_t i = 0; i < write->count; i++) {
        want(turn, write->operations[i], &keys);
    }
    return turn_prefetch_listed(turn, &keys, err);
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    struct item_write *write = CONTAINER_OF(op, struct item_write, op);
    if (write->needs_outbox) {
        TRY(outbox_check_enabled(&write->container->outbox, &op->err));
    }
    TRY(range_open(write->range, write->container, turn, &op->err));
    if (write->count > 1) {
        TRY(prefetch(write, turn, &op->err));
    }
    struct arena fetched = {0};
    struct staging staging = {
        .space = {turn, &turn->batch, range_horizon(write->range, turn->now_ms), &fetched},
        .range = write->range,
        .container = write->container,
        .arena = &write->arena,
    };
    if (write->mode == WRITE_ALL_OR_NOTHING && write->count > 1) {
        run_transaction(&staging, write);
    } else {
        run_one_by_one(&staging, write);
    }
    arena_free(&fetched);
    return RC_OK;
}

/* A batch fetches its own items together, once it is its turn. */
static void foresee(struct shard_op *op, struct turn *turn)
{
    const struct item_write *write = CONTAINER_OF(op, struct item_write, op);
    if (write->count == 1 && write->operations[0]->address.key.ptr) {
        want(turn, write->operations[0], &turn->wanted);
    }
}

static void prepare(struct item_write *write)
{
    write->op.apply = apply;
    write->op.foresee = foresee;
    write->op.form = &range_forms[FORM_WRITE_ITEMS];
}

enum rc item_write_call(struct item_write *write)
{
    prepare(write);
    return shard_call(write->range->home->shard, &write->op);
}

void item_write_submit(struct item_write *write)
{
    prepare(write);
    shard_submit(write->range->home->shard, &write->op);
}
