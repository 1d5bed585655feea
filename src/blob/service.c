#include "base/calendar.h"
#include "blob/call.h"

/* Before it, a signature covered other text. */
#define OLDEST_VERSION "2015-02-21"

static enum rc check_version(struct blob_call *call)
{
    struct slice version = blob_header(call, "x-ms-version");
    if (!version.ptr) {
        return call_refuse(call, FAULT_MISSING_HEADER, "the x-ms-version header is missing");
    }
    int64_t ticks = 0;
    if (version.len != strlen(OLDEST_VERSION) || !ticks_parse(version, &ticks)) {
        return call_refuse(call, FAULT_HEADER, "x-ms-version must be a date, such as 2021-12-02");
    }
    if (slice_compare(version, SLICE(OLDEST_VERSION)) < 0) {
        return err_unsupported(&call->err, "versions of Blob storage before " OLDEST_VERSION);
    }
    return RC_OK;
}

static enum rc check_names(struct blob_call *call)
{
    const struct blob_op *blob = &call->blob;
    if (!slice_equal(call->account, call->service->account)) {
        return call_refuse(call, FAULT_URI, "the path must start with the account's name, /%.*s",
                           SLICE_ARG(call->service->account));
    }
    bool names_account = blob->container.len == 0 && blob->name.len == 0;
    if (!names_account && (blob_check_container_name(blob->container, &call->err) != RC_OK ||
                           blob_check_name(blob->name, &call->err) != RC_OK)) {
        call->fault = FAULT_RESOURCE_NAME;
        return call->err.code;
    }
    return RC_OK;
}

static enum rc start(struct blob_call *call)
{
    TRY(blob_read_address(call));
    TRY(blob_authenticate(call, clock_wall_ms()));
    TRY(check_version(call));
    TRY(check_names(call));
    return blob_dispatch(call);
}

static void handle(struct http_exchange *exchange)
{
    struct blob_call *call = ARENA_NEW(&exchange->arena, struct blob_call);
    call->exchange = exchange;
    call->service = CONTAINER_OF(exchange->service, struct blob_service, http);
    if (start(call) != RC_OK) {
        blob_reply_failure(call);
    }
}

void blob_service_init(struct blob_service *service, struct checkpoints *checkpoints,
                       struct executor *listers, struct slice account,
                       const struct signing_key *key, const struct namespaces *namespaces)
{
    *service = (struct blob_service){
        .http.max_body_size = BLOB_MAX_BODY_SIZE,
        .http.handle = handle,
        .http.refuse = blob_reply_refusal,
        .checkpoints = checkpoints,
        .listers = listers,
        .account = account,
        .key = key,
        .namespaces = namespaces,
    };
}
