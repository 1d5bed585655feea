/* items.c: requests for one item. */
#include "cosmos/operation.h"
#include "documents/read.h"
#include "documents/search/search.h"

struct item_call {
    struct call *call;
    struct given_key key;
    struct json body;
    struct item_request request;
    struct item_operation operation;
    struct item_operation *operations[1];
    struct item_write write;
};

enum rc call_needs_outbox(struct call *call, bool *out)
{
    struct slice wish = call_header(call, OUTBOX_HEADER);
    *out = wish.ptr && call->verb != VERB_READ;
    if (*out && !slice_is_nocase(wish, "required")) {
        return err_set(&call->err, RC_INVALID, OUTBOX_HEADER " must be 'required', or be left out");
    }
    return *out ? outbox_check_enabled(&call_container(call)->outbox, &call->err) : RC_OK;
}

unsigned operation_status(const struct item_operation *operation)
{
    if (operation->state != OPERATION_DONE) {
        return operation->state == OPERATION_FAILED ? http_status_of(operation->err.code)
                                                    : HTTP_STATUS_FAILED_DEPENDENCY;
    }
    if (operation->action == ITEM_DELETE) {
        return HTTP_STATUS_NO_CONTENT;
    }
    struct slice known = operation->precondition.if_none_match;
    if (operation->action == ITEM_READ && known.len > 0 &&
        etag_matches(known, operation->version.name, operation->address.range->id.range)) {
        return HTTP_STATUS_NOT_MODIFIED;
    }
    return operation->created ? HTTP_STATUS_CREATED : HTTP_STATUS_OK;
}

bool operation_returns_item(const struct item_operation *operation, bool minimal)
{
    unsigned status = operation_status(operation);
    return (status == HTTP_STATUS_OK || status == HTTP_STATUS_CREATED) &&
           (operation->action == ITEM_READ || !minimal);
}

static enum rc reply_with_outcome(struct call *call)
{
    const struct item_operation *operation = &((struct item_call *)call->state)->operation;
    const struct range *range = operation->address.range;
    if (operation->state != OPERATION_DONE) {
        enum rc code = operation->err.code;
        bool tells_of_item = code == RC_NOT_FOUND || code == RC_EXISTS || code == RC_PRECONDITION;
        call->failed_range = tells_of_item ? range : NULL;
        call->substatus = operation->is_repeat ? SUBSTATUS_REPEATED_INBOX : 0;
        call->err = operation->err;
        return code;
    }
    call->charge = operation->charge;
    call_reply_status(call, operation_status(operation));
    if (operation->action != ITEM_DELETE) {
        call_reply_etag(call, operation->version.name, range->id.range);
    }
    if (operation_returns_item(operation, call_wants_minimal(call))) {
        item_write_json(&call->exchange->body, call_container(call), range, &operation->version);
    }
    call_reply_session(call, range, 1, operation->version.position);
    return call_reply_end(call);
}

static void on_written(struct shard_op *op)
{
    struct item_call *item = CONTAINER_OF(op, struct item_call, write.op);
    struct arena results = item->write.arena; /* The answer ends the call, and `item` with it. */
    if (op->err.code != RC_OK) {
        item->operation.state = OPERATION_FAILED;
        item->operation.err = op->err;
    }
    call_run(item->call, reply_with_outcome);
    arena_free(&results);
}

static enum rc submit(struct call *call)
{
    struct item_call *item = call->state;
    item->operations[0] = &item->operation;
    item->write.container = call_container(call);
    item->write.range = item->operation.address.range;
    item->write.operations = item->operations;
    item->write.count = 1;
    item->write.op.reply_to = connection_executor(call->exchange->connection);
    item->write.op.done = on_written;
    item_write_submit(&item->write);
    return RC_OK;
}

static enum rc finish_reading(struct call *call)
{
    struct item_operation *operation = &((struct item_call *)call->state)->operation;
    if (operation->err.code == RC_UNAVAILABLE) {
        operation->err.code = RC_OK;
        operation->precondition.if_match = SLICE_NONE; /* It means nothing to a point read. */
        return submit(call);
    }
    operation->state = operation->err.code == RC_OK ? OPERATION_DONE : OPERATION_FAILED;
    operation->charge = charge_for_read(operation->version.body.len);
    return reply_with_outcome(call);
}

static enum rc read_from_store(struct call *call)
{
    struct item_operation *operation = &((struct item_call *)call->state)->operation;
    operation->err.code = item_read(call->service->documents, operation->address,
                                    &call->exchange->arena, &operation->version, &operation->err);
    return RC_OK;
}

static enum rc run(struct call *call)
{
    struct item_call *item = call->state;
    struct item_operation *operation = &item->operation;
    struct arena *arena = &call->exchange->arena;
    item_operation_prepare(call_container(call), &item->request, arena, operation);
    if (operation->state == OPERATION_FAILED && !operation->marker.ptr) {
        return reply_with_outcome(call);
    }
    if (operation->action != ITEM_READ) {
        return submit(call);
    }
    if (item_read_cached(call->service->documents, operation->address, arena, &operation->version,
                         &operation->err)) {
        return finish_reading(call);
    }
    return call_on_reader(call, read_from_store, finish_reading);
}

static enum rc find_id_by_rid(struct call *call)
{
    struct item_call *item = call->state;
    struct slice *id = &item->request.id;
    struct rid rid;
    if (!rid_parse(*id, RID_CHILD, &rid) || rid.container != call_container(call)->number) {
        return err_set(&call->err, RC_NOT_FOUND, "'%.*s' is not the resource id of an item here",
                       SLICE_ARG(*id));
    }
    return documents_find_id(call->service->documents, call_container(call), &item->key.partition,
                             rid.child, &call->exchange->arena, id, &call->err);
}

static enum item_action action_of(const struct call *call)
{
    switch (call->verb) {
    case VERB_READ:
        return ITEM_READ;
    case VERB_REPLACE:
        return ITEM_REPLACE;
    case VERB_PATCH:
        return ITEM_PATCH;
    case VERB_DELETE:
        return ITEM_DELETE;
    default:
        return call_flag(call, "x-ms-documentdb-is-upsert") ? ITEM_UPSERT : ITEM_CREATE;
    }
}

enum rc item_serve(struct call *call)
{
    struct item_call *item = ARENA_NEW(&call->exchange->arena, struct item_call);
    call->state = item;
    item->call = call;
    TRY(call_needs_outbox(call, &item->write.needs_outbox));
    TRY(call_header_key(call, &item->key));
    if (item->key.partition.levels == 0) {
        return err_set(&call->err, RC_INVALID,
                       "this operation needs a partition key in x-ms-documentdb-partitionkey");
    }
    bool names_item = call->address.count > SEGMENT_CHILD;
    item->request = (struct item_request){
        .action = action_of(call),
        .partition = &item->key.partition,
        .id = names_item ? call->address.segments[SEGMENT_CHILD] : SLICE_NONE,
        .body = &item->body,
        .precondition = call_precondition(call),
    };
    if (call->verb != VERB_READ && call->verb != VERB_DELETE) {
        TRY(json_parse_wrapped(call->exchange->request->body, OPERATION_ENVELOPE_LEVELS,
                               &call->exchange->arena, &item->body, &call->err));
    }
    return names_item && call->address.by_rid ? call_on_searcher(call, find_id_by_rid, run)
                                              : run(call);
}
