/* resources.c: requests for one database, container, user or permission. */
#include "cosmos/call.h"

struct catalog_call {
    struct catalog_op change;
    struct call *call;
    resource_writer write;
};

enum resource_kind call_feed_kind(const struct call *call)
{
    struct slice feed = call->address.segments[(call->address.count - 1) / 2 * 2];
    if (slice_is(feed, "colls")) {
        return RESOURCE_CONTAINER;
    }
    if (slice_is(feed, "users")) {
        return RESOURCE_USER;
    }
    return slice_is(feed, "permissions") ? RESOURCE_PERMISSION : RESOURCE_DATABASE;
}

enum rc call_write_resource(struct call *call, struct buffer *out, const struct resource *resource)
{
    if (resource->kind == RESOURCE_PERMISSION) {
        return call_write_permission(call, out, resource);
    }
    resource_write_json(out, resource);
    return RC_OK;
}

static enum rc reply_with_result(struct call *call)
{
    const struct catalog_call *state = call->state;
    const struct catalog_op *change = &state->change;
    if (change->op.err.code != RC_OK) {
        call->err = change->op.err;
        return call->err.code;
    }
    if (change->action == CATALOG_DELETE) {
        call_reply_status(call, HTTP_STATUS_NO_CONTENT);
        return call_reply_end(call);
    }
    TRY(state->write(call, &call->exchange->body, change->definition));
    call_reply_status(call,
                      change->action == CATALOG_CREATE ? HTTP_STATUS_CREATED : HTTP_STATUS_OK);
    call_reply_etag(call, change->definition->version, 0);
    return call_reply_end(call);
}

static void on_changed(struct shard_op *op)
{
    struct catalog_call *state = CONTAINER_OF(op, struct catalog_call, change.op);
    struct resource *definition = state->change.definition;
    call_run(state->call, reply_with_result);
    resource_release(definition);
}

enum rc call_change_catalog(struct call *call, const struct catalog_op *change,
                            resource_writer write)
{
    struct catalog_call *state = ARENA_NEW(&call->exchange->arena, struct catalog_call);
    *state = (struct catalog_call){*change, call, write};
    call->state = state;
    state->change.precondition = call_precondition(call);
    state->change.op.reply_to = connection_executor(call->exchange->connection);
    state->change.op.done = on_changed;
    documents_change_catalog(call->service->documents, &state->change);
    return RC_OK;
}

static enum rc read_definition(struct call *call, struct catalog_op *change)
{
    enum resource_kind kind = call_feed_kind(call);
    TRY(call_given_throughput(call, &change->throughput));
    if (change->throughput.units_per_second > 0 &&
        (change->action != CATALOG_CREATE || kind > RESOURCE_CONTAINER)) {
        return err_set(&call->err, RC_INVALID,
                       "throughput is given when a database or container is created, and changed "
                       "through its offer");
    }
    TRY(resource_parse(kind, call->exchange->request->body, &change->definition, &call->err));
    if (kind == RESOURCE_PERMISSION && call_check_permission(call, change->definition) != RC_OK) {
        resource_release(change->definition);
        return call->err.code;
    }
    return RC_OK;
}

enum rc resource_create(struct call *call)
{
    struct catalog_op change = {.number = call->target ? call->target->number : ACCOUNT_NUMBER};
    bool upserts = call_flag(call, "x-ms-documentdb-is-upsert");
    if (upserts && call_feed_kind(call) < RESOURCE_USER) {
        return err_set(&call->err, RC_INVALID, "databases and containers cannot be upserted");
    }
    change.action = upserts ? CATALOG_UPSERT : CATALOG_CREATE;
    TRY(read_definition(call, &change));
    return call_change_catalog(call, &change, call_write_resource);
}

enum rc resource_replace(struct call *call)
{
    struct catalog_op change = {.action = CATALOG_REPLACE, .number = call->target->number};
    TRY(read_definition(call, &change));
    return call_change_catalog(call, &change, call_write_resource);
}

enum rc resource_delete(struct call *call)
{
    struct catalog_op change = {.action = CATALOG_DELETE, .number = call->target->number};
    return call_change_catalog(call, &change, NULL);
}

static enum rc find_index_progress(struct call *call)
{
    return documents_index_progress(call->target, call->state, &call->err);
}

static enum rc reply_with_target(struct call *call)
{
    struct slice known = call_precondition(call).if_none_match;
    bool unchanged = known.len > 0 && etag_matches(known, call->target->version, 0);
    TRY(call_write_resource(call, &call->exchange->body, call->target));
    call_reply_status(call, unchanged ? HTTP_STATUS_NOT_MODIFIED : HTTP_STATUS_OK);
    call_reply_etag(call, call->target->version, 0);
    if (outbox_is_enabled(&call->target->outbox)) {
        http_reply_header(call->exchange, OUTBOX_HEADER, SLICE("enabled"));
    }
    const unsigned *index_progress = call->state;
    if (index_progress) {
        http_reply_number_header(call->exchange,
                                 "x-ms-documentdb-collection-index-transformation-progress",
                                 *index_progress);
    }
    return call_reply_end(call);
}

enum rc resource_read(struct call *call)
{
    if (call->target->ranges && call_flag(call, "x-ms-documentdb-populatequotainfo")) {
        call->state = ARENA_NEW(&call->exchange->arena, unsigned);
        return call_on_searcher(call, find_index_progress, reply_with_target);
    }
    return reply_with_target(call);
}
