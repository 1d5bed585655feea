#include "operations/probe.h"

static void refuse(struct http_exchange *exchange, unsigned status, const struct err *cause)
{
    buffer_text(&exchange->body, cause->text);
    http_reply_status(exchange, status);
    http_reply_end(exchange, "text/plain; charset=utf-8");
}

static void handle(struct http_exchange *exchange)
{
    const struct http_message *request = exchange->request;
    bool reads = request->method == HTTP_GET || request->method == HTTP_HEAD;
    if (!reads || (!slice_is(request->path, "/ready") && !slice_is(request->path, "/alive"))) {
        struct err err;
        err_set(&err, RC_NOT_FOUND, "this port has GET /ready and GET /alive");
        refuse(exchange, http_status_of(err.code), &err);
        return;
    }
    buffer_text(&exchange->body, "{\"alive\":true,\"ready\":true}");
    http_reply_status(exchange, HTTP_STATUS_OK);
    http_reply_end(exchange, "application/json");
}

const struct http_service probe_service = {
    .max_body_size = KIB,
    .handle = handle,
    .refuse = refuse,
};
