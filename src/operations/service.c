#include "operations/service.h"

#include "base/encoding.h"
#include "operations/console.h"
#include "operations/health.h"
#include "json/json.h"

#include <stdarg.h>
#include <stdio.h>

/* Room for an item, or for a message's body with JSON's escapes. */
static const size_t MAX_REQUEST_SIZE = 24 * MIB; /* The largest message, in base64. */
static const size_t MAX_UNAUTHORISED_REQUEST_SIZE = 64 * KIB;

enum {
    SUMMARY_SIZE = 256
};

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
    enum actor actor;
    struct err err;
    const char *content_type;
    char summary[SUMMARY_SIZE];
    const struct http_service *delegate;
    struct slice delegate_path;
    struct http_observer observer;
    struct audit_entry entry;
    struct recorder *recorder; /* Set while the entry awaits its outcome. */
};

static const struct operations_service *service_of(const struct http_exchange *exchange)
{
    return CONTAINER_OF(exchange->service, struct operations_service, http);
}

enum rc api_flag(struct http_exchange *exchange, const char *name, bool *out, struct err *err)
{
    struct slice text;
    TRY(api_parameter(exchange, name, &text, err));
    *out = slice_is(text, "true");
    if (text.ptr && !*out && !slice_is(text, "false")) {
        return err_set(err, RC_INVALID, "%s must be true or false", name);
    }
    return RC_OK;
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

void api_set_content_type(struct api_request request, const char *type)
{
    request.call->content_type = type;
}

void api_summarize(struct api_request request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(request.call->summary, sizeof request.call->summary, format, arguments);
    va_end(arguments);
}

void api_hand_over(struct api_request request, const struct http_service *service)
{
    request.call->delegate = service;
    request.call->delegate_path = request.path.len > 0 ? request.path : SLICE("/");
}

static void reply(const struct api_call *call)
{
    struct http_exchange *exchange = call->exchange;
    if (call->err.code != RC_OK) {
        refuse(exchange, http_status_of(call->err.code), &call->err);
    } else if (call->delegate) {
        http_hand_over(exchange, call->delegate, call->delegate_path);
    } else {
        http_reply_status(exchange, HTTP_STATUS_OK);
        http_reply_end(exchange, call->content_type);
    }
}

static void note_outcome(struct api_call *call, unsigned status)
{
    deed_conclude(&call->entry, &call->exchange->arena, status, call->summary);
    recorder_note(call->recorder, &call->entry);
    call->recorder = NULL;
}

static void answered(struct http_observer *observer, unsigned status)
{
    struct api_call *call = CONTAINER_OF(observer, struct api_call, observer);
    if (call->recorder) {
        note_outcome(call, status);
    }
    http_reply_header(call->exchange, "Cache-Control", SLICE("no-store"));
}

enum rc api_parameter(struct http_exchange *exchange, const char *name, struct slice *out,
                      struct err *err)
{
    struct slice text = http_query_parameter(exchange->request, name);
    struct buffer spaced = {0};
    struct buffer decoded = {0};
    /* As forms, curl and most libraries write a space. */
    for (size_t i = 0; i < text.len; i++) {
        buffer_byte(&spaced, text.ptr[i] == '+' ? ' ' : (uint8_t)text.ptr[i]);
    }
    bool valid = percent_decode(&decoded, buffer_slice(&spaced));
    buffer_free(&spaced);
    *out = text.ptr ? arena_copy(&exchange->arena, buffer_slice(&decoded)) : SLICE_NONE;
    buffer_free(&decoded);
    return valid ? RC_OK : err_set(err, RC_INVALID, "'%s' has a malformed %% escape", name);
}

static void come_back(struct task *task)
{
    reply(CONTAINER_OF(task, struct api_call, task));
}

/* Scripts fetch keys again and again, and would drown the rest. */
static void record_beginning(struct api_call *call, const struct operations_backend *backend)
{
    enum deed deed = backend->deed_of(call->exchange->request);
    if (deed == DEED_READS) {
        return;
    }
    call->entry.node = backend->node;
    deed_describe(&call->entry, call->exchange, call->actor);
    if (deed == DEED_CHANGES || recorder_is_news(backend->recorder, &call->entry)) {
        call->recorder = backend->recorder;
        recorder_begin(call->recorder, &call->entry);
    }
}

static void work(struct task *task)
{
    struct api_call *call = CONTAINER_OF(task, struct api_call, task);
    const struct operations_backend *backend = &service_of(call->exchange)->backend;
    struct api_request request = {call->exchange, call->exchange->request->path, call};
    record_beginning(call, backend);
    call->err.code = backend->answer(backend->context, request, &call->err);
    /* What another service answers is only known on the loop, which cannot wait for the store. */
    if (call->recorder && !call->delegate) {
        note_outcome(call, http_status_of(call->err.code));
        recorder_secure(backend->recorder);
    }
    executor_post(connection_executor(call->exchange->connection), task, come_back);
}

static enum rc admit_body(struct http_exchange *exchange, struct err *err)
{
    uint64_t size = 0;
    bool is_small = slice_to_u64(http_header(exchange->request, "content-length"), &size) &&
                    size <= MAX_UNAUTHORISED_REQUEST_SIZE;
    enum actor actor = ACTOR_KEY;
    return is_small ? RC_OK : access_check(&service_of(exchange)->access, exchange, &actor, err);
}

static bool is_for_an_area(const struct http_message *request)
{
    return slice_starts_with(request->path, SLICE("/api/")) || slice_is(request->path, "/metrics");
}

static void handle(struct http_exchange *exchange)
{
    const struct http_message *request = exchange->request;
    if (health_answer_balancer(service_of(exchange)->backend.monitor, exchange)) {
        return;
    }
    const struct access *access = &service_of(exchange)->access;
    if (console_answer(service_of(exchange), exchange)) {
        return;
    }
    struct api_call *call = ARENA_NEW(&exchange->arena, struct api_call);
    call->exchange = exchange;
    call->content_type = "application/json";
    call->observer.answered = answered;
    exchange->observer = &call->observer;
    if (!is_for_an_area(request)) {
        api_refuse_route(request, &call->err);
    } else if (access_check(access, exchange, &call->actor, &call->err) == RC_OK) {
        const struct operations_backend *backend = &service_of(exchange)->backend;
        executor_post(backend->workers_for(backend->context, request), &call->task, work);
        return;
    }
    reply(call);
}

void operations_service_init(struct operations_service *service, struct access access,
                             struct operations_backend backend)
{
    *service = (struct operations_service){
        .http = {.max_body_size = MAX_REQUEST_SIZE,
                 .handle = handle,
                 .refuse = refuse,
                 .admit_body = admit_body},
        .access = access,
        .backend = backend,
    };
}
