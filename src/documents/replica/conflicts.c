/* The body of a conflict's record is its cause, the item's place, and the loser. */
#include "documents/replica/conflicts.h"

#include "documents/replica/numbered.h"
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
    conflict_visitor visit;
    void *context;
};

static enum rc visit_record(void *context, const struct range *range, uint64_t number,
                            const struct version *record, bool *stops, struct err *err)
{
    (void)number;
    const struct conflict_scan *scan = context;
    struct conflict conflict;
    TRY(conflict_decode(range, record, &conflict, err));
    *stops = !scan->visit(scan->context, &conflict);
    return RC_OK;
}

enum rc conflicts_list_all(const struct resource *container, uint64_t from, conflict_visitor visit,
                           void *context, struct err *err)
{
    struct conflict_scan scan = {visit, context};
    return numbered_list_all(container,
                             (struct numbered_scan){KEY_CONFLICT, from, visit_record, &scan}, err);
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
    struct range *range = numbered_range(container, number);
    enum rc rc = RC_NOT_FOUND;
    if (range) {
        operation->address = address_of(range, number, arena);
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
