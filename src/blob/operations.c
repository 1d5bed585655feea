/* operations.c: the operations on one container or one blob, each followed by its answer. */
#include "blob/call.h"

#include <inttypes.h>

static enum fault fault_of(const struct blob_op *blob)
{
    switch (blob->op.err.code) {
    case RC_NOT_FOUND:
        return blob->found_container ? FAULT_NO_BLOB : FAULT_NO_CONTAINER;
    case RC_EXISTS:
        return blob->name.len > 0 ? FAULT_BLOB_EXISTS : FAULT_CONTAINER_EXISTS;
    case RC_PRECONDITION:
        return FAULT_CONDITION;
    default:
        return FAULT_NONE;
    }
}

static void done(struct shard_op *op)
{
    struct blob_call *call = CONTAINER_OF(op, struct blob_call, blob.op);
    if (op->err.code != RC_OK) {
        call->fault = fault_of(&call->blob);
        call->err = op->err;
        blob_reply_failure(call);
    } else if (call->blob.unchanged) {
        call_refuse(call, FAULT_NOT_MODIFIED, "the blob has not changed");
        blob_reply_failure(call);
    } else {
        call->answer(call);
    }
}

static enum rc submit(struct blob_call *call, enum blob_action action,
                      void (*answer)(struct blob_call *call))
{
    TRY(blob_read_conditions(call, !blob_action_reads(action)));
    TRY(blob_read_metadata(call));
    call->answer = answer;
    call->blob.action = action;
    call->blob.arena = &call->exchange->arena;
    call->blob.op.reply_to = connection_executor(call->exchange->connection);
    call->blob.op.done = done;
    checkpoints_submit(call->service->checkpoints, &call->blob);
    return RC_OK;
}

static void begin_answer(struct blob_call *call, unsigned status)
{
    const struct blob_record *record = &call->blob.record;
    blob_reply_status(call->exchange, status);
    struct buffer *etag = http_reply_open_header(call->exchange, "ETag");
    buffer_byte(etag, '"');
    blob_write_etag(etag, record->version);
    buffer_byte(etag, '"');
    clock_write_http_date(http_reply_open_header(call->exchange, "Last-Modified"),
                          record->modified_ms);
}

static void add_header(struct blob_call *call, const char *prefix, struct pair pair)
{
    char *name = mem_printf("%s%.*s", prefix, SLICE_ARG(pair.name));
    http_reply_header(call->exchange, name, pair.value);
    free(name);
}

static void add_metadata(struct blob_call *call)
{
    struct slice metadata = call->blob.record.metadata;
    for (struct pair pair; pair_take(&metadata, &pair);) {
        add_header(call, METADATA_HEADER_PREFIX, pair);
    }
}

static void add_description(struct blob_call *call)
{
    add_metadata(call);
    http_reply_header(call->exchange, "x-ms-lease-status", SLICE("unlocked"));
    http_reply_header(call->exchange, "x-ms-lease-state", SLICE("available"));
}

static void add_blob_description(struct blob_call *call)
{
    const struct blob_record *record = &call->blob.record;
    struct slice properties = record->properties;
    for (struct pair pair; pair_take(&properties, &pair);) {
        /* In the answer with a part, Content-MD5 would be taken for that part's. */
        if (call->range.given && slice_is(pair.name, "Content-MD5")) {
            pair.name = SLICE("x-ms-blob-content-md5");
        }
        add_header(call, "", pair);
    }
    add_description(call);
    http_reply_header(call->exchange, "x-ms-blob-type", SLICE("BlockBlob"));
    http_reply_header(call->exchange, "Accept-Ranges", SLICE("bytes"));
    clock_write_http_date(http_reply_open_header(call->exchange, "x-ms-creation-time"),
                          record->created_ms);
}

static void answer_created(struct blob_call *call)
{
    struct slice md5 = pair_find(call->blob.record.properties, SLICE("Content-MD5"));
    begin_answer(call, HTTP_STATUS_CREATED);
    if (md5.ptr) {
        http_reply_header(call->exchange, "Content-MD5", md5);
    }
    http_reply_end(call->exchange, NULL);
}

static void answer_deleted(struct blob_call *call)
{
    blob_reply_status(call->exchange, HTTP_STATUS_ACCEPTED);
    http_reply_end(call->exchange, NULL);
}

enum rc blob_create_container(struct blob_call *call)
{
    return submit(call, CONTAINER_CREATE, answer_created);
}

static void answer_container(struct blob_call *call)
{
    begin_answer(call, HTTP_STATUS_OK);
    add_description(call);
    http_reply_end(call->exchange, NULL);
}

enum rc blob_describe_container(struct blob_call *call)
{
    return submit(call, CONTAINER_DESCRIBE, answer_container);
}

enum rc blob_delete_container(struct blob_call *call)
{
    return submit(call, CONTAINER_DELETE, answer_deleted);
}

enum rc blob_put(struct blob_call *call)
{
    struct slice type = blob_header(call, "x-ms-blob-type");
    if (!type.ptr) {
        return call_refuse(call, FAULT_MISSING_HEADER, "the x-ms-blob-type header is missing");
    }
    if (slice_is(type, "AppendBlob") || slice_is(type, "PageBlob")) {
        return err_unsupported(&call->err, "the blob type %.*s; use BlockBlob", SLICE_ARG(type));
    }
    if (!slice_is(type, "BlockBlob")) {
        return call_refuse(call, FAULT_HEADER, "there is no blob type '%.*s'", SLICE_ARG(type));
    }
    TRY(blob_read_properties(call));
    call->blob.body = call->exchange->request->body;
    return submit(call, BLOB_PUT, answer_created);
}

static void answer_changed(struct blob_call *call)
{
    begin_answer(call, HTTP_STATUS_OK);
    http_reply_end(call->exchange, NULL);
}

enum rc blob_set_metadata(struct blob_call *call)
{
    return submit(call, BLOB_SET_METADATA, answer_changed);
}

static void answer_metadata(struct blob_call *call)
{
    begin_answer(call, HTTP_STATUS_OK);
    add_metadata(call);
    http_reply_end(call->exchange, NULL);
}

enum rc blob_get_metadata(struct blob_call *call)
{
    return submit(call, BLOB_DESCRIBE, answer_metadata);
}

static void answer_properties(struct blob_call *call)
{
    begin_answer(call, HTTP_STATUS_OK);
    add_blob_description(call);
    http_reply_end_head(call->exchange, call->blob.record.size);
}

enum rc blob_describe(struct blob_call *call)
{
    return submit(call, BLOB_DESCRIBE, answer_properties);
}

static bool wants_md5_of_range(const struct blob_call *call)
{
    return slice_is_nocase(blob_header(call, "x-ms-range-get-content-md5"), "true");
}

static void answer_download(struct blob_call *call)
{
    struct http_exchange *exchange = call->exchange;
    struct byte_range range = call->range;
    struct slice body = call->blob.body;
    if (range.given && range.first >= body.len) {
        call_refuse(call, FAULT_RANGE, "the range starts past the blob's %zu bytes", body.len);
        blob_reply_failure(call);
        return;
    }
    begin_answer(call, range.given ? HTTP_STATUS_PARTIAL_CONTENT : HTTP_STATUS_OK);
    add_blob_description(call);
    if (range.given) {
        uint64_t last = min_u64(range.last, body.len - 1);
        buffer_printf(http_reply_open_header(exchange, "Content-Range"),
                      "bytes %" PRIu64 "-%" PRIu64 "/%zu", range.first, last, body.len);
        body = slice_after(slice_head(body, last + 1), range.first);
    }
    if (wants_md5_of_range(call)) {
        http_reply_header(exchange, "Content-MD5", blob_md5(&exchange->arena, body));
    }
    buffer_append(&exchange->body, body);
    http_reply_end(exchange, NULL);
}

enum rc blob_download(struct blob_call *call)
{
    TRY(blob_read_range(call));
    if (wants_md5_of_range(call) && !call->range.given) {
        return call_refuse(call, FAULT_HEADER, "x-ms-range-get-content-md5 needs a range");
    }
    return submit(call, BLOB_READ, answer_download);
}

enum rc blob_delete(struct blob_call *call)
{
    /* No blob has snapshots, so to include them changes nothing. */
    struct slice snapshots = blob_header(call, "x-ms-delete-snapshots");
    if (snapshots.ptr && !slice_is(snapshots, "include")) {
        return err_unsupported(&call->err, "snapshots (x-ms-delete-snapshots: %.*s)",
                               SLICE_ARG(snapshots));
    }
    return submit(call, BLOB_DELETE, answer_deleted);
}
