/* resources.c: requests for databases, containers and key ranges. */
#include "base/encoding.h"
#include "cosmos/call.h"

#include <ctype.h>

static const size_t MAX_PAGE_BYTES = 4 * MIB;

struct catalog_call {
    struct catalog_op change;
    struct call *call;
};

/* The last resource that the path names; NULL for the account. */
static struct resource *target_of(const struct call *call)
{
    return call->container ? call->container : call->database;
}

static enum rc reply_with(struct call *call, unsigned status, const struct resource *resource)
{
    resource_write_json(&call->exchange->body, resource);
    call_reply_status(call, status);
    call_reply_etag(call, resource->version, 0);
    return call_reply_end(call);
}

static void on_changed(struct shard_op *op)
{
    struct catalog_call *state = CONTAINER_OF(op, struct catalog_call, change.op);
    struct call *call = state->call;
    struct resource *definition = state->change.definition;
    if (op->err.code != RC_OK) {
        call->err = op->err;
        call_reply_failure(call);
    } else if (definition) {
        bool created = state->change.action == CATALOG_CREATE;
        reply_with(call, created ? HTTP_STATUS_CREATED : HTTP_STATUS_OK, definition);
    } else {
        call_reply_status(call, HTTP_STATUS_NO_CONTENT);
        call_reply_end(call);
    }
    resource_release(definition);
}

static enum rc change_catalog(struct call *call, enum catalog_action action)
{
    struct catalog_call *state = ARENA_NEW(&call->exchange->arena, struct catalog_call);
    struct catalog_op *change = &state->change;
    state->call = call;
    change->action = action;
    change->precondition = call_precondition(call);
    change->number = target_of(call) ? target_of(call)->number : ACCOUNT_NUMBER;
    if (action != CATALOG_DELETE) {
        uint32_t parent = call->database ? call->database->number : ACCOUNT_NUMBER;
        TRY(resource_parse(parent, call->exchange->request->body, &change->definition, &call->err));
    }
    change->op.reply_to = connection_executor(call->exchange->connection);
    change->op.done = on_changed;
    documents_change_catalog(call->service->documents, change);
    return RC_OK;
}

enum rc resource_create(struct call *call)
{
    return change_catalog(call, CATALOG_CREATE);
}

enum rc resource_replace(struct call *call)
{
    return change_catalog(call, CATALOG_REPLACE);
}

enum rc resource_delete(struct call *call)
{
    return change_catalog(call, CATALOG_DELETE);
}

static bool client_has(const struct call *call, const struct resource *resource)
{
    struct slice known = call_precondition(call).if_none_match;
    return known.len > 0 && etag_matches(known, resource->version, 0);
}

enum rc resource_read(struct call *call)
{
    const struct resource *resource = target_of(call);
    return reply_with(call, client_has(call, resource) ? HTTP_STATUS_NOT_MODIFIED : HTTP_STATUS_OK,
                      resource);
}

/* A continuation is the number of the last resource that was listed. */
enum rc resources_list(struct call *call)
{
    size_t page_size = 0;
    TRY(call_page_size(call, &page_size));
    struct slice token = call_header(call, "x-ms-continuation");
    uint64_t after = 0;
    if (token.len > 0 && !slice_to_u64(token, &after)) {
        return err_set(&call->err, RC_INVALID, "the continuation token is malformed");
    }
    const struct resource *parent = call->database;
    struct resource_list list =
        documents_list(call->service->documents, parent ? parent->number : ACCOUNT_NUMBER);
    struct buffer *body = &call->exchange->body;
    struct buffer continuation = {0};
    size_t count = 0;
    call_open_feed(call, parent, parent ? "DocumentCollections" : "Databases");
    for (size_t i = 0; i < list.count && continuation.len == 0; i++) {
        if (list.members[i]->number <= after) {
            continue;
        }
        json_write_separator(body);
        resource_write_json(body, list.members[i]);
        if ((++count == page_size || body->len >= MAX_PAGE_BYTES) && i + 1 < list.count) {
            buffer_decimal(&continuation, list.members[i]->number);
        }
    }
    call_reply_feed(call, count, buffer_slice(&continuation));
    buffer_free(&continuation);
    resource_list_free(&list);
    return call_reply_end(call);
}

static void write_boundary(struct buffer *out, const char *name, struct slice effective_key)
{
    json_write_name(out, name);
    buffer_byte(out, '"');
    size_t start = out->len;
    hex_encode(out, effective_key);
    for (size_t i = start; i < out->len; i++) {
        out->data[i] = (char)toupper(out->data[i]);
    }
    buffer_byte(out, '"');
}

static void write_range(struct buffer *out, const struct resource *container, uint32_t ordinal)
{
    const struct range_set *set = container->ranges;
    struct rid rid = resource_rid(container);
    rid.child = rid_child_of_range(ordinal);
    json_write_separator(out);
    buffer_printf(out, "{\"id\":\"%u\",\"_rid\":\"", ordinal);
    rid_write(out, rid, RID_CHILD);
    buffer_byte(out, '"');
    write_boundary(out, "minInclusive", partition_slice(&set->ranges[ordinal].first));
    write_boundary(out, "maxExclusive",
                   ordinal + 1 < set->count ? partition_slice(&set->ranges[ordinal + 1].first)
                                            : SLICE("\xFF"));
    buffer_printf(out, ",\"ridPrefix\":%u,\"throughputFraction\":%g", ordinal,
                  1.0 / (double)set->count);
    buffer_text(out, ",\"status\":\"online\",\"parents\":[]}");
}

/* .NET reads this as a change feed, and asks again until it is told that nothing is new. */
enum rc ranges_list(struct call *call)
{
    const struct resource *container = call->container;
    if (client_has(call, container)) {
        return reply_with(call, HTTP_STATUS_NOT_MODIFIED, container);
    }
    call_open_feed(call, container, "PartitionKeyRanges");
    for (uint32_t i = 0; i < container->ranges->count; i++) {
        write_range(&call->exchange->body, container, i);
    }
    call_reply_feed(call, container->ranges->count, SLICE_NONE);
    call_reply_etag(call, container->version, 0);
    return call_reply_end(call);
}
