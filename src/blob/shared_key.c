/* shared_key.c: checks "Authorization: SharedKey account:signature". */
#include "http/shared_key.h"
#include "blob/call.h"
#include "broker/namespace.h"
#include "broker/pairing.h"

static const uint64_t MAX_CLOCK_SKEW_MS = 15 * MINUTE_MS;

struct proof {
    struct slice text;
    struct slice signature;
    bool holds;
};

static bool try_key_set(void *context, const struct key_set *set)
{
    struct proof *proof = context;
    struct signing_key *key = signing_key_from_base64(set->blob_key);
    proof->holds = key && signature_matches(key, proof->text, proof->signature);
    signing_key_free(key);
    return !proof->holds;
}

static bool is_signed(const struct blob_service *service, struct slice text, struct slice signature)
{
    struct proof proof = {text, signature, signature_matches(service->key, text, signature)};
    for (size_t i = 0; i < service->namespaces->count && !proof.holds; i++) {
        broker_visit_key_sets(service->namespaces->items[i].broker, try_key_set, &proof);
    }
    return proof.holds;
}

static enum rc check_signature(struct blob_call *call, struct slice signature)
{
    struct buffer text = {0};
    shared_key_write_request(&text, call->exchange->request, call->service->account);
    for (size_t i = 0; i < call->parameter_count; i++) {
        shared_key_write_parameter(&text, call->parameters[i].name, call->parameters[i].value);
    }
    enum rc rc = RC_OK;
    if (!is_signed(call->service, buffer_slice(&text), signature)) {
        rc = call_refuse(call, FAULT_AUTHENTICATION,
                         "the signature does not match: the key is wrong, or the client signed "
                         "something other than '%.*s'",
                         SLICE_ARG(buffer_slice(&text)));
    }
    buffer_free(&text);
    return rc;
}

static enum rc check_date(struct blob_call *call, uint64_t now_ms)
{
    struct slice date = blob_header(call, "x-ms-date");
    uint64_t signed_ms = 0;
    if (!clock_parse_http_date(date.ptr ? date : blob_header(call, "date"), &signed_ms) ||
        signed_ms + MAX_CLOCK_SKEW_MS < now_ms || now_ms + MAX_CLOCK_SKEW_MS < signed_ms) {
        return call_refuse(call, FAULT_AUTHENTICATION,
                           "x-ms-date must be within %u minutes of the server's time",
                           (unsigned)(MAX_CLOCK_SKEW_MS / MINUTE_MS));
    }
    return RC_OK;
}

enum rc blob_authenticate(struct blob_call *call, uint64_t now_ms)
{
    struct slice credentials = blob_header(call, "authorization");
    if (blob_parameter(call, "sig").ptr) {
        return err_unsupported(&call->err,
                               "shared access signatures for blobs; use the account key");
    }
    if (!credentials.ptr) {
        return call_refuse(call, FAULT_NO_AUTHENTICATION, "the Authorization header is missing");
    }
    struct slice scheme = slice_cut(&credentials, ' ');
    if (slice_is_nocase(scheme, "Bearer")) {
        return err_unsupported(&call->err, "Microsoft Entra tokens; use the account key");
    }
    if (slice_is_nocase(scheme, "SharedKeyLite")) {
        return err_unsupported(&call->err, "Shared Key Lite; use Shared Key");
    }
    if (!slice_is_nocase(scheme, "SharedKey") ||
        !slice_equal(slice_cut(&credentials, ':'), call->service->account)) {
        return call_refuse(call, FAULT_AUTHENTICATION,
                           "the Authorization header must be 'SharedKey %.*s:SIGNATURE'",
                           SLICE_ARG(call->service->account));
    }
    TRY(check_signature(call, credentials));
    return check_date(call, now_ms);
}
