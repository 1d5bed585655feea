/* A change in a range's log is: flags (varint), the item's key after its prefix (with its length),
 * the new version, and the record that it replaced (to the end; empty for a new item). */
#include "documents/write.h"

static const size_t KEPT_SCRATCH_MEMORY = 64 * KIB;

static enum rc check(const struct item_write *write, const struct version *current, struct err *err)
{
    if (!current) {
        bool creates = write->action == ITEM_CREATE || write->action == ITEM_UPSERT;
        return creates ? RC_OK
                       : err_set(err, RC_NOT_FOUND, "no item has this id and partition key");
    }
    if (write->action == ITEM_CREATE) {
        return err_set(err, RC_EXISTS, "an item with this id and partition key already exists");
    }
    if (!precondition_holds(write->precondition, current->name, write->address.range->id.range)) {
        return err_set(err, RC_PRECONDITION, "the item's ETag does not meet the condition");
    }
    return RC_OK;
}

static void store_version(struct item_write *write, struct turn *turn, struct slice replaced)
{
    struct range *range = write->address.range;
    struct buffer *change = &range->home->scratch;
    put_varint(change, 0);
    put_sized(change, slice_after(write->address.key, KEY_PREFIX_SIZE));
    size_t record_start = change->len;
    version_put(change, &write->written);

    if (write->action == ITEM_DELETE) {
        /* A lone region needs no tombstone: every member has seen the deletion already. */
        batch_delete(&turn->batch, FAMILY_DATA, write->address.key);
    } else {
        struct slice record = slice_after(buffer_slice(change), record_start);
        batch_put(&turn->batch, FAMILY_DATA, write->address.key, record);
    }
    struct slice parts[] = {buffer_slice(change), replaced};
    range_record(range, turn, parts, COUNT_OF(parts));
    buffer_reset(change, KEPT_SCRATCH_MEMORY);
}

static enum rc apply(struct shard_op *op, struct turn *turn)
{
    struct item_write *write = CONTAINER_OF(op, struct item_write, op);
    struct range *range = write->address.range;
    TRY(range_open(range, turn, &op->err));

    struct slice record;
    struct version current = {0};
    TRY(turn_get(turn, FAMILY_DATA, write->address.key, &record, &op->err));
    write->created = !record.ptr;
    if (record.ptr) {
        TRY(item_decode(record, &current, &op->err));
    }
    TRY(check(write, record.ptr ? &current : NULL, &op->err));

    struct version *next = &write->written;
    next->position = range->log.last_position + 1;
    next->name.number = next->position;
    next->created = write->created ? next->name : current.created;
    next->written_ms = max_u64(turn->now_ms, current.written_ms);
    next->body = write->body;
    store_version(write, turn, record);
    return RC_OK;
}

void item_write_submit(struct documents *documents, struct item_write *write)
{
    write->written = (struct version){.name.origin = documents_origin(documents)};
    write->op.apply = apply;
    write->op.wanted_key = write->address.key;
    shard_submit(write->address.range->home->shard, &write->op);
}
