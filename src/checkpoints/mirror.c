/* A set has each blob's path and stored record, in the order of their keys. A container's path ends
 * with its slash. Changes have the same form, with an absent record for a deletion. */
#include "checkpoints/mirror.h"

#include <inttypes.h>

struct own_visit {
    struct own_marks own;
    void (*visit)(void *context, const struct mark *mark);
    void *context;
};

static void visit_if_own(void *context, const struct mark *mark)
{
    const struct own_visit *visit = context;
    if (mark_may_belong_to(mark, visit->own.namespaces, visit->own.space)) {
        visit->visit(visit->context, mark);
    }
}

enum rc own_marks_visit(struct own_marks own, void (*visit)(void *context, const struct mark *mark),
                        void *context, struct err *err)
{
    TRY(broker_check_access_rules(own.space->broker, err));
    return marks_visit(own.checkpoints, visit_if_own, &(struct own_visit){own, visit, context},
                       err);
}

enum rc checkpoints_version(struct checkpoints *checkpoints, uint64_t *out, struct err *err)
{
    struct arena arena = {0};
    struct blob_op blob = {.action = ACCOUNT_DESCRIBE, .arena = &arena};
    SHARD_AWAIT(&blob.op, checkpoints_submit(checkpoints, &blob));
    arena_free(&arena);
    *out = blob.record.version;
    *err = blob.op.err;
    return err->code;
}

struct member {
    struct slice path; /* Absent after the last. */
    struct slice record;
};

static void member_put(struct buffer *out, struct member member)
{
    put_sized(out, member.path);
    put_optional(out, member.record);
}

static struct member member_take(struct reader *set)
{
    struct member member = {take_sized(set)};
    member.record = take_optional(set);
    return set->failed ? (struct member){0} : member;
}

struct collection {
    struct buffer *set;
    struct buffer container;
};

static void add_to_set(void *context, const struct mark *mark)
{
    struct collection *collection = context;
    struct slice rest = mark->path;
    struct slice container = slice_head(mark->path, slice_cut(&rest, '/').len + 1);
    if (!slice_equal(container, buffer_slice(&collection->container))) {
        buffer_set(&collection->container, container);
        member_put(collection->set, (struct member){container, SLICE("")});
    }
    if (!mark->is_ownership) {
        member_put(collection->set, (struct member){mark->path, mark->record});
    }
}

enum rc own_marks_collect(struct own_marks own, struct buffer *set, struct err *err)
{
    struct collection collection = {set};
    enum rc rc = own_marks_visit(own, add_to_set, &collection, err);
    buffer_free(&collection.container);
    return rc;
}

/* A container is never deleted: it may hold other blobs too. */
void mark_sets_compare(struct slice before, struct slice after, struct buffer *changes)
{
    struct reader olds = {before};
    struct reader news = {after};
    struct member old = member_take(&olds);
    struct member new = member_take(&news);
    while (old.path.ptr || new.path.ptr) {
        int order = old.path.ptr ? -1 : 1;
        order = old.path.ptr && new.path.ptr ? slice_compare(old.path, new.path) : order;
        if (order < 0 && old.record.len > 0) {
            member_put(changes, (struct member){old.path});
        } else if (order > 0 || (order == 0 && !slice_equal(old.record, new.record))) {
            member_put(changes, new);
        }
        old = order <= 0 ? member_take(&olds) : old;
        new = order >= 0 ? member_take(&news) : new;
    }
}

/* Ops that are submitted together, and so share a commit. */
struct writes {
    struct checkpoints *checkpoints;
    struct arena arena;
    struct shard_wait wait;
    struct list all;
};

struct write {
    struct list_node node;
    struct blob_op blob;
    struct arena arena;
};

static struct blob_op *write_new(struct writes *writes, enum blob_action action, struct slice path)
{
    struct write *write = ARENA_NEW(&writes->arena, struct write);
    list_append(&writes->all, &write->node);
    write->blob = (struct blob_op){.action = action, .name = path, .arena = &write->arena};
    write->blob.container = slice_cut(&write->blob.name, '/');
    shard_wait_add(&writes->wait, &write->blob.op);
    return &write->blob;
}

/* What is as it should be already, or has been written since, is no failure. */
static enum rc writes_end(struct writes *writes, struct err *err)
{
    shard_wait_end(&writes->wait);
    err->code = RC_OK;
    LIST_EACH (node, &writes->all) {
        struct write *write = CONTAINER_OF(node, struct write, node);
        enum rc rc = write->blob.op.err.code;
        bool is_moot = rc == RC_EXISTS || rc == RC_PRECONDITION ||
                       (rc == RC_NOT_FOUND && write->blob.action != BLOB_PUT);
        *err = rc == RC_OK || is_moot ? *err : write->blob.op.err;
        arena_free(&write->arena);
    }
    arena_free(&writes->arena);
    return err->code;
}

enum rc checkpoints_mirror(struct checkpoints *checkpoints, struct slice changes, struct err *err)
{
    struct writes writes = {checkpoints};
    struct reader rest = {changes};
    shard_wait_begin(&writes.wait);
    for (struct member change; (change = member_take(&rest)).path.ptr;) {
        struct blob_record record = {0};
        enum blob_action action = change.record.ptr ? CONTAINER_CREATE : BLOB_DELETE;
        if (change.record.len > 0 && blob_record_decode(change.record, &record, err) == RC_OK) {
            action = BLOB_PUT;
        }
        struct blob_op *blob = write_new(&writes, action, change.path);
        blob->metadata = record.metadata;
        blob->is_mirrored = true;
        checkpoints_submit(checkpoints, blob);
    }
    return writes_end(&writes, err);
}

static struct slice metadata_at(struct slice metadata, int64_t sequence, struct arena *arena)
{
    struct buffer number = {0};
    struct buffer pairs = {0};
    buffer_printf(&number, "%" PRId64, sequence);
    for (struct pair pair; pair_take(&metadata, &pair);) {
        if (slice_is_nocase(pair.name, MARK_SEQUENCE) || slice_is_nocase(pair.name, MARK_OFFSET)) {
            pair.value = buffer_slice(&number);
        }
        pair_put(&pairs, pair);
    }
    struct slice changed = arena_copy(arena, buffer_slice(&pairs));
    buffer_free(&number);
    buffer_free(&pairs);
    return changed;
}

enum rc checkpoints_clamp(struct checkpoints *checkpoints, struct slice set,
                          partition_end_finder find_end, void *context, struct err *err)
{
    struct writes writes = {checkpoints};
    struct reader rest = {set};
    struct buffer folded = {0};
    shard_wait_begin(&writes.wait);
    for (struct member member; (member = member_take(&rest)).path.ptr;) {
        struct slice name = member.path;
        struct blob_record *record = ARENA_NEW(&writes.arena, struct blob_record);
        struct mark mark;
        slice_cut(&name, '/');
        if (!mark_read_name(name, &folded, &mark) ||
            blob_record_decode(member.record, record, err) != RC_OK) {
            continue;
        }
        mark_read_record(record, &mark);
        uint64_t end = find_end(context, &mark);
        if (mark.has_sequence && end != NEVER && mark.sequence >= end) {
            struct blob_op *blob = write_new(&writes, BLOB_SET_METADATA, member.path);
            blob->metadata = metadata_at(record->metadata, (int64_t)end - 1, &writes.arena);
            blob->conditions.one_of =
                (struct version_set){.given = true, .versions = &record->version, .count = 1};
            checkpoints_submit(checkpoints, blob);
        }
    }
    buffer_free(&folded);
    return writes_end(&writes, err);
}
