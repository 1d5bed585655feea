#include "operations/service.h"

#include "base/signature.h"
#include "json/json.h"

static const size_t MAX_REQUEST_SIZE = 64 * KIB;

static void refuse(struct http_exchange *exchange, unsigned status, const struct err *cause)
{
    buffer_text(&exchange->body, "{\"error\":");
    json_write_string(&exchange->body, slice_from(cause->text));
    buffer_byte(&exchange->body, '}');
    http_reply_status(exchange, status);
    if (status == HTTP_STATUS_UNAUTHORIZED) {
        http_reply_header(exchange, "WWW-Authenticate", SLICE("Bearer"));
    }
    http_reply_end(exchange, "application/json");
}

static enum rc write_answer(struct http_exchange *exchange, struct err *err)
{
    const struct operations_service *service =
        CONTAINER_OF(exchange->service, struct operations_service, http);
    const struct http_message *request = exchange->request;
    bool reads = request->method == HTTP_GET || request->method == HTTP_HEAD;
    if (reads && slice_is(request->path, "/health/live")) {
        buffer_text(&exchange->body, "{\"status\":\"live\"}");
        return RC_OK;
    }
    if (!slice_is(request->path, "/api/env") || !reads) {
        return err_unsupported(err, "%s %.*s; this port serves GET /health/live and GET /api/env",
                               llhttp_method_name(request->method), SLICE_ARG(request->path));
    }
    struct slice key = http_header(request, "authorization");
    if (!slice_strip_prefix(&key, "Bearer ") || !secrets_equal(key, service->key)) {
        return err_set(err, RC_UNAUTHORIZED,
                       "the operator key is missing or wrong; send Authorization: Bearer KEY");
    }
    buffer_append(&exchange->body, service->environment);
    return RC_OK;
}

static void handle(struct http_exchange *exchange)
{
    struct err err;
    if (write_answer(exchange, &err) != RC_OK) {
        refuse(exchange, http_status_of(err.code), &err);
        return;
    }
    http_reply_status(exchange, HTTP_STATUS_OK);
    http_reply_header(exchange, "Cache-Control", SLICE("no-store"));
    http_reply_end(exchange, "application/json");
}

void operations_service_init(struct operations_service *service, struct slice key,
                             struct slice environment)
{
    *service = (struct operations_service){
        .http = {.max_body_size = MAX_REQUEST_SIZE, .handle = handle, .refuse = refuse},
        .key = key,
        .environment = environment,
    };
}
