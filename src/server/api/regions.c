/* regions.c: the regions' status, drills, removal and invitations. */
#include "server/api/areas.h"
#include "json/json.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_LATENCY_MS = 30000,
    MAX_FAULT_SECONDS = 86400
};

static enum rc read_number(struct http_exchange *exchange, const char *name, uint64_t min,
                           uint64_t max, uint64_t *out, struct err *err)
{
    struct slice text;
    TRY(api_parameter(exchange, name, &text, err));
    if (!slice_to_u64(text, out) || *out < min || *out > max) {
        return err_set(err, RC_INVALID, "%s must be a whole number from %" PRIu64 " to %" PRIu64,
                       name, min, max);
    }
    return RC_OK;
}

static enum rc read_rate(struct http_exchange *exchange, uint64_t *out, struct err *err)
{
    struct slice text;
    char *end = NULL;
    TRY(api_parameter(exchange, "rate", &text, err));
    double rate = text.len > 0 ? strtod(text.ptr, &end) : NAN;
    if (!(rate >= 0 && rate <= 1) || end != text.ptr + text.len) {
        return err_set(err, RC_INVALID, "rate must be a share of the requests, from 0 to 1");
    }
    *out = (uint64_t)llround(rate * WHOLE_RATE);
    return RC_OK;
}

static enum rc read_fault(struct http_exchange *exchange, struct drill_order *order,
                          struct err *err)
{
    struct slice name;
    TRY(api_parameter(exchange, "fault", &name, err));
    order->fault = FAULT_THROTTLE;
    while (order->fault < FAULT_KINDS && !slice_is(name, injected_fault_name(order->fault))) {
        order->fault++;
    }
    if (order->fault == FAULT_KINDS) {
        return err_set(err, RC_INVALID, "fault must be 429, 503 or latency");
    }
    uint64_t seconds = 0;
    TRY(read_rate(exchange, &order->fault_rate, err));
    TRY(read_number(exchange, "seconds", 1, MAX_FAULT_SECONDS, &seconds, err));
    order->fault_duration_ms = seconds * SECOND_MS;
    if (order->fault == FAULT_LATENCY) {
        return read_number(exchange, "ms", 1, MAX_LATENCY_MS, &order->ms, err);
    }
    if (http_query_parameter(exchange->request, "ms").ptr) {
        return err_set(err, RC_INVALID, "ms goes only with the fault latency");
    }
    return RC_OK;
}

static enum rc remove_region(struct regions *regions, struct slice name,
                             struct http_exchange *exchange, struct err *err)
{
    bool is_forced = false;
    TRY(api_flag(exchange, "force", &is_forced, err));
    return regions_remove(regions, name, is_forced, err);
}

/* The path is "/NAME/ACTION". No character of a region's name needs encoding. */
static enum rc act(struct regions *regions, struct api_request request, struct err *err)
{
    static const char *const actions[DRILL_ACTIONS] = {"isolate", "fail", "heal", "delay",
                                                       "inject"};
    struct http_exchange *exchange = request.exchange;
    bool has_name = slice_strip_prefix(&request.path, "/");
    struct slice name = slice_cut(&request.path, '/');
    if (has_name && api_is(request, HTTP_POST, "remove")) {
        return remove_region(regions, name, exchange, err);
    }
    struct drill_order order = {0};
    while (order.action < DRILL_ACTIONS && !api_is(request, HTTP_POST, actions[order.action])) {
        order.action++;
    }
    if (!has_name || order.action == DRILL_ACTIONS) {
        return api_refuse_route(exchange->request, err);
    }
    if (order.action == DRILL_DELAY) {
        TRY(read_number(exchange, "ms", 0, MAX_DRILL_DELAY_MS, &order.ms, err));
    } else if (order.action == DRILL_INJECT) {
        TRY(read_fault(exchange, &order, err));
    }
    return regions_drill(regions, name, order, err);
}

enum rc answer_regions(struct server *server, struct api_request request, struct err *err)
{
    struct regions *regions = server->regions;
    if (!api_is(request, HTTP_GET, "")) {
        TRY(act(regions, request, err));
    }
    regions_write_status(regions, &request.exchange->body);
    return RC_OK;
}

enum rc answer_invitation(struct server *server, struct api_request request, struct err *err)
{
    struct documents *documents = server->region.documents;
    struct buffer *out = &request.exchange->body;
    TRY(api_expect_get(request, err));
    TRY(regions_check_staying(documents, err));
    struct topology topology;
    documents_topology(documents, &topology);
    buffer_text(out, "{\"address\":");
    json_write_string(out, slice_from(topology.members[topology.own].addresses));
    json_write_name(out, "secret");
    json_write_string(out, slice_from(topology.secret));
    buffer_byte(out, '}');
    return RC_OK;
}
