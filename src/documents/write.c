/* Each operation is first staged: checked, and its data keys written to a workspace. It is then
 * recorded in the log and the index, which cannot be undone. A transaction stages all of its
 * operations before it records any. */
#include "documents/write.h"

#include "documents/cache.h"
#include "documents/forms.h"
#include "documents/writer.h"

/* What the reads and patches of one request may bring into memory. */
static const size_t MAX_RESULT_BYTES = 4 * MIB;

/* What a batch replaces or deletes goes into the log and the index, however small the request. */
static const size_t MAX_REPLACED_BYTES = 32 * MIB;

struct staging {
    struct workspace space;
    struct range *range;
    const struct resource *container; /* NULL when removing an expired item. */
    const struct settings *settings;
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

static enum rc update_unique_keys(struct staging *staging, struct item_operation *operation,
                                  const struct version *current)
{
    if (staging->settings->unique_key_count == 0) {
        return RC_OK;
    }
    struct arena arena = {0};
    struct json before;
    struct unique_change change = {
        .settings = staging->settings,
        .address = operation->address,
        .before = current ? &before : NULL,
        .after = operation->action == ITEM_DELETE ? NULL : &operation->draft.tree,
    };
    enum rc rc = current ? item_parse(current, &arena, &before, &operation->err) : RC_OK;
    if (rc == RC_OK) {
        rc = unique_keys_update(&staging->space, &change, &operation->err);
    }
    arena_free(&arena);
    return rc;
}

static void store_version(struct staging *staging, struct item_operation *operation,
                          const struct version *current)
{
    struct range_state *state = &staging->range->state;
    struct version *next = &operation->version;
    uint64_t position = state->log.last_position + ++staging->unrecorded_writes;
    /* Times never go back within a range, so the change feed can search by them. */
    uint64_t earliest_ms =
        max_u64(state->last_written_ms, horizon_earliest_write_ms(staging->space.horizon));
    state->last_written_ms = max_u64(earliest_ms, staging->space.turn->now_ms);
    *next = (struct version){
        .name = {documents_origin(staging->range->home->documents), position},
        .position = position,
        .transaction_end = max_u64(staging->transaction_end, position),
        .written_ms = max_u64(state->last_written_ms, current ? current->written_ms : 0),
        .ttl = operation->draft.ttl,
        .body = operation->draft.body,
    };
    next->created = current ? current->created : next->name;
    operation->created = !current;
    if (operation->action == ITEM_DELETE) {
        /* A lone region needs no tombstone: every member has seen the deletion already. */
        batch_delete(staging->space.batch, FAMILY_DATA, operation->address.key);
        return;
    }
    struct buffer *record = &staging->range->home->scratch;
    record->len = 0;
    version_put(record, next);
    batch_put(staging->space.batch, FAMILY_DATA, operation->address.key, buffer_slice(record));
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

/* `current` is NULL if there is no item. */
static enum rc stage_write(struct staging *staging, struct item_operation *operation,
                           const struct version *current)
{
    TRY(update_unique_keys(staging, operation, current));
    store_version(staging, operation, current);
    return RC_OK;
}

static enum rc stage(struct staging *staging, struct item_operation *operation)
{
    struct err *err = &operation->err;
    struct stored_item stored;
    TRY(workspace_get_item(&staging->space, operation->address, &stored, err));
    const struct version *current = stored.record.ptr ? &stored.version : NULL;
    TRY(check(operation, current, err));
    if (current && operation->action >= ITEM_PATCH) {
        TRY(take_result_room(staging, current, err));
    }
    if (current && operation->action == ITEM_READ) {
        operation->version = *current;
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
    operation->replaced = stored.record;
    return stage_write(staging, operation, current);
}

static enum rc record(struct staging *staging, struct item_operation *operation)
{
    struct range *range = staging->range;
    struct turn *turn = staging->space.turn;
    operation->state = OPERATION_DONE;
    if (operation->action == ITEM_READ) {
        operation->charge = charge_for_read(operation->version.body.len);
        return RC_OK;
    }
    struct item_change change = {
        .expired = staging->container == NULL,
        .place = item_place(operation->address),
        .version = operation->version,
        .replaced = operation->replaced,
    };
    struct buffer *head = &range->home->scratch;
    head->len = 0;
    item_change_put(head, &change);
    struct slice parts[] = {buffer_slice(head), change.replaced};
    log_append(&range->state.log, turn, parts, COUNT_OF(parts));
    staging->unrecorded_writes--;
    range_touch(range);
    item_cache_forget(range->home->cache, operation->address, change.version.position);

    bool deletes = operation->action == ITEM_DELETE;
    if (!deletes) {
        uint64_t expires_ms =
            version_expires_ms(&change.version, range->state.settings.default_ttl);
        range->state.expire_at_ms = min_u64(range->state.expire_at_ms, expires_ms);
    }
    size_t terms = 0;
    TRY(indexing_apply(range, turn, &change, &operation->draft.tree, &terms, &operation->err));
    operation->charge = charge_for_write(deletes ? change.replaced.len : change.version.body.len,
                                         !deletes && !operation->created, terms);
    return RC_OK;
}

static enum rc remove_expired(const struct workspace *space, struct item_address address,
                              const struct stored_item *stored, struct err *err)
{
    struct item_operation removal = {
        .action = ITEM_DELETE, .address = address, .replaced = stored->record};
    struct staging staging = {
        .space = {space->turn, &space->turn->batch, space->horizon, space->fetched},
        .range = address.range,
        .settings = &address.range->state.settings,
    };
    if (stage_write(&staging, &removal, &stored->version) != RC_OK ||
        record(&staging, &removal) != RC_OK) {
        *err = removal.err;
        return err->code;
    }
    return RC_OK;
}

enum rc workspace_get(struct workspace *space, struct slice key, struct slice *value,
                      struct err *err)
{
    if (space->batch != &space->turn->batch && batch_find(space->batch, FAMILY_DATA, key, value)) {
        return RC_OK;
    }
    return turn_get_into(space->turn, FAMILY_DATA, key, space->fetched, value, err);
}

enum rc workspace_get_item(struct workspace *space, struct item_address address,
                           struct stored_item *out, struct err *err)
{
    TRY(workspace_get(space, address.key, &out->record, err));
    if (!out->record.ptr) {
        return RC_OK;
    }
    TRY(item_decode(out->record, &out->version, err));
    if (horizon_has_passed(space->horizon, &out->version)) {
        TRY(take_room_to_replace(space, out->record, err));
        TRY(remove_expired(space, address, out, err));
        out->record = SLICE_NONE;
    }
    return RC_OK;
}

/* Returns false if the operation has failed, now or before. */
static bool try_staging(struct staging *staging, struct item_operation *operation)
{
    if (operation->state != OPERATION_FAILED && stage(staging, operation) != RC_OK) {
        operation->state = OPERATION_FAILED;
        operation->charge = MINIMUM_CHARGE;
    }
    return operation->state != OPERATION_FAILED;
}

static void run_one_by_one(struct staging *staging, const struct item_write *write)
{
    for (size_t i = 0; i < write->count && staging->space.turn->failure.code == RC_OK; i++) {
        arena_free(staging->space.fetched);
        if (try_staging(staging, write->operations[i])) {
            record(staging, write->operations[i]);
        } else if (write->mode != WRITE_EACH) {
            return;
        }
    }
}

/* Stages every operation afresh. Returns false if one fails. */
static bool stage_transaction(struct staging *staging, const struct item_write *write)
{
    batch_reset(staging->space.batch);
    arena_free(staging->space.fetched);
    staging->space.replaced_bytes = 0;
    staging->result_bytes = 0;
    staging->unrecorded_writes = 0;
    staging->transaction_end = staging->range->state.log.last_position;
    for (size_t i = 0; i < write->count; i++) {
        staging->transaction_end += write->operations[i]->action == ITEM_READ ? 0 : 1;
    }
    size_t passed = 0;
    while (passed < write->count && try_staging(staging, write->operations[passed])) {
        passed++;
    }
    return passed == write->count;
}

static void run_transaction(struct staging *staging, const struct item_write *write)
{
    const struct log *log = &staging->range->state.log;
    struct turn *turn = staging->space.turn;
    struct batch staged = {0};
    staging->space.batch = &staged;
    bool passed = false;
    uint64_t start = 0;
    /* Again if expired items were removed on the way, since those took the writes' positions. */
    do {
        start = log->last_position;
        passed = stage_transaction(staging, write);
    } while (passed && log->last_position != start);
    if (passed) {
        batch_add_changes(&turn->batch, &staged, FAMILY_DATA);
        for (size_t i = 0; i < write->count; i++) {
            record(staging, write->operations[i]);
        }
    }
    staging->space.batch = &turn->batch;
    batch_free(&staged);
}

static enum rc prefetch(const struct item_write *write, struct turn *turn, struct err *err)
{
    struct slice *keys = arena_alloc(&turn->arena, write->count * sizeof *keys);
    size_t count = 0;
    for (size_t i = 0; i < write->count; i++) {
        if (write->operations[i]->state != OPERATION_FAILED) {
            keys[count++] = write->operations[i]->address.key;
        }
    }
    return turn_prefetch(turn, keys, count, err);
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    struct item_write *write = CONTAINER_OF(op, struct item_write, op);
    TRY(range_open(write->range, write->container, turn, &op->err));
    if (write->count > 1) {
        TRY(prefetch(write, turn, &op->err));
    }
    struct arena fetched = {0};
    struct staging staging = {
        .space = {turn, &turn->batch, range_horizon(write->range, turn->now_ms), &fetched},
        .range = write->range,
        .container = write->container,
        .settings = &write->range->state.settings,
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
        turn_want(turn, write->operations[0]->address.key);
    }
}

void item_write_submit(struct item_write *write)
{
    write->op.apply = apply;
    write->op.foresee = foresee;
    write->op.form = &range_forms[FORM_WRITE_ITEMS];
    shard_submit(write->range->home->shard, &write->op);
}
