#include "documents/outbox/records.h"
#include "documents/replica/numbered.h"
#include "outbox/relay.h"
#include "regions/regions.h"
#include "server/api/container.h"

static enum rc change_settings(const struct container_request *request,
                               struct outbox_settings outbox, struct err *err)
{
    struct catalog_op change = {
        .action = CATALOG_SET_OUTBOX, .number = request->container->number, .outbox = outbox};
    return documents_call_catalog(request->documents, &change, err);
}

static enum rc enable(const struct container_request *request, struct err *err)
{
    struct http_exchange *exchange = request->api.exchange;
    struct outbox_settings outbox = {.is_paused = request->container->outbox.is_paused};
    struct slice rest;
    TRY(api_parameter(exchange, "namespace", &outbox.space, err));
    TRY(api_parameter(exchange, "to", &rest, err));
    /* One name for the default namespace, so that an entity's records keep one order. */
    if (namespace_named(request->namespaces, outbox.space) ==
        namespace_named(request->namespaces, SLICE_NONE)) {
        outbox.space = SLICE_NONE;
    }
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
    struct outbox_settings outbox = {.is_paused = request->container->outbox.is_paused};
    return change_settings(request, outbox, err);
}

static enum rc set_paused(const struct container_request *request, bool is_paused, struct err *err)
{
    struct outbox_settings outbox = request->container->outbox;
    if (!outbox.was_enabled) {
        return err_set(err, RC_INVALID, "the container has never had its outbox enabled");
    }
    outbox.is_paused = is_paused;
    return change_settings(request, outbox, err);
}

static enum rc pause_relay(const struct container_request *request, struct err *err)
{
    return set_paused(request, true, err);
}

static enum rc resume_relay(const struct container_request *request, struct err *err)
{
    return set_paused(request, false, err);
}

static enum rc write_status(const struct container_request *request, struct err *err)
{
    const struct resource *container = request->container;
    struct backlog_totals tally;
    TRY(backlog_total(container->ranges, &tally, err));
    uint64_t now_ms = clock_wall_ms();
    struct buffer *out = request->out;
    buffer_printf(out, "{\"enabled\":%s,\"to\":[",
                  outbox_is_enabled(&container->outbox) ? "true" : "false");
    for (struct slice targets = container->outbox.targets; targets.len > 0;) {
        json_write_separator(out);
        json_write_string(out, slice_cut(&targets, ','));
    }
    buffer_byte(out, ']');
    if (container->outbox.space.len > 0) {
        json_write_name(out, "namespace");
        json_write_string(out, container->outbox.space);
    }
    if (container->outbox.is_paused) {
        buffer_text(out, ",\"paused\":true");
    }
    json_write_name(out, "waiting");
    buffer_decimal(out, tally.waiting);
    json_write_name(out, "oldestSeconds");
    buffer_decimal(out, (now_ms - min_u64(tally.oldest_ms, now_ms)) / SECOND_MS);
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

struct chosen_record {
    struct range *range; /* NULL if none could have it. */
    struct short_key name;
};

/* Appends a chosen_record for each id. */
static enum rc read_choice(const struct container_request *request, struct buffer *out,
                           struct err *err)
{
    struct slice ids;
    TRY(api_parameter(request->api.exchange, "record", &ids, err));
    do {
        uint64_t number = 0;
        TRY(container_api_parse_id(slice_cut(&ids, ','), "record", &number, err));
        struct chosen_record record = {numbered_range(request->container, number),
                                       numbered_name(KEY_PARKED, number)};
        buffer_append(out, slice_of(&record, sizeof record));
    } while (ids.len > 0);
    return RC_OK;
}

/* Neighbours of one range go in one op. */
static enum rc settle_chosen(const struct container_request *request, enum outbox_action action,
                             struct slice choice, struct err *err)
{
    const struct chosen_record *records = (const void *)choice.ptr;
    size_t count = choice.len / sizeof *records;
    struct slice *names = arena_alloc(&request->api.exchange->arena, count * sizeof *names);
    size_t settled = 0;
    for (size_t next = 0; next < count;) {
        struct outbox_op op = {.container = request->container,
                               .range = records[next].range,
                               .action = action,
                               .names = names};
        while (next < count && records[next].range == op.range) {
            names[op.count++] = key_slice(&records[next++].name);
        }
        if (op.range) {
            TRY(outbox_op_call(&op, err));
        }
        settled += op.found;
    }
    buffer_printf(request->out, "{\"settled\":%zu}", settled);
    return RC_OK;
}

static enum rc settle_parked(const struct container_request *request, enum outbox_action action,
                             struct err *err)
{
    struct buffer choice = {0};
    enum rc rc = read_choice(request, &choice, err);
    if (rc == RC_OK) {
        rc = settle_chosen(request, action, buffer_slice(&choice), err);
    }
    buffer_free(&choice);
    return rc;
}

static enum rc retry(const struct container_request *request, struct err *err)
{
    return settle_parked(request, OUTBOX_RETRY, err);
}

static enum rc discard(const struct container_request *request, struct err *err)
{
    return settle_parked(request, OUTBOX_FORGET, err);
}

static enum rc answer(const struct container_request *request, struct err *err)
{
    static const struct {
        llhttp_method_t method;
        const char *path;
        container_handler handle;
    } routes[] = {
        {HTTP_GET, "", write_status},       {HTTP_GET, "/parked", list_parked},
        {HTTP_POST, "/enable", enable},     {HTTP_POST, "/disable", disable},
        {HTTP_POST, "/pause", pause_relay}, {HTTP_POST, "/resume", resume_relay},
        {HTTP_POST, "/retry", retry},       {HTTP_POST, "/discard", discard},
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

enum rc answer_outbox(struct server *server, struct api_request request, struct err *err)
{
    return container_api_answer(server, request, answer, err);
}
