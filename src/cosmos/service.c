/* service.c: takes a request through the checks that all share, to its handler. */
#include "base/machine.h"
#include "cosmos/call.h"
#include "documents/item.h"
#include "query/leftovers.h"

/* Room for an item at its limit, sent back with its system properties. */
static const size_t MAX_REQUEST_SIZE = ITEM_MAX_SIZE + KIB;
static const size_t MAX_LEFTOVER_BYTES = 128 * MIB;

#define ON(verb) (1U << (verb))
#define ON_ITEM (ON(VERB_READ) | ON(VERB_REPLACE) | ON(VERB_PATCH) | ON(VERB_DELETE))
#define ON_LISTING (ON(VERB_READ) | ON(VERB_QUERY))

/* A metered route is about items. It is charged to its container's or database's throughput, waits
 * for its session, and suffers the faults of a drill. */
static const struct route {
    const char *pattern;
    unsigned verbs;
    call_step handle;
    bool metered;
} routes[] = {
    {"dbs/*/colls/*/docs/*", ON_ITEM, item_serve, true},
    {"dbs/*/colls/*/docs", ON(VERB_CREATE), item_serve, true},
    {"dbs/*/colls/*/docs", ON_LISTING, items_query, true},
    {"dbs/*/colls/*/docs", ON(VERB_PLAN), items_plan},
    {"dbs/*/colls/*/docs", ON(VERB_BATCH), items_batch, true},
    {"dbs/*/colls/*/docs", ON(VERB_CHANGES), items_changes, true},
    {"dbs/*/colls/*/conflicts", ON_LISTING, conflicts_query},
    {"dbs/*/colls/*/conflicts/*", ON(VERB_READ) | ON(VERB_DELETE), conflict_serve},
    {"dbs/*/colls/*/pkranges", ON(VERB_READ) | ON(VERB_CHANGES), ranges_list},
    {"offers", ON_LISTING, resources_query},
    {"offers/*", ON(VERB_READ), offer_read},
    {"offers/*", ON(VERB_REPLACE), offer_replace},
    {"", ON(VERB_READ), account_read},
};

/* Each kind of resource has the same routes, under its own feed. */
static const struct {
    const char *feed;
    const char *member;
} catalog_paths[RESOURCE_KINDS] = {
    [RESOURCE_DATABASE] = {"dbs", "dbs/*"},
    [RESOURCE_CONTAINER] = {"dbs/*/colls", "dbs/*/colls/*"},
    [RESOURCE_USER] = {"dbs/*/users", "dbs/*/users/*"},
    [RESOURCE_PERMISSION] = {"dbs/*/users/*/permissions", "dbs/*/users/*/permissions/*"},
};

static const call_step feed_handlers[VERB_OTHER + 1] = {
    [VERB_READ] = resources_query,
    [VERB_QUERY] = resources_query,
    [VERB_CREATE] = resource_create,
};

static const call_step member_handlers[VERB_OTHER + 1] = {
    [VERB_READ] = resource_read,
    [VERB_REPLACE] = resource_replace,
    [VERB_DELETE] = resource_delete,
};

struct refusal {
    const char *where;
    const char *feature;
};

static const struct refusal refused_paths[] = {
    {"dbs/*/colls/*/sprocs/...", "stored procedures"},
    {"dbs/*/colls/*/triggers/...", "triggers"},
    {"dbs/*/colls/*/udfs/...", "user-defined functions"},
    {"dbs/*/colls/*/docs/*/attachments/...", "attachments"},
    {"dbs/*/colls/*/operations/...", "deleting all items of a partition key"},
    {"dbs/*/clientencryptionkeys/...", "client encryption keys"},
    {"addresses/...", "direct mode; set the client's connection mode to gateway"},
};

static const struct refusal refused_headers[] = {
    {"x-ms-documentdb-pre-trigger-include", "triggers"},
    {"x-ms-documentdb-post-trigger-include", "triggers"},
    {"x-ms-indexing-directive", "indexing directives"},
    {"x-ms-cosmos-migrate-offer-to-autopilot", "switching between manual and autoscale throughput"},
    {"x-ms-cosmos-migrate-offer-to-manual-throughput",
     "switching between manual and autoscale throughput"},
    {"x-ms-offer-type", "offer types"},
};

static enum verb verb_of_post(const struct http_message *request)
{
    struct slice content_type = http_header(request, "content-type");
    if (request_flag(request, "x-ms-cosmos-is-batch-request")) {
        return VERB_BATCH;
    }
    if (request_flag(request, "x-ms-cosmos-is-query-plan-request")) {
        return VERB_PLAN;
    }
    bool is_query = request_flag(request, "x-ms-documentdb-isquery") ||
                    slice_strip_prefix(&content_type, "application/query+json");
    return is_query ? VERB_QUERY : VERB_CREATE;
}

static enum verb verb_of(const struct http_message *request)
{
    switch (request->method) {
    case HTTP_GET:
        return http_header(request, "a-im").ptr ? VERB_CHANGES : VERB_READ;
    case HTTP_POST:
        return verb_of_post(request);
    case HTTP_PUT:
        return VERB_REPLACE;
    case HTTP_PATCH:
        return VERB_PATCH;
    case HTTP_DELETE:
        return VERB_DELETE;
    default:
        return VERB_OTHER;
    }
}

bool cosmos_request_writes(const struct http_message *request)
{
    enum verb verb = verb_of(request);
    return verb >= VERB_CREATE && verb != VERB_OTHER;
}

static enum rc refuse_unknown_route(struct call *call)
{
    const struct http_message *request = call->exchange->request;
    for (size_t i = 0; i < COUNT_OF(refused_paths); i++) {
        if (address_matches(&call->address, refused_paths[i].where)) {
            return err_unsupported(&call->err, "%s", refused_paths[i].feature);
        }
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

static enum rc find_resource(struct call *call, enum resource_kind kind, struct slice name)
{
    struct resource *found = call_find_child(call, call->target, kind, name, call->address.by_rid);
    if (!found) {
        return err_set(&call->err, RC_NOT_FOUND, "the %s '%.*s' does not exist",
                       resource_kind_name(kind), SLICE_ARG(name));
    }
    call->named[kind] = found;
    call->target = found;
    return RC_OK;
}

static enum rc look_up_path(struct call *call)
{
    const struct slice *segments = call->address.segments;
    size_t count = call->address.count;
    if (count <= SEGMENT_DATABASE || !slice_is(segments[0], "dbs")) {
        return RC_OK;
    }
    TRY(find_resource(call, RESOURCE_DATABASE, segments[SEGMENT_DATABASE]));
    if (count <= SEGMENT_CONTAINER) {
        return RC_OK;
    }
    bool is_user = slice_is(segments[SEGMENT_CONTAINER - 1], "users");
    TRY(find_resource(call, is_user ? RESOURCE_USER : RESOURCE_CONTAINER,
                      segments[SEGMENT_CONTAINER]));
    return is_user && count > SEGMENT_CHILD
               ? find_resource(call, RESOURCE_PERMISSION, segments[SEGMENT_CHILD])
               : RC_OK;
}

/* Its handler is NULL if there is none. */
static struct route find_route(const struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if ((routes[i].verbs & ON(call->verb)) &&
            address_matches(&call->address, routes[i].pattern)) {
            return routes[i];
        }
    }
    for (enum resource_kind kind = 0; kind < RESOURCE_KINDS; kind++) {
        if (address_matches(&call->address, catalog_paths[kind].feed)) {
            return (struct route){.handle = feed_handlers[call->verb]};
        }
        /* A database has nothing that could be replaced. */
        if (address_matches(&call->address, catalog_paths[kind].member) &&
            (kind != RESOURCE_DATABASE || call->verb != VERB_REPLACE)) {
            return (struct route){.handle = member_handlers[call->verb]};
        }
    }
    return (struct route){0};
}

/* NULL if neither has provisioned throughput. */
static struct resource *payer_of(const struct call *call)
{
    struct resource *container = call->named[RESOURCE_CONTAINER];
    struct resource *payer =
        container->throughput.units_per_second > 0 ? container : call->named[RESOURCE_DATABASE];
    return payer->throughput.units_per_second > 0 ? payer : NULL;
}

static enum rc look_up(struct call *call)
{
    TRY(call_check_access(call, look_up_path(call)));
    call->charge = MINIMUM_CHARGE;
    return RC_OK;
}

/* A request may have waited for seconds. If the region has failed or begun to leave
 * meanwhile, the client must hear that it is to move on. */
static enum rc handle_if_still_serving(struct call *call)
{
    TRY(call_check_region_serves(call));
    return call->handle(call);
}

static enum rc await_items(struct call *call)
{
    return call_await_items(call, handle_if_still_serving);
}

static enum rc serve_metered(struct call *call)
{
    TRY(look_up(call));
    call->payer = payer_of(call);
    uint64_t wait_ms = call->payer ? budget_wait_ms(&call->payer->budget, clock_steady_ms()) : 0;
    if (wait_ms > 0) {
        err_set(&call->err, RC_QUOTA,
                "Request rate is large: '%s' has used its provisioned throughput",
                call->payer->settings.name.ptr);
        return call_reply_throttled(call, wait_ms);
    }
    return call_suffer_drill(call, await_items);
}

static enum metered_operation operation_of(enum verb verb, call_step handle)
{
    if (verb >= VERB_CREATE) {
        return METERED_WRITE;
    }
    return handle == item_serve ? METERED_READ : METERED_QUERY;
}

static enum rc dispatch(struct call *call)
{
    TRY(address_parse(call->exchange->request->path, &call->exchange->arena, &call->address,
                      &call->err));
    TRY(documents_check_catalog(call->service->documents, &call->err));
    TRY(keyring_check_current(call->service->keys, &call->err));
    if (!call->is_operator) {
        TRY(call_authenticate(call));
    }
    call->verb = verb_of(call->exchange->request);
    struct route route = find_route(call);
    if (!route.handle) {
        return refuse_unknown_route(call);
    }
    TRY(refuse_unknown_options(call));
    /* A client that starts here must still learn of the other regions. */
    if (route.handle != account_read) {
        TRY(call_check_region_serves(call));
    }
    call->handle = route.handle;
    if (route.metered) {
        call->operation = operation_of(call->verb, route.handle);
        TRY(call_choose_consistency(call));
        return call_await_container(call, serve_metered);
    }
    TRY(look_up(call));
    return route.handle(call);
}

static bool asks_for_certificate(const struct call *call)
{
    const struct http_message *request = call->exchange->request;
    return call->service->emulator_certificate.ptr && request->method == HTTP_GET &&
           slice_is(request->path, "/_explorer/emulator.pem");
}

static struct call *begin_call(struct http_exchange *exchange, const struct cosmos_service *service)
{
    struct call *call = ARENA_NEW(&exchange->arena, struct call);
    call->exchange = exchange;
    call->service = service;
    call->started_ns = clock_steady_ns();
    call->operation = METERED_OTHER;
    return call;
}

static void handle_for_operator(struct http_exchange *exchange)
{
    struct call *call =
        begin_call(exchange, CONTAINER_OF(exchange->service, struct cosmos_service, trusting));
    call->is_operator = true;
    call_run(call, dispatch);
}

static void handle(struct http_exchange *exchange)
{
    struct call *call =
        begin_call(exchange, CONTAINER_OF(exchange->service, struct cosmos_service, http));
    if (asks_for_certificate(call)) {
        buffer_append(&exchange->body, call->service->emulator_certificate);
        http_reply_status(exchange, HTTP_STATUS_OK);
        http_reply_end(exchange, "application/x-pem-file");
        return;
    }
    call_run(call, dispatch);
}

static void refuse(struct http_exchange *exchange, unsigned status, const struct err *cause)
{
    cosmos_write_error(&exchange->body, status, cause);
    http_reply_status(exchange, status);
    http_reply_number_header(exchange, "x-ms-request-charge", 0);
    http_reply_end(exchange, "application/json");
}

void cosmos_service_init(struct cosmos_service *service, struct documents *documents,
                         struct keyring *keys, struct meters *meters)
{
    *service = (struct cosmos_service){
        .http = {.max_body_size = MAX_REQUEST_SIZE, .handle = handle, .refuse = refuse},
        .trusting = {.max_body_size = MAX_REQUEST_SIZE,
                     .handle = handle_for_operator,
                     .refuse = refuse},
        .documents = documents,
        .keys = keys,
        .meters = meters,
        .leftovers = leftovers_new(machine_budget(MAX_LEFTOVER_BYTES)),
        .pauses = pool_new("pauses", 1),
    };
}

void cosmos_service_destroy(struct cosmos_service *service)
{
    pool_free(service->pauses);
    leftovers_free(service->leftovers);
}
