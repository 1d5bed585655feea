/* The body of a conflict's record is its cause, the item's place, and the loser. */
#include "documents/replica/conflicts.h"

#include "documents/write.h"

static struct item_address address_of(struct range *range, uint64_t number, struct arena *arena)
{
    struct short_key key = key_numbered(range->id, KEY_CONFLICT, number);
    return (struct item_address){range, arena_copy(arena, key_slice(&key))};
}

struct item_address conflict_address(struct range *range, struct version_name loser,
                                     struct arena *arena)
{
    return address_of(range, rid_child_of_conflict(loser, range->ordinal), arena);
}

void conflict_put_body(struct buffer *out, enum conflict_cause cause, struct slice place,
                       const struct version *loser)
{
    put_varint(out, cause);
    put_sized(out, place);
    version_put(out, loser);
}

enum rc conflict_decode(const struct range *range, const struct version *record,
                        struct conflict *out, struct err *err)
{
    struct reader body = {.rest = record->body};
    *out = (struct conflict){.range = range, .record = *record};
    out->cause = (enum conflict_cause)take_below(&body, CONFLICT_CAUSES);
    out->place = take_sized(&body);
    out->loser = version_take(&body);
    out->number = rid_child_of_conflict(out->loser.name, range->ordinal);
    if (body.failed || out->loser.body.len == 0 ||
        out->place.len > PARTITION_MAX_SIZE + ITEM_MAX_ID_SIZE) {
        return err_set(err, RC_CORRUPT, "the stored record of a conflict is damaged");
    }
    return RC_OK;
}

struct conflict_scan {
    struct range *range;
    uint64_t from;
    conflict_visitor visit;
    void *context;
    bool is_stopped;
    enum rc rc;
    struct err *err;
};

static bool visit_record(void *context, struct slice key, struct slice value)
{
    (void)key;
    struct conflict_scan *scan = context;
    struct version record;
    struct conflict conflict;
    scan->rc = item_decode(value, &record, scan->err);
    if (scan->rc == RC_OK) {
        scan->rc = conflict_decode(scan->range, &record, &conflict, scan->err);
    }
    scan->is_stopped = scan->rc != RC_OK || !scan->visit(scan->context, &conflict);
    return !scan->is_stopped;
}

static enum rc scan_in(void *context, struct store *store, struct store_snapshot *snapshot,
                       struct err *err)
{
    struct conflict_scan *scan = context;
    struct short_key first = key_numbered(scan->range->id, KEY_CONFLICT, scan->from);
    struct short_key end = key_numbered(scan->range->id, KEY_CONFLICT, UINT64_MAX);
    struct store_scan rows = {
        .snapshot = snapshot,
        .family = FAMILY_DATA,
        .span = {key_slice(&first), key_slice(&end)},
        .visit = visit_record,
        .context = scan,
    };
    TRY(store_scan(store, &rows, err));
    return scan->rc;
}

enum rc conflicts_list(struct range *range, uint64_t from, conflict_visitor visit, void *context,
                       struct err *err)
{
    struct conflict_scan scan = {range, from, visit, context, .err = err};
    return shard_read_snapshot(range->home->shard, scan_in, &scan, err);
}

enum rc conflicts_list_all(const struct resource *container, uint64_t from, conflict_visitor visit,
                           void *context, struct err *err)
{
    struct range_set *set = container->ranges;
    struct conflict_scan scan = {.from = from, .visit = visit, .context = context, .err = err};
    for (size_t i = from % MAX_RANGES_PER_CONTAINER; i < set->count && !scan.is_stopped; i++) {
        scan.range = &set->ranges[i];
        TRY(shard_read_snapshot(scan.range->home->shard, scan_in, &scan, err));
        scan.from = 0;
    }
    return RC_OK;
}

/* Copies the body of the result into the arena. */
static enum rc perform(const struct resource *container, struct item_operation *operation,
                       struct arena *arena, struct err *err)
{
    struct item_write write = {.container = container,
                               .range = operation->address.range,
                               .operations = &operation,
                               .count = 1};
    if (operation->state != OPERATION_FAILED && item_write_call(&write) != RC_OK) {
        operation->err = write.op.err;
    }
    if (operation->err.code == RC_OK) {
        operation->version.body = arena_copy(arena, operation->version.body);
    }
    arena_free(&write.arena);
    *err = operation->err;
    return err->code;
}

static enum rc perform_on_conflict(const struct resource *container, uint64_t number,
                                   struct item_operation *operation, struct arena *arena,
                                   struct err *err)
{
    size_t ordinal = number % MAX_RANGES_PER_CONTAINER;
    enum rc rc = RC_NOT_FOUND;
    if (ordinal < container->ranges->count) {
        operation->address = address_of(&container->ranges->ranges[ordinal], number, arena);
        rc = perform(container, operation, arena, err);
    }
    return rc == RC_NOT_FOUND ? err_set(err, RC_NOT_FOUND, "no conflict has this id") : rc;
}

enum rc conflict_read(const struct resource *container, uint64_t number, struct arena *arena,
                      struct conflict *out, struct err *err)
{
    struct item_operation read = {.action = ITEM_READ};
    TRY(perform_on_conflict(container, number, &read, arena, err));
    return conflict_decode(read.address.range, &read.version, out, err);
}

enum rc conflict_dismiss(const struct resource *container, uint64_t number, struct err *err)
{
    struct arena arena = {0};
    struct item_operation removal = {.action = ITEM_DELETE};
    enum rc rc = perform_on_conflict(container, number, &removal, &arena, err);
    arena_free(&arena);
    return rc;
}

static enum rc write_loser(const struct resource *container, uint64_t number, struct arena *arena,
                           struct err *err)
{
    struct conflict conflict;
    struct json body;
    struct item_operation upsert;
    TRY(conflict_read(container, number, arena, &conflict, err));
    TRY(item_parse(&conflict.loser, arena, &body, err));
    item_operation_prepare(container, &(struct item_request){ITEM_UPSERT, .body = &body}, arena,
                           &upsert);
    return perform(container, &upsert, arena, err);
}

enum rc conflict_restore(const struct resource *container, uint64_t number, struct err *err)
{
    struct arena arena = {0};
    enum rc rc = write_loser(container, number, &arena, err);
    arena_free(&arena);
    return rc == RC_OK ? conflict_dismiss(container, number, err) : rc;
}
