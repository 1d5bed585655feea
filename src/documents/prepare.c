/* prepare.c: the part of an item operation that runs before it goes to its shard. */
#include "documents/outbox/inbox.h"
#include "documents/write.h"

static enum rc prepare_item(const struct resource *container, const struct item_request *request,
                            struct arena *arena, struct item_operation *out)
{
    struct item_draft *draft = &out->draft;
    out->source = request->body;
    if (json_depth(request->body) > JSON_MAX_DEPTH) {
        return err_set(&out->err, RC_INVALID, "the item is nested deeper than %d levels",
                       JSON_MAX_DEPTH);
    }
    TRY(item_draft_make(container, request->body, arena, draft, &out->err));
    if (request->partition &&
        !slice_equal(partition_slice(&draft->partition), partition_slice(request->partition))) {
        return err_set(&out->err, RC_INVALID,
                       "the partition key in the item does not match the one in the request");
    }
    if (request->id.ptr && !slice_equal(request->id, draft->id)) {
        return request->action == ITEM_REPLACE
                   ? err_unsupported(&out->err, "changing an item's id by replacing it")
                   : err_set(&out->err, RC_INVALID,
                             "the id in the item does not match the request");
    }
    return item_locate(container, &draft->partition, draft->id, arena, &out->address, &out->err);
}

/* The body is {operations, condition}, or the operations alone. */
static const struct json *operations_of(const struct json *body)
{
    return body->type == JSON_ARRAY ? body : json_get(body, SLICE("operations"));
}

/* The last of a patch's operations on /$inbox, however malformed the rest. NULL if there is none.
 */
static const struct json *find_inbox_operation(const struct json *body)
{
    const struct json *operations = operations_of(body);
    for (uint32_t left = operations->type == JSON_ARRAY ? operations->count : 0; left > 0; left--) {
        if (slice_is(json_get_string(&operations->items[left - 1], "path"), "/$inbox")) {
            return &operations->items[left - 1];
        }
    }
    return NULL;
}

/* Absent if it gives none. */
static struct slice inbox_of(const struct item_request *request)
{
    if (request->action <= ITEM_REPLACE) {
        return json_get_string(request->body, "$inbox");
    }
    const struct json *operation =
        request->action == ITEM_PATCH ? find_inbox_operation(request->body) : NULL;
    return operation ? json_get_string(operation, "value") : SLICE_NONE;
}

/* It asks no more of the request than a partition key. Whether the marker counts is for the writer
 * to say, which may know of newer settings. */
static void find_marker(const struct resource *container, const struct item_request *request,
                        struct arena *arena, struct item_operation *out)
{
    const struct partition_scheme *scheme = &container->settings.partitioning;
    const struct partition *partition = request->partition;
    struct slice inbox = inbox_of(request);
    if (!inbox.ptr) {
        return;
    }
    struct partition own;
    struct err ignored;
    if (!partition && request->action <= ITEM_REPLACE &&
        partition_of_item(scheme, request->body, &own, &ignored) == RC_OK) {
        partition = &own;
    }
    if (partition && partition->levels == scheme->path_count) {
        out->marker = inbox_marker(partition, inbox, arena);
        out->address.range = range_set_find(container->ranges, partition_slice(partition));
    }
}

/* A repeat has to be known without the item. */
static enum rc check_gives_inbox(const struct resource *container, const struct json *body,
                                 struct err *err)
{
    const struct json *operation = find_inbox_operation(body);
    if (outbox_is_enabled(&container->outbox) && operation &&
        slice_is(json_get_string(operation, "op"), "move")) {
        return err_set(err, RC_INVALID, "a patch may set /$inbox, but not move a value there");
    }
    return RC_OK;
}

static enum rc prepare_patch(const struct resource *container, const struct json *body,
                             struct arena *arena, struct item_operation *out)
{
    static const char *const known[] = {"operations", "condition", NULL};
    out->source = body;
    struct slice unknown = json_find_other_member(body, known);
    if (unknown.ptr) {
        return err_set(&out->err, RC_INVALID,
                       "a patch has operations and a condition, and no '%.*s'", SLICE_ARG(unknown));
    }
    const struct json *condition = json_get(body, SLICE("condition"));
    TRY(patch_parse(operations_of(body), arena, &out->patch, &out->err));
    TRY(check_gives_inbox(container, body, &out->err));
    if (json_is_set(condition) && condition->type != JSON_STRING) {
        return err_set(&out->err, RC_INVALID, "a patch's condition must be a string");
    }
    if (condition->text.len > 0) {
        return query_compile_filter(condition->text, arena, &out->condition, &out->err);
    }
    return RC_OK;
}

static enum rc prepare(const struct resource *container, const struct item_request *request,
                       struct arena *arena, struct item_operation *out)
{
    if (request->action <= ITEM_REPLACE) {
        return prepare_item(container, request, arena, out);
    }
    if (!request->partition) {
        return err_set(&out->err, RC_INVALID, "this operation needs a partition key");
    }
    TRY(item_locate(container, request->partition, request->id, arena, &out->address, &out->err));
    return request->action == ITEM_PATCH ? prepare_patch(container, request->body, arena, out)
                                         : RC_OK;
}

void item_operation_prepare(const struct resource *container, const struct item_request *request,
                            struct arena *arena, struct item_operation *out)
{
    *out =
        (struct item_operation){.action = request->action, .precondition = request->precondition};
    find_marker(container, request, arena, out);
    if (prepare(container, request, arena, out) != RC_OK) {
        out->state = OPERATION_FAILED;
    }
}

enum rc item_operation_restore(const struct resource *container, struct slice text,
                               struct arena *arena, struct item_operation *operation)
{
    if (operation->action == ITEM_READ || operation->action == ITEM_DELETE) {
        return RC_OK;
    }
    struct json *body = ARENA_NEW(arena, struct json);
    TRY(json_parse_wrapped(text, OPERATION_ENVELOPE_LEVELS, arena, body, &operation->err));
    if (operation->action == ITEM_PATCH) {
        return prepare_patch(container, body, arena, operation);
    }
    operation->source = body;
    return item_draft_make(container, body, arena, &operation->draft, &operation->err);
}
