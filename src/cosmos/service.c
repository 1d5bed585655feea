/* service.c: takes a request through the checks that all share, to its handler. */
#include "cosmos/authorization.h"
#include "cosmos/call.h"
#include "documents/item.h"

/* Room for an item at its limit, sent back with its system properties. */
static const size_t MAX_REQUEST_SIZE = ITEM_MAX_SIZE + KIB;

static enum rc post_to_feed(struct call *call);

static const struct route {
    const char *pattern;
    enum llhttp_method method;
    call_step handle;
} routes[] = {
    {"dbs/*/colls/*/docs/*", HTTP_GET, item_serve},
    {"dbs/*/colls/*/docs", HTTP_POST, post_to_feed},
    {"dbs/*/colls/*/docs/*", HTTP_PUT, item_serve},
    {"dbs/*/colls/*/docs/*", HTTP_DELETE, item_serve},
    {"dbs/*/colls/*/docs", HTTP_GET, items_list},
    {"dbs/*/colls/*/pkranges", HTTP_GET, ranges_list},
    {"dbs/*/colls/*", HTTP_GET, resource_read},
    {"dbs/*/colls/*", HTTP_PUT, resource_replace},
    {"dbs/*/colls/*", HTTP_DELETE, resource_delete},
    {"dbs/*/colls", HTTP_GET, resources_list},
    {"dbs/*/colls", HTTP_POST, post_to_feed},
    {"dbs/*", HTTP_GET, resource_read},
    {"dbs/*", HTTP_DELETE, resource_delete},
    {"dbs", HTTP_GET, resources_list},
    {"dbs", HTTP_POST, post_to_feed},
    {"", HTTP_GET, account_read},
};

struct refusal {
    const char *where;
    const char *feature;
};

static const struct refusal refused_paths[] = {
    {"dbs/*/colls/*/sprocs/...", "stored procedures"},
    {"dbs/*/colls/*/triggers/...", "triggers"},
    {"dbs/*/colls/*/udfs/...", "user-defined functions"},
    {"dbs/*/colls/*/conflicts/...", "the conflict feed"},
    {"dbs/*/colls/*/docs/*/attachments/...", "attachments"},
    {"dbs/*/colls/*/operations/...", "deleting all items of a partition key"},
    {"dbs/*/users/...", "users and permissions"},
    {"dbs/*/clientencryptionkeys/...", "client encryption keys"},
    {"offers/...", "provisioned throughput"},
    {"addresses/...", "direct mode; set the client's connection mode to gateway"},
};

static const struct refusal refused_headers[] = {
    {"x-ms-documentdb-pre-trigger-include", "triggers"},
    {"x-ms-documentdb-post-trigger-include", "triggers"},
    {"x-ms-indexing-directive", "indexing directives"},
    {"x-ms-cosmos-is-batch-request", "batches and bulk requests"},
    {"x-ms-offer-throughput", "provisioned throughput"},
    {"x-ms-cosmos-offer-autopilot-settings", "provisioned throughput"},
    {"x-ms-offer-type", "offer types"},
};

static enum rc post_to_feed(struct call *call)
{
    struct slice content_type = call_header(call, "content-type");
    bool is_query = call_flag(call, "x-ms-documentdb-isquery") ||
                    slice_strip_prefix(&content_type, "application/query+json");
    if (call->container) {
        return is_query ? items_query(call) : item_create(call);
    }
    return is_query ? err_unsupported(&call->err, "queries over databases or containers")
                    : resource_create(call);
}

static enum rc refuse_unknown_route(struct call *call)
{
    const struct http_message *request = call->exchange->request;
    for (size_t i = 0; i < COUNT_OF(refused_paths); i++) {
        if (address_matches(&call->address, refused_paths[i].where)) {
            return err_unsupported(&call->err, "%s", refused_paths[i].feature);
        }
    }
    if (request->method == HTTP_PATCH) {
        return err_unsupported(&call->err, "patch");
    }
    return err_set(&call->err, RC_INVALID, "%s %.*s is not an operation of Cosmos DB",
                   llhttp_method_name(request->method), SLICE_ARG(request->path));
}

static enum rc refuse_unknown_options(struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(refused_headers); i++) {
        if (call_header(call, refused_headers[i].where).len > 0) {
            return err_unsupported(&call->err, "%s", refused_headers[i].feature);
        }
    }
    return RC_OK;
}

static enum rc find_resource(struct call *call, uint32_t parent, struct resource **out)
{
    struct documents *documents = call->service->documents;
    bool is_database = parent == ACCOUNT_NUMBER;
    struct slice name = call->address.segments[is_database ? SEGMENT_DATABASE : SEGMENT_CONTAINER];
    struct rid rid;
    if (!call->address.by_rid) {
        *out = documents_find_named(documents, parent, name);
    } else if (rid_parse(name, is_database ? RID_DATABASE : RID_CONTAINER, &rid)) {
        *out = documents_find(documents, is_database ? rid.database : rid.container);
    }
    if (!*out || (*out)->parent != parent) {
        return err_set(&call->err, RC_NOT_FOUND, "the %s '%.*s' does not exist",
                       is_database ? "database" : "container", SLICE_ARG(name));
    }
    return RC_OK;
}

static const struct route *find_route(const struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (routes[i].method == call->exchange->request->method &&
            address_matches(&call->address, routes[i].pattern)) {
            return &routes[i];
        }
    }
    return NULL;
}

static enum rc dispatch(struct call *call)
{
    const struct http_message *request = call->exchange->request;
    TRY(address_parse(request->path, &call->exchange->arena, &call->address, &call->err));
    TRY(cosmos_authorize(call->service->key, request, &call->address, clock_wall_ms(), &call->err));
    const struct route *route = find_route(call);
    if (!route) {
        return refuse_unknown_route(call);
    }
    TRY(refuse_unknown_options(call));
    if (call->address.count > SEGMENT_DATABASE) {
        TRY(find_resource(call, ACCOUNT_NUMBER, &call->database));
    }
    if (call->address.count > SEGMENT_CONTAINER) {
        TRY(find_resource(call, call->database->number, &call->container));
    }
    return route->handle(call);
}

static void handle(struct http_exchange *exchange)
{
    struct call *call = ARENA_NEW(&exchange->arena, struct call);
    call->exchange = exchange;
    call->service = CONTAINER_OF(exchange->service, struct cosmos_service, http);
    call_run(call, dispatch);
}

static void refuse(struct http_exchange *exchange, unsigned status, const struct err *cause)
{
    cosmos_write_error(&exchange->body, status, cause);
    http_reply_status(exchange, status);
    http_reply_end(exchange, "application/json");
}

void cosmos_service_init(struct cosmos_service *service, struct documents *documents,
                         const struct signing_key *key, const char *region_name)
{
    *service = (struct cosmos_service){
        .http = {.max_body_size = MAX_REQUEST_SIZE, .handle = handle, .refuse = refuse},
        .documents = documents,
        .key = key,
        .region_name = region_name,
    };
}
