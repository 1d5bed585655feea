#include "operations/service.h"

#include "base/encoding.h"
#include "base/signature.h"
#include "json/json.h"

static const size_t MAX_REQUEST_SIZE = 64 * KIB;

static void refuse(struct http_exchange *exchange, unsigned status, const struct err *cause)
{
    exchange->body.len = 0;
    buffer_text(&exchange->body, "{\"error\":");
    json_write_string(&exchange->body, slice_from(cause->text));
    buffer_byte(&exchange->body, '}');
    http_reply_status(exchange, status);
    if (status == HTTP_STATUS_UNAUTHORIZED) {
        http_reply_header(exchange, "WWW-Authenticate", SLICE("Bearer"));
    }
    http_reply_end(exchange, "application/json");
}

/* An authorised request, on its way to a worker and back. It lives in its exchange's arena. */
struct api_call {
    struct task task;
    struct http_exchange *exchange;
    struct err err;
};

static const struct operations_service *service_of(const struct http_exchange *exchange)
{
    return CONTAINER_OF(exchange->service, struct operations_service, http);
}

static bool reads(const struct http_message *request, const char *path)
{
    return (request->method == HTTP_GET || request->method == HTTP_HEAD) &&
           slice_is(request->path, path);
}

enum rc api_refuse_route(const struct http_message *request, struct err *err)
{
    return err_unsupported(err, "%s %.*s on the operations port",
                           llhttp_method_name(request->method), SLICE_ARG(request->path));
}

enum rc api_expect_get(struct api_request request, struct err *err)
{
    bool is_get = api_is(request, HTTP_GET, "") || api_is(request, HTTP_HEAD, "");
    return is_get ? RC_OK : api_refuse_route(request.exchange->request, err);
}

static void reply(struct http_exchange *exchange, const struct err *outcome)
{
    if (outcome->code != RC_OK) {
        refuse(exchange, http_status_of(outcome->code), outcome);
        return;
    }
    http_reply_status(exchange, HTTP_STATUS_OK);
    http_reply_header(exchange, "Cache-Control", SLICE("no-store"));
    http_reply_end(exchange, "application/json");
}

enum rc api_parameter(struct http_exchange *exchange, const char *name, struct slice *out,
                      struct err *err)
{
    struct slice text = http_query_parameter(exchange->request, name);
    struct buffer decoded = {0};
    bool valid = percent_decode(&decoded, text);
    *out = text.ptr ? arena_copy(&exchange->arena, buffer_slice(&decoded)) : SLICE_NONE;
    buffer_free(&decoded);
    return valid ? RC_OK : err_set(err, RC_INVALID, "'%s' has a malformed %% escape", name);
}

static void come_back(struct task *task)
{
    struct api_call *call = CONTAINER_OF(task, struct api_call, task);
    reply(call->exchange, &call->err);
}

static void work(struct task *task)
{
    struct api_call *call = CONTAINER_OF(task, struct api_call, task);
    const struct operations_backend *backend = &service_of(call->exchange)->backend;
    struct api_request request = {call->exchange, call->exchange->request->path};
    call->err.code = backend->answer(backend->context, request, &call->err);
    executor_post(connection_executor(call->exchange->connection), task, come_back);
}

static void tell_health(struct http_exchange *exchange)
{
    const struct operations_backend *backend = &service_of(exchange)->backend;
    struct buffer *out = &exchange->body;
    struct err err;
    buffer_text(out, "{\"warnings\":[");
    bool is_healthy = backend->check_health(backend->context, out, &err) == RC_OK;
    buffer_printf(out, "],\"status\":\"%s\"", is_healthy ? "healthy" : "unhealthy");
    if (!is_healthy) {
        json_write_name(out, "reason");
        json_write_string(out, slice_from(err.text));
    }
    buffer_byte(out, '}');
    http_reply_status(exchange, is_healthy ? HTTP_STATUS_OK : HTTP_STATUS_SERVICE_UNAVAILABLE);
    http_reply_header(exchange, "Cache-Control", SLICE("no-store"));
    http_reply_end(exchange, "application/json");
}

static void handle(struct http_exchange *exchange)
{
    const struct http_message *request = exchange->request;
    struct api_call *call = ARENA_NEW(&exchange->arena, struct api_call);
    struct slice key = http_header(request, "authorization");
    if (reads(request, "/health/stamp")) {
        tell_health(exchange);
        return;
    }
    if (reads(request, "/health/live")) {
        buffer_text(&exchange->body, "{\"status\":\"live\"}");
    } else if (!slice_starts_with(request->path, SLICE("/api/"))) {
        api_refuse_route(request, &call->err);
    } else if (!slice_strip_prefix(&key, "Bearer ") ||
               !secrets_equal(key, service_of(exchange)->key)) {
        err_set(&call->err, RC_UNAUTHORIZED,
                "the operator key is missing or wrong; send Authorization: Bearer KEY");
    } else {
        call->exchange = exchange;
        executor_post(service_of(exchange)->backend.workers, &call->task, work);
        return;
    }
    reply(exchange, &call->err);
}

void operations_service_init(struct operations_service *service, struct slice key,
                             struct operations_backend backend)
{
    *service = (struct operations_service){
        .http = {.max_body_size = MAX_REQUEST_SIZE, .handle = handle, .refuse = refuse},
        .key = key,
        .backend = backend,
    };
}
