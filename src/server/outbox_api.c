#include "documents/outbox/records.h"
#include "documents/replica/numbered.h"
#include "outbox/relay.h"
#include "regions/regions.h"
#include "server/container_api.h"

static enum rc change_settings(const struct container_request *request,
                               struct outbox_settings outbox, struct err *err)
{
    struct catalog_op change = {
        .action = CATALOG_SET_OUTBOX, .number = request->container->number, .outbox = outbox};
    struct shard_wait wait;
    shard_wait_begin(&wait);
    shard_wait_add(&wait, &change.op);
    documents_change_catalog(request->documents, &change);
    shard_wait_end(&wait);
    resource_release(change.definition);
    *err = change.op.err;
    return err->code;
}

static enum rc enable(const struct container_request *request, struct err *err)
{
    struct http_exchange *exchange = request->api.exchange;
    struct outbox_settings outbox = {0};
    struct slice rest;
    TRY(api_parameter(exchange, "namespace", &outbox.space, err));
    TRY(api_parameter(exchange, "to", &rest, err));
    outbox.targets = SLICE("");
    for (size_t count = 1;; count++) {
        bool has_more = slice_has_any(rest, ",");
        struct slice target = slice_trim(slice_cut(&rest, ','), " ");
        if (target.len == 0 || count > MAX_OUTBOX_TARGETS) {
            return err_set(err, RC_INVALID,
                           "to must name 1 to %d queues, topics or hubs, with commas between them",
                           MAX_OUTBOX_TARGETS);
        }
        TRY(relay_check_target(request->namespaces, outbox.space, target, err));
        outbox.targets = key_join(&exchange->arena, outbox.targets, target);
        if (!has_more) {
            return change_settings(request, outbox, err);
        }
        outbox.targets = key_join(&exchange->arena, outbox.targets, SLICE(","));
    }
}

static enum rc disable(const struct container_request *request, struct err *err)
{
    return change_settings(request, (struct outbox_settings){0}, err);
}

struct tally {
    uint64_t waiting;
    uint64_t oldest_ms;
    uint64_t parked;
};

static bool count_waiting(void *context, struct slice name, const struct version *version,
                          const struct outbox_record *record)
{
    (void)name;
    (void)version;
    struct tally *tally = context;
    tally->waiting++;
    tally->oldest_ms = min_u64(tally->oldest_ms, record->written_ms);
    return true;
}

static enum rc count_parked(void *tally, const struct range *range, uint64_t number,
                            const struct version *version, bool *stops, struct err *err)
{
    (void)range;
    (void)number;
    (void)version;
    (void)err;
    ((struct tally *)tally)->parked++;
    *stops = false;
    return RC_OK;
}

static enum rc write_status(const struct container_request *request, struct err *err)
{
    const struct resource *container = request->container;
    uint64_t now_ms = clock_wall_ms();
    struct tally tally = {.oldest_ms = now_ms};
    for (size_t i = 0; i < container->ranges->count; i++) {
        struct outbox_scan scan = {.visit = count_waiting, .context = &tally};
        TRY(outbox_scan(&container->ranges->ranges[i], &scan, err));
    }
    TRY(numbered_list_all(container, (struct numbered_scan){KEY_PARKED, 0, count_parked, &tally},
                          err));
    struct buffer *out = request->out;
    buffer_printf(out, "{\"enabled\":%s,\"to\":[",
                  container->outbox.targets.len > 0 ? "true" : "false");
    for (struct slice targets = container->outbox.targets; targets.len > 0;) {
        json_write_separator(out);
        json_write_string(out, slice_cut(&targets, ','));
    }
    buffer_byte(out, ']');
    if (container->outbox.space.len > 0) {
        json_write_name(out, "namespace");
        json_write_string(out, container->outbox.space);
    }
    json_write_name(out, "waiting");
    buffer_decimal(out, tally.waiting);
    json_write_name(out, "oldestSeconds");
    buffer_decimal(out, (now_ms - tally.oldest_ms) / SECOND_MS);
    json_write_name(out, "parked");
    buffer_decimal(out, tally.parked);
    buffer_byte(out, '}');
    return RC_OK;
}

struct parked_page {
    const struct container_request *request;
    uint64_t after;
};

static enum rc write_parked(void *context, const struct range *range, uint64_t number,
                            const struct version *version, bool *stops, struct err *err)
{
    (void)range;
    const struct parked_page *page = context;
    struct buffer *out = page->request->out;
    struct outbox_record record;
    TRY(outbox_record_decode(version->body, &record, err));
    if (number != page->after) {
        json_write_separator(out);
        buffer_byte(out, '{');
        container_api_write_id(out, "record", number);
        json_write_name(out, "reason");
        json_write_string(out, record.reason);
        container_api_write_time(out, "written", record.written_ms);
        container_api_write_time(out, "parked", version->written_ms);
        json_write_name(out, "message");
        buffer_append(out, record.text);
        buffer_byte(out, '}');
    }
    *stops = container_api_page_is_full(page->request);
    return RC_OK;
}

static enum rc list_parked(const struct container_request *request, struct err *err)
{
    struct parked_page page = {request};
    TRY(container_api_read_id(request, "after", false, &page.after, err));
    return numbered_list_all(request->container,
                             (struct numbered_scan){KEY_PARKED, page.after, write_parked, &page},
                             err);
}

static enum rc settle_parked(const struct container_request *request, enum outbox_action action,
                             struct err *err)
{
    uint64_t number = 0;
    TRY(container_api_read_id(request, "record", true, &number, err));
    struct short_key key = numbered_name(KEY_PARKED, number);
    struct slice name = key_slice(&key);
    struct outbox_op op = {.container = request->container,
                           .range = numbered_range(request->container, number),
                           .action = action,
                           .names = &name,
                           .count = 1};
    if (op.range) {
        TRY(outbox_op_call(&op, err));
    }
    return op.found > 0 ? RC_OK : err_set(err, RC_NOT_FOUND, "no parked record has this id");
}

static enum rc retry(const struct container_request *request, struct err *err)
{
    return settle_parked(request, OUTBOX_RETRY, err);
}

static enum rc discard(const struct container_request *request, struct err *err)
{
    return settle_parked(request, OUTBOX_FORGET, err);
}

enum rc outbox_api_answer(const struct container_request *request, struct err *err)
{
    static const struct {
        llhttp_method_t method;
        const char *path;
        container_handler handle;
    } routes[] = {
        {HTTP_GET, "", write_status},   {HTTP_GET, "/parked", list_parked},
        {HTTP_POST, "/enable", enable}, {HTTP_POST, "/disable", disable},
        {HTTP_POST, "/retry", retry},   {HTTP_POST, "/discard", discard},
    };
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (!api_is(request->api, routes[i].method, routes[i].path)) {
            continue;
        }
        if (routes[i].method == HTTP_POST) {
            TRY(regions_check_staying(request->documents, err));
        }
        return routes[i].handle(request, err);
    }
    return api_refuse_route(request->api.exchange->request, err);
}
