#include "cosmos/call.h"

#include "base/encoding.h"

enum {
    DEFAULT_PAGE_SIZE = 100,
    MAX_PAGE_SIZE = INT32_MAX
};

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

enum rc call_on_reader(struct call *call, call_step work, call_step then)
{
    call->work = work;
    call->then = then;
    struct pool *readers = documents_host(call->service->documents)->readers;
    executor_post(pool_executor(readers), &call->task, do_work);
    return RC_OK;
}

struct slice call_header(const struct call *call, const char *name)
{
    return http_header(call->exchange->request, name);
}

bool call_flag(const struct call *call, const char *name)
{
    return slice_is_nocase(call_header(call, name), "true");
}

struct precondition call_precondition(const struct call *call)
{
    return (struct precondition){call_header(call, "if-match"), call_header(call, "if-none-match")};
}

enum rc call_partition(struct call *call, struct partition *out)
{
    const struct partition_scheme *scheme = &call->container->settings.partitioning;
    struct slice header = call_header(call, "x-ms-documentdb-partitionkey");
    if (!header.ptr) {
        return partition_from_values(scheme, NULL, 0, out, &call->err);
    }
    struct json values;
    if (json_parse(header, &call->exchange->arena, &values, &call->err) != RC_OK) {
        return err_wrap(&call->err, "the partition key header");
    }
    if (values.type != JSON_ARRAY) {
        return err_set(&call->err, RC_INVALID, "the partition key header must be a JSON array");
    }
    return partition_from_values(scheme, values.items, values.count, out, &call->err);
}

enum rc call_page_size(struct call *call, size_t *out)
{
    struct slice header = call_header(call, "x-ms-max-item-count");
    uint64_t size = header.ptr ? MAX_PAGE_SIZE : DEFAULT_PAGE_SIZE;
    if (header.ptr && !slice_is(header, "-1") && (!slice_to_u64(header, &size) || size == 0)) {
        return err_set(&call->err, RC_INVALID, "the page size must be -1 or a positive number");
    }
    *out = min_u64(size, MAX_PAGE_SIZE);
    return RC_OK;
}

void call_reply_status(struct call *call, unsigned status)
{
    http_reply_status(call->exchange, status);
}

void call_reply_etag(struct call *call, struct version_name name, uint32_t range)
{
    struct buffer *out = http_reply_open_header(call->exchange, "etag");
    buffer_byte(out, '"');
    etag_write(out, name, range);
    buffer_byte(out, '"');
}

void call_reply_session(struct call *call, const struct range *range, uint64_t position)
{
    position = max_u64(position, atomic_load(&range->committed_position));
    struct buffer *out = http_reply_open_header(call->exchange, "x-ms-session-token");
    buffer_decimal(out, range->ordinal);
    buffer_text(out, ":1#");
    buffer_decimal(out, position);
    buffer_byte(out, '#');
    buffer_decimal(out, documents_origin(call->service->documents));
    buffer_byte(out, '=');
    buffer_decimal(out, position);

    /* SDKs keep the token only if they are told whose it is. */
    resource_write_rid(http_reply_open_header(call->exchange, "x-ms-content-path"),
                       call->container);
    out = http_reply_open_header(call->exchange, "x-ms-alt-content-path");
    buffer_text(out, "dbs/");
    percent_encode(out, call->database->settings.name);
    buffer_text(out, "/colls/");
    percent_encode(out, call->container->settings.name);
}

enum rc call_reply_end(struct call *call)
{
    resource_release(call->database);
    resource_release(call->container);
    http_reply_end(call->exchange, "application/json");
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
    call_reply_end(call);
}

void call_open_feed(struct call *call, const struct resource *owner, const char *name)
{
    struct buffer *body = &call->exchange->body;
    buffer_text(body, "{\"_rid\":\"");
    if (owner) {
        resource_write_rid(body, owner);
    }
    buffer_byte(body, '"');
    json_write_name(body, name);
    buffer_byte(body, '[');
}

void call_reply_feed(struct call *call, size_t count, struct slice continuation)
{
    struct buffer *body = &call->exchange->body;
    buffer_text(body, "],\"_count\":");
    buffer_decimal(body, count);
    buffer_byte(body, '}');
    call_reply_status(call, HTTP_STATUS_OK);
    http_reply_number_header(call->exchange, "x-ms-item-count", count);
    if (continuation.len > 0) {
        http_reply_header(call->exchange, "x-ms-continuation", continuation);
    }
}
