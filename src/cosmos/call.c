#include "cosmos/call.h"

void call_run(struct call *call, call_step step)
{
    if (step(call) != RC_OK) {
        call_reply_failure(call);
    }
}

static void come_back(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    if (call->err.code == RC_OK) {
        call_run(call, call->then);
    } else {
        call_reply_failure(call);
    }
}

static void do_work(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    call->err.code = call->work(call);
    executor_post(connection_executor(call->exchange->connection), task, come_back);
}

static enum rc call_on(struct pool *pool, struct call *call, call_step work, call_step then)
{
    call->work = work;
    call->then = then;
    executor_post(pool_executor(pool), &call->task, do_work);
    return RC_OK;
}

enum rc call_on_reader(struct call *call, call_step work, call_step then)
{
    return call_on(documents_host(call->service->documents)->readers, call, work, then);
}

enum rc call_on_searcher(struct call *call, call_step work, call_step then)
{
    return call_on(documents_host(call->service->documents)->searchers, call, work, then);
}

static void end_pause(struct alarm *alarm)
{
    struct call *call = CONTAINER_OF(alarm, struct call, alarm);
    executor_post(connection_executor(call->exchange->connection), &call->task, come_back);
}

void call_after(struct call *call, uint64_t ms, call_step step)
{
    call->then = step;
    call->alarm.ring = end_pause;
    pool_set_alarm(call->service->pauses, &call->alarm, ms);
}

struct resource *call_find_child(const struct call *call, const struct resource *owner,
                                 enum resource_kind kind, struct slice name, bool by_rid)
{
    static const enum rid_level levels[RESOURCE_KINDS] = {RID_DATABASE, RID_CONTAINER,
                                                          RID_CONTAINER, RID_CHILD};
    struct documents *documents = call->service->documents;
    uint32_t parent = owner ? owner->number : ACCOUNT_NUMBER;
    struct rid rid;
    if (!by_rid) {
        return documents_find_named(documents, parent, kind, name);
    }
    if (!rid_parse(name, levels[kind], &rid)) {
        return NULL;
    }
    const uint64_t numbers[RESOURCE_KINDS] = {rid.database, rid.container, rid.container,
                                              rid.child};
    struct resource *found = documents_find(documents, (uint32_t)numbers[kind]);
    if (found && (found->parent != parent || found->kind != kind)) {
        resource_release(found);
        return NULL;
    }
    return found;
}

struct slice call_header(const struct call *call, const char *name)
{
    return http_header(call->exchange->request, name);
}

bool request_flag(const struct http_message *request, const char *name)
{
    return slice_is_nocase(http_header(request, name), "true");
}

bool call_flag(const struct call *call, const char *name)
{
    return request_flag(call->exchange->request, name);
}

struct precondition call_precondition(const struct call *call)
{
    return (struct precondition){call_header(call, "if-match"), call_header(call, "if-none-match")};
}

bool call_wants_minimal(const struct call *call)
{
    return slice_is_nocase(call_header(call, "prefer"), "return=minimal");
}

enum rc call_parse_key(struct call *call, struct slice text, struct given_key *out, struct err *err)
{
    struct json values = {.type = JSON_ARRAY};
    if (text.ptr && json_parse(text, &call->exchange->arena, &values, err) != RC_OK) {
        return err_wrap(err, "the request's partition key");
    }
    if (values.type != JSON_ARRAY) {
        return err_set(err, RC_INVALID, "the request's partition key must be a JSON array");
    }
    out->values = values.items;
    return partition_from_values(&call_container(call)->settings.partitioning, values.items,
                                 values.count, &out->partition, err);
}

enum rc call_header_key(struct call *call, struct given_key *out)
{
    return call_parse_key(call, call_header(call, "x-ms-documentdb-partitionkey"), out, &call->err);
}

static enum failure_cause cause_of(unsigned status)
{
    if (status == HTTP_STATUS_TOO_MANY_REQUESTS) {
        return FAILURE_THROTTLED;
    }
    return status >= HTTP_STATUS_INTERNAL_SERVER_ERROR ? FAILURE_SERVER : FAILURE_CLIENT;
}

static void meter(const struct call *call, unsigned status)
{
    struct meters *meters = call->service->meters;
    histogram_add_since(&meters->latencies[call->operation], call->started_ns);
    if (status >= HTTP_STATUS_BAD_REQUEST) {
        meters->failures[call->operation][cause_of(status)]++;
    }
    if (call->operation == METERED_OTHER || !call_container(call)) {
        return;
    }
    struct container_usage *usage = &call_container(call)->ranges->usage;
    atomic_fetch_add_explicit(&usage->charge, call->charge, memory_order_relaxed);
    if (status == HTTP_STATUS_TOO_MANY_REQUESTS) {
        usage->throttled++;
        usage->last_throttled_ms = clock_steady_ms();
    }
}

void call_reply_status(struct call *call, unsigned status)
{
    meter(call, status);
    if (call->payer) {
        budget_charge(&call->payer->budget, call->payer->throughput, call->charge,
                      clock_steady_ms());
    }
    http_reply_status(call->exchange, status);
    charge_write(http_reply_open_header(call->exchange, "x-ms-request-charge"), call->charge);
}

void call_reply_etag(struct call *call, struct version_name name, uint32_t range)
{
    struct buffer *out = http_reply_open_header(call->exchange, "etag");
    buffer_byte(out, '"');
    etag_write(out, name, range);
    buffer_byte(out, '"');
}

enum rc call_reply_end(struct call *call)
{
    return call_reply_end_as(call, "application/json");
}

enum rc call_reply_end_as(struct call *call, const char *content_type)
{
    for (enum resource_kind kind = 0; kind < RESOURCE_KINDS; kind++) {
        resource_release(call->named[kind]);
    }
    resource_release(call->granted);
    http_reply_end(call->exchange, content_type);
    return RC_OK;
}

void cosmos_write_error(struct buffer *out, unsigned status, const struct err *err)
{
    out->len = 0;
    buffer_printf(out, "{\"code\":\"%s\",\"message\":", http_status_word(status));
    json_write_string(out, slice_from(err->text));
    buffer_byte(out, '}');
}

void call_reply_failure(struct call *call)
{
    unsigned status = http_status_of(call->err.code);
    cosmos_write_error(&call->exchange->body, status, &call->err);
    call_reply_status(call, status);
    if (call->substatus != 0) {
        http_reply_number_header(call->exchange, "x-ms-substatus", call->substatus);
    }
    if (call->failed_range) {
        call_reply_session(call, call->failed_range, 1, 0);
    }
    call_reply_end(call);
}
