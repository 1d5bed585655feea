/* items.c: requests for one item. */
#include "cosmos/call.h"
#include "documents/read.h"
#include "documents/write.h"

struct item_call {
    struct partition partition;
    struct slice id;
    struct item_address address;
    struct version found;
};

struct write_call {
    struct item_write write;
    struct call *call;
};

static enum rc reply_with(struct call *call, unsigned status, const struct range *range,
                          const struct version *version)
{
    bool is_write = call->exchange->request->method != HTTP_GET;
    bool minimal = is_write && slice_is_nocase(call_header(call, "prefer"), "return=minimal");
    call_reply_status(call, status);
    if (version->body.len > 0) {
        call_reply_etag(call, version->name, range->id.range);
    }
    if (version->body.len > 0 && !minimal) {
        item_write_json(&call->exchange->body, call->container, range, version);
    }
    call_reply_session(call, range, version->position);
    return call_reply_end(call);
}

static void on_written(struct shard_op *op)
{
    struct write_call *state = CONTAINER_OF(op, struct write_call, write.op);
    const struct item_write *write = &state->write;
    if (op->err.code != RC_OK) {
        state->call->err = op->err;
        call_reply_failure(state->call);
        return;
    }
    unsigned status = write->created ? HTTP_STATUS_CREATED : HTTP_STATUS_OK;
    reply_with(state->call, write->action == ITEM_DELETE ? HTTP_STATUS_NO_CONTENT : status,
               write->address.range, &write->written);
}

static enum rc locate(struct call *call)
{
    struct item_call *item = call->state;
    return item_locate(call->container, &item->partition, item->id, &call->exchange->arena,
                       &item->address, &call->err);
}

static enum rc submit(struct call *call, enum item_action action, struct slice body)
{
    struct item_call *item = call->state;
    TRY(locate(call));
    struct write_call *state = ARENA_NEW(&call->exchange->arena, struct write_call);
    state->call = call;
    state->write.action = action;
    state->write.address = item->address;
    state->write.body = body;
    state->write.precondition = call_precondition(call);
    state->write.op.reply_to = connection_executor(call->exchange->connection);
    state->write.op.done = on_written;
    item_write_submit(call->service->documents, &state->write);
    return RC_OK;
}

static enum rc write_body(struct call *call, enum item_action action)
{
    struct item_call *item = call->state;
    struct arena *arena = &call->exchange->arena;
    struct json json;
    struct item_draft draft;
    TRY(json_parse(call->exchange->request->body, arena, &json, &call->err));
    TRY(item_draft_make(call->container, &json, arena, &draft, &call->err));
    if (!slice_equal(partition_slice(&draft.partition), partition_slice(&item->partition))) {
        return err_set(&call->err, RC_INVALID,
                       "the partition key in the item does not match the one in the request");
    }
    if (item->id.ptr && !slice_equal(item->id, draft.id)) {
        return err_unsupported(&call->err, "changing an item's id by replacing it");
    }
    item->id = draft.id;
    return submit(call, action, draft.body);
}

static enum rc begin(struct call *call)
{
    struct item_call *item = ARENA_NEW(&call->exchange->arena, struct item_call);
    call->state = item;
    TRY(call_partition(call, &item->partition));
    if (item->partition.levels == 0) {
        return err_set(&call->err, RC_INVALID,
                       "this operation needs a partition key in x-ms-documentdb-partitionkey");
    }
    return RC_OK;
}

enum rc item_create(struct call *call)
{
    TRY(begin(call));
    return write_body(call,
                      call_flag(call, "x-ms-documentdb-is-upsert") ? ITEM_UPSERT : ITEM_CREATE);
}

static enum rc reply_with_found(struct call *call)
{
    struct item_call *item = call->state;
    const struct range *range = item->address.range;
    struct slice known = call_precondition(call).if_none_match;
    bool unchanged = known.len > 0 && etag_matches(known, item->found.name, range->id.range);
    return reply_with(call, unchanged ? HTTP_STATUS_NOT_MODIFIED : HTTP_STATUS_OK, range,
                      &item->found);
}

static enum rc read_from_store(struct call *call)
{
    struct item_call *item = call->state;
    return item_read(call->service->documents, item->address, &call->exchange->arena, &item->found,
                     &call->err);
}

static enum rc read_item(struct call *call)
{
    struct item_call *item = call->state;
    TRY(locate(call));
    if (!item_read_cached(call->service->documents, item->address, &call->exchange->arena,
                          &item->found, &call->err)) {
        return call_on_reader(call, read_from_store, reply_with_found);
    }
    TRY(call->err.code);
    return reply_with_found(call);
}

static enum rc serve_by_id(struct call *call)
{
    switch (call->exchange->request->method) {
    case HTTP_GET:
        return read_item(call);
    case HTTP_PUT:
        return write_body(call, ITEM_REPLACE);
    default:
        return submit(call, ITEM_DELETE, SLICE_NONE);
    }
}

static enum rc find_id_by_rid(struct call *call)
{
    struct item_call *item = call->state;
    struct rid rid;
    if (!rid_parse(item->id, RID_CHILD, &rid) || rid.container != call->container->number) {
        return err_set(&call->err, RC_NOT_FOUND, "'%.*s' is not the resource id of an item here",
                       SLICE_ARG(item->id));
    }
    return item_find_id(call->service->documents, call->container, &item->partition, rid.child,
                        &call->exchange->arena, &item->id, &call->err);
}

enum rc item_serve(struct call *call)
{
    TRY(begin(call));
    struct item_call *item = call->state;
    item->id = call->address.segments[SEGMENT_CHILD];
    return call->address.by_rid ? call_on_reader(call, find_id_by_rid, serve_by_id)
                                : serve_by_id(call);
}
