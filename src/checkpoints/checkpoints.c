#include "checkpoints/checkpoints.h"

#include "base/calendar.h"
#include "broker/pairing.h"
#include "checkpoints/form.h"
#include "checkpoints/marks.h"

struct checkpoints {
    struct shard *shard;
    const struct namespaces *namespaces; /* May be NULL. */

    /* For turns only. */
    uint64_t last_version;
    struct buffer encoded;
};

static enum rc load(struct turn *turn, struct err *err)
{
    struct checkpoints *checkpoints = turn->tenant;
    struct short_key key = key_of_kind(CHECKPOINTS_RANGE, KEY_BLOB_VERSION);
    struct reader stored = {0};
    TRY(turn_get(turn, FAMILY_DATA, key_slice(&key), &stored.rest, err));
    checkpoints->last_version = stored.rest.ptr ? take_fixed(&stored, sizeof(uint64_t)) : 0;
    return stored.failed ? turn_corrupt(turn, "the blobs' last version", err) : RC_OK;
}

/* Versions keep up with the clock, so that a client that has outlived a whole store does not meet
 * its old ones in the next. The stored one keeps them rising if the clock goes back. */
static uint64_t next_version(struct turn *turn)
{
    struct checkpoints *checkpoints = turn->tenant;
    uint64_t now_ticks = turn->now_ms * MILLISECOND_TICKS - (uint64_t)FIRST_TICK;
    checkpoints->last_version = max_u64(checkpoints->last_version + 1, now_ticks);

    char stored[sizeof(uint64_t)];
    binary_store(stored, checkpoints->last_version, sizeof stored);
    struct short_key key = key_of_kind(CHECKPOINTS_RANGE, KEY_BLOB_VERSION);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), slice_of(stored, sizeof stored));
    return checkpoints->last_version;
}

static struct slice container_key(const struct blob_op *blob, struct turn *turn)
{
    return blob_container_key(&turn->arena, blob->container);
}

static struct slice record_key(const struct blob_op *blob, struct turn *turn)
{
    return blob_record_key(&turn->arena, blob->container, blob->name);
}

static struct slice body_key(const struct blob_op *blob, struct turn *turn)
{
    struct short_key version = {0};
    key_add(&version, blob->record.body_version, sizeof(uint64_t));
    return blob_body_key(&turn->arena, blob->container, key_slice(&version));
}

/* Fills in the op's record, or zeroes it. */
static enum rc fetch_record(struct blob_op *blob, struct turn *turn, struct slice key, bool *found)
{
    struct slice stored;
    TRY(turn_get(turn, FAMILY_DATA, key, &stored, &blob->op.err));
    *found = stored.ptr != NULL;
    blob->record = (struct blob_record){0};
    if (!*found) {
        return RC_OK;
    }
    return blob_record_decode(arena_copy(blob->arena, stored), &blob->record, &blob->op.err);
}

/* Stores the op's record as a new version, with the op's metadata. */
static void store_record(struct blob_op *blob, struct turn *turn, struct slice key,
                         uint64_t version)
{
    struct buffer *encoded = &((struct checkpoints *)turn->tenant)->encoded;
    struct blob_record *record = &blob->record;
    record->version = version;
    record->modified_ms = turn->now_ms;
    record->metadata = blob->metadata;
    encoded->len = 0;
    blob_record_put(encoded, record);
    batch_put(&turn->batch, FAMILY_DATA, key, buffer_slice(encoded));
}

static enum rc refuse_condition(struct blob_op *blob)
{
    return err_set(&blob->op.err, RC_PRECONDITION, "the request's condition is not met");
}

static enum rc check_write(struct blob_op *blob, bool exists)
{
    bool allowed = conditions_allow_write(&blob->conditions, exists ? &blob->record : NULL);
    return allowed ? RC_OK : refuse_condition(blob);
}

static enum rc create_container(struct blob_op *blob, struct turn *turn)
{
    if (blob->found_container) {
        return err_set(&blob->op.err, RC_EXISTS, "the container '%.*s' already exists",
                       SLICE_ARG(blob->container));
    }
    blob->record.created_ms = turn->now_ms;
    store_record(blob, turn, container_key(blob, turn), next_version(turn));
    return RC_OK;
}

static enum rc delete_container(struct blob_op *blob, struct turn *turn)
{
    TRY(check_write(blob, true));
    struct slice records = blob_record_key(&turn->arena, blob->container, SLICE(""));
    struct slice bodies = blob_body_key(&turn->arena, blob->container, SLICE(""));
    batch_clear_span(&turn->batch, FAMILY_DATA, key_span_of(&turn->arena, records));
    batch_clear_span(&turn->batch, FAMILY_BODIES, key_span_of(&turn->arena, bodies));
    batch_delete(&turn->batch, FAMILY_DATA, container_key(blob, turn));
    next_version(turn);
    return RC_OK;
}

/* An empty body, which is what checkpoints have, is not stored. */
static void delete_body(const struct blob_op *blob, struct turn *turn)
{
    if (blob->record.size > 0) {
        batch_delete(&turn->batch, FAMILY_BODIES, body_key(blob, turn));
    }
}

static enum rc put_blob(struct blob_op *blob, struct turn *turn, bool exists)
{
    if (exists && blob->conditions.none_of.has_all) {
        return err_set(&blob->op.err, RC_EXISTS, "the blob '%.*s' already exists",
                       SLICE_ARG(blob->name));
    }
    TRY(check_write(blob, exists));
    delete_body(blob, turn);
    blob->record = (struct blob_record){
        .created_ms = exists ? blob->record.created_ms : turn->now_ms,
        .size = blob->body.len,
        .body_version = next_version(turn),
        .properties = blob->properties,
    };
    store_record(blob, turn, record_key(blob, turn), blob->record.body_version);
    if (blob->body.len > 0) {
        batch_put(&turn->batch, FAMILY_BODIES, body_key(blob, turn), blob->body);
    }
    return RC_OK;
}

static enum rc set_metadata(struct blob_op *blob, struct turn *turn)
{
    TRY(check_write(blob, true));
    store_record(blob, turn, record_key(blob, turn), next_version(turn));
    return RC_OK;
}

static enum rc describe(struct blob_op *blob, struct turn *turn)
{
    (void)turn;
    enum verdict verdict = conditions_judge_read(&blob->conditions, &blob->record);
    blob->unchanged = verdict == VERDICT_UNCHANGED;
    return verdict == VERDICT_CHANGED ? refuse_condition(blob) : RC_OK;
}

static enum rc read_blob(struct blob_op *blob, struct turn *turn)
{
    TRY(describe(blob, turn));
    struct slice stored = SLICE("");
    if (blob->record.size > 0 && !blob->unchanged) {
        TRY(turn_get(turn, FAMILY_BODIES, body_key(blob, turn), &stored, &blob->op.err));
        if (stored.len != blob->record.size) {
            return err_set(&blob->op.err, RC_CORRUPT, "the stored body of a blob is damaged");
        }
    }
    blob->body = arena_copy(blob->arena, stored);
    return RC_OK;
}

static enum rc delete_blob(struct blob_op *blob, struct turn *turn)
{
    TRY(check_write(blob, true));
    delete_body(blob, turn);
    batch_delete(&turn->batch, FAMILY_DATA, record_key(blob, turn));
    next_version(turn);
    return RC_OK;
}

enum rc blob_container_not_found(struct slice container, struct err *err)
{
    return err_set(err, RC_NOT_FOUND, "there is no container '%.*s'", SLICE_ARG(container));
}

/* In the turn, so that no write is answered after a promotion has taken the last ones. */
static enum rc check_role(struct blob_op *blob, struct checkpoints *checkpoints)
{
    const struct namespaces *namespaces = checkpoints->namespaces;
    struct mark mark;
    if (!namespaces || !mark_read_name(blob->name, &checkpoints->encoded, &mark)) {
        return RC_OK;
    }
    bool is_passive = false;
    for (size_t i = 0; i < namespaces->count; i++) {
        const struct namespace *space = &namespaces->items[i];
        if (broker_role(space->broker) != ROLE_UNPAIRED &&
            mark_may_belong_to(&mark, namespaces, space)) {
            TRY(broker_check_access_rules(space->broker, &blob->op.err));
            is_passive |= !broker_serves(space->broker);
        }
    }
    if (blob->is_mirrored && !is_passive) {
        return err_set(&blob->op.err, RC_PRECONDITION, "the checkpoint is this region's own");
    }
    return is_passive && !blob->is_mirrored ? refuse_passive(&blob->op.err) : RC_OK;
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    /* The actions on something that exists, which find its record in the op. */
    static enum rc (*const actions[])(struct blob_op * blob, struct turn * turn) = {
        [CONTAINER_DESCRIBE] = describe,
        [CONTAINER_DELETE] = delete_container,
        [BLOB_SET_METADATA] = set_metadata,
        [BLOB_DESCRIBE] = describe,
        [BLOB_READ] = read_blob,
        [BLOB_DELETE] = delete_blob,
    };
    struct blob_op *blob = CONTAINER_OF(op, struct blob_op, op);
    struct checkpoints *checkpoints = turn->tenant;
    if (blob->action == ACCOUNT_DESCRIBE) {
        blob->record.version = checkpoints->last_version;
        return RC_OK;
    }
    TRY(check_role(blob, checkpoints));
    TRY(fetch_record(blob, turn, container_key(blob, turn), &blob->found_container));
    if (blob->action == CONTAINER_CREATE) {
        return create_container(blob, turn);
    }
    if (!blob->found_container) {
        return blob_container_not_found(blob->container, &op->err);
    }
    bool exists = true;
    if (blob->name.len > 0) {
        TRY(fetch_record(blob, turn, record_key(blob, turn), &exists));
    }
    if (blob->action == BLOB_PUT) {
        return put_blob(blob, turn, exists);
    }
    /* As in Azure, a reader that expects a version is told that it has gone, and a writer that the
     * blob has. Checkpoint stores create it when they hear that. */
    if (!exists && blob_action_reads(blob->action) && blob->conditions.one_of.given) {
        return refuse_condition(blob);
    }
    if (!exists) {
        return err_set(&op->err, RC_NOT_FOUND, "there is no blob '%.*s'", SLICE_ARG(blob->name));
    }
    return actions[blob->action](blob, turn);
}

static void foresee(struct shard_op *op, struct turn *turn)
{
    const struct blob_op *blob = CONTAINER_OF(op, struct blob_op, op);
    turn_want(turn, container_key(blob, turn));
    if (blob->name.len > 0) {
        turn_want(turn, record_key(blob, turn));
    }
}

void checkpoints_submit(struct checkpoints *checkpoints, struct blob_op *blob)
{
    blob->op.apply = apply;
    blob->op.foresee = foresee;
    blob->op.form = &blob_form;
    shard_submit(checkpoints->shard, &blob->op);
}

enum rc checkpoints_read(struct checkpoints *checkpoints, snapshot_reader read, void *context,
                         struct err *err)
{
    return shard_read_snapshot(checkpoints->shard, read, context, err);
}

enum rc checkpoints_open(const struct shard_host *host, struct checkpoints **out, struct err *err)
{
    static const struct tenant_type type = {.load = load, .forms = &blob_form, .form_count = 1};
    struct checkpoints *checkpoints = NEW(struct checkpoints);
    if (shard_open(host, SHARD_CHECKPOINTS, &type, checkpoints, &checkpoints->shard, err) !=
        RC_OK) {
        checkpoints_close(checkpoints);
        return err->code;
    }
    *out = checkpoints;
    return RC_OK;
}

void checkpoints_guard(struct checkpoints *checkpoints, const struct namespaces *namespaces)
{
    checkpoints->namespaces = namespaces;
}

void checkpoints_close(struct checkpoints *checkpoints)
{
    if (checkpoints) {
        shard_close(checkpoints->shard);
        buffer_free(&checkpoints->encoded);
        free(checkpoints);
    }
}
