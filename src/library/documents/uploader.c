/* uploader.c: fills bulk requests, and sends again what the server could not take yet. */
#include "library/documents/uploader.h"

#include "library/documents/result.h"

enum {
    UNTOLD_PAUSE_MS = 100 /* For an item that is throttled, and is not told for how long. */
};

/* What one request has left to do. */
struct setbacks {
    size_t kept; /* This many items at the front of the queue are to be sent again. */
    bool throttled;
    uint64_t retry_after_ms;
    bool unavailable;
    struct err cause; /* Of being unavailable. */
};

static bool is_id_kept(const struct uploader *uploader, size_t kept, struct slice id)
{
    for (size_t i = 0; i < kept; i++) {
        if (slice_equal(uploader->waiting[i].id, id)) {
            return true;
        }
    }
    return false;
}

static void take_result(struct uploader *uploader, struct upload upload, struct batch_result result,
                        struct setbacks *setbacks)
{
    unsigned status = result.status;
    if (status == HTTP_STATUS_TOO_MANY_REQUESTS) {
        setbacks->throttled = true;
        setbacks->retry_after_ms = max_u64(setbacks->retry_after_ms, result.retry_after_ms);
    } else if (status >= HTTP_STATUS_INTERNAL_SERVER_ERROR &&
               status != HTTP_STATUS_NOT_IMPLEMENTED) {
        setbacks->unavailable = true;
        batch_result_describe(&result, &setbacks->cause);
    } else if (status != HTTP_STATUS_OK && status != HTTP_STATUS_CREATED) {
        struct err cause;
        batch_result_describe(&result, &cause);
        uploader->refused(uploader->context, upload.label, &cause);
        return;
    } else if (!is_id_kept(uploader, setbacks->kept, upload.id)) {
        uploader->stored++;
        return;
    }
    /* A stored item gets here too if an older version is to be sent again, so as to follow it. */
    uploader->waiting[setbacks->kept++] = upload;
}

static enum rc take_results(struct uploader *uploader, struct slice response, size_t count,
                            struct setbacks *setbacks, struct err *err)
{
    struct arena arena = {0};
    struct json results;
    enum rc rc = json_parse(response, &arena, &results, err);
    if (rc != RC_OK || results.type != JSON_ARRAY || results.count != count) {
        rc = err_set(err, RC_INVALID, "the server's response lacks a result for each item");
    }
    for (size_t i = 0; rc == RC_OK && i < count; i++) {
        take_result(uploader, uploader->waiting[i], batch_result_read(&results.items[i]), setbacks);
    }
    arena_free(&arena);
    return rc;
}

static enum rc send_front(struct uploader *uploader, size_t count, struct call *call,
                          struct err *err)
{
    struct buffer *body = &uploader->body;
    body->len = 0;
    buffer_byte(body, '[');
    for (size_t i = 0; i < count; i++) {
        cosmos_bulk_append(body, "Upsert", uploader->waiting[i].item);
    }
    buffer_byte(body, ']');
    call->request.kind = COSMOS_BULK;
    call->request.body = buffer_slice(body);
    struct hf_error cause;
    enum hf_code code;
    do {
        code = call_make(call, &cause);
    } while (code != HF_OK && call->response &&
             call->response->status == HTTP_STATUS_TOO_MANY_REQUESTS);
    return pass_back(code, &cause, err);
}

/* Of the first `count` items in the queue, keeps the first `kept`. */
static void drop_settled(struct uploader *uploader, size_t count, size_t kept)
{
    memmove(&uploader->waiting[kept], &uploader->waiting[count],
            (uploader->waiting_count - count) * sizeof(struct upload));
    uploader->waiting_count -= count - kept;
}

/* How a flush stands. */
struct flushing {
    size_t max_count;
    struct backoff recovery;
};

static struct backoff start_recovery(const struct uploader *uploader)
{
    return backoff_start(uploader->container->account->routes.transport.patience_ms);
}

static enum rc wait_out(const struct uploader *uploader, const struct setbacks *setbacks,
                        struct flushing *flushing, struct err *err)
{
    if (setbacks->unavailable && !backoff_pause(&flushing->recovery, 0)) {
        *err = setbacks->cause;
        return err->code = RC_UNAVAILABLE;
    }
    if (setbacks->throttled) {
        pause_for(setbacks->retry_after_ms > 0 ? setbacks->retry_after_ms : UNTOLD_PAUSE_MS);
    }
    if (!setbacks->unavailable) {
        flushing->recovery = start_recovery(uploader);
    }
    return RC_OK;
}

static enum rc flush_front(struct uploader *uploader, struct flushing *flushing, struct call *call,
                           struct err *err)
{
    size_t count = min_u64(uploader->waiting_count, flushing->max_count);
    if (send_front(uploader, count, call, err) == RC_OK) {
        struct setbacks setbacks = {0};
        TRY(take_results(uploader, call->response->body, count, &setbacks, err));
        drop_settled(uploader, count, setbacks.kept);
        return wait_out(uploader, &setbacks, flushing, err);
    }
    unsigned status = call->response ? call->response->status : 0;
    if (status != HTTP_STATUS_BAD_REQUEST && status != HTTP_STATUS_PAYLOAD_TOO_LARGE) {
        return err->code;
    }
    if (count > 1) {
        flushing->max_count = 1; /* Some item spoils the whole request. Find it. */
    } else {
        uploader->refused(uploader->context, uploader->waiting[0].label, err);
        drop_settled(uploader, 1, 0);
    }
    return RC_OK;
}

enum rc uploader_flush(struct uploader *uploader, struct err *err)
{
    struct flushing flushing = {BULK_MAX_OPERATIONS, start_recovery(uploader)};
    while (uploader->waiting_count > 0) {
        struct call call = container_call(uploader->container, EFFECT_REPEATABLE);
        enum rc rc = flush_front(uploader, &flushing, &call, err);
        call_end(&call);
        TRY(rc);
    }
    uploader->waiting_size = 0;
    arena_reset(&uploader->arena, MIB);
    return RC_OK;
}

enum rc uploader_add(struct uploader *uploader, const struct json *item, uint64_t label,
                     struct err *err)
{
    uploader->text.len = 0;
    json_write(&uploader->text, item);
    size_t size = uploader->text.len + BULK_OPERATION_OVERHEAD;
    if (uploader->waiting_count == BULK_MAX_OPERATIONS ||
        uploader->waiting_size + size > BULK_MAX_SIZE) {
        TRY(uploader_flush(uploader, err));
    }
    uploader->waiting_size += size;
    uploader->waiting[uploader->waiting_count++] = (struct upload){
        .label = label,
        .id = arena_copy(&uploader->arena, json_get_string(item, "id")),
        .item = arena_copy(&uploader->arena, buffer_slice(&uploader->text)),
    };
    return RC_OK;
}

void uploader_free(struct uploader *uploader)
{
    arena_free(&uploader->arena);
    buffer_free(&uploader->text);
    buffer_free(&uploader->body);
}
