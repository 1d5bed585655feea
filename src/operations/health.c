#include "operations/health.h"

/* Lives in its exchange's arena. */
struct stamp_check {
    struct diagnosis_request request;
    struct http_exchange *exchange;
};

static void reply(struct http_exchange *exchange, unsigned status)
{
    http_reply_status(exchange, status);
    http_reply_header(exchange, "Cache-Control", SLICE("no-store"));
    http_reply_end(exchange, "application/json");
}

static void reply_diagnosis(struct http_exchange *exchange, const char *failing)
{
    if (failing) {
        buffer_printf(&exchange->body, "{\"status\":\"unhealthy\",\"failing\":\"%s\"}", failing);
    } else {
        buffer_text(&exchange->body, "{\"status\":\"healthy\"}");
    }
    reply(exchange, failing ? HTTP_STATUS_SERVICE_UNAVAILABLE : HTTP_STATUS_OK);
}

static void on_checked(struct task *task)
{
    struct stamp_check *check = CONTAINER_OF(task, struct stamp_check, request.task);
    reply_diagnosis(check->exchange, check->request.diagnosis.failing);
}

static void reply_out_of_rotation(struct http_exchange *exchange, const char *status)
{
    buffer_printf(&exchange->body, "{\"status\":\"%s\"}", status);
    reply(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE);
}

static void probe(struct monitor *monitor, struct http_exchange *exchange)
{
    struct stamp_check *check = ARENA_NEW(&exchange->arena, struct stamp_check);
    check->exchange = exchange;
    check->request.reply_to = connection_executor(exchange->connection);
    check->request.done = on_checked;
    monitor_check_stamp(monitor, &check->request);
}

static void check_stamp(struct monitor *monitor, struct http_exchange *exchange)
{
    if (monitor_is_draining(monitor)) {
        reply_out_of_rotation(exchange, "draining");
    } else {
        probe(monitor, exchange);
    }
}

/* A drain does not count: the namespace's clients have no other side to go to. No character of a
 * namespace's name needs encoding. */
static void check_broker(struct monitor *monitor, struct http_exchange *exchange)
{
    const struct namespace *space = namespace_named(
        monitor_namespaces(monitor), http_query_parameter(exchange->request, "namespace"));
    if (!space) {
        buffer_text(&exchange->body, "{\"status\":\"unknown\"}");
        reply(exchange, HTTP_STATUS_NOT_FOUND);
    } else if (!broker_serves(space->broker)) {
        reply_out_of_rotation(exchange, "passive");
    } else {
        probe(monitor, exchange);
    }
}

bool health_answer_balancer(struct monitor *monitor, struct http_exchange *exchange)
{
    const struct http_message *request = exchange->request;
    if (request->method != HTTP_GET && request->method != HTTP_HEAD) {
        return false;
    }
    if (slice_is(request->path, "/health/live")) {
        buffer_text(&exchange->body, "{\"status\":\"live\"}");
        reply(exchange, HTTP_STATUS_OK);
    } else if (slice_is(request->path, "/health/node")) {
        reply_diagnosis(exchange, monitor_check_node(monitor).failing);
    } else if (slice_is(request->path, "/health/stamp")) {
        check_stamp(monitor, exchange);
    } else if (slice_is(request->path, "/health/broker")) {
        check_broker(monitor, exchange);
    } else {
        return false;
    }
    return true;
}
