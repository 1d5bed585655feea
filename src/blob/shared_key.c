/* shared_key.c: checks "Authorization: SharedKey account:signature". */
#include "blob/call.h"

static const uint64_t MAX_CLOCK_SKEW_MS = 15 * MINUTE_MS;

/* Each has a line in the signed text, in this order, whether it was sent or not. */
static const char *const STANDARD_HEADERS[] = {
    "content-encoding",
    "content-language",
    "content-length",
    "content-md5",
    "content-type",
    "date",
    "if-modified-since",
    "if-match",
    "if-none-match",
    "if-unmodified-since",
    "range",
};

/* Removes the next character that counts in sorting, and returns its rank; 0 at the end. */
static int take_rank(struct slice *name)
{
    while (name->len > 0) {
        char c = name->ptr[0];
        *name = slice_after(*name, 1);
        if (c != '-') {
            return c == '_' ? '0' - 1 : (uint8_t)c;
        }
    }
    return 0;
}

/* Azure sorts names as words, not as bytes: hyphens are passed over, and "_" is before "0". */
static int compare_headers(const void *a, const void *b)
{
    struct slice left = ((const struct http_header *)a)->name;
    struct slice right = ((const struct http_header *)b)->name;
    int order = 0;
    while (order == 0 && (left.len > 0 || right.len > 0)) {
        order = take_rank(&left) - take_rank(&right);
    }
    return order;
}

static void write_azure_headers(struct buffer *out, const struct http_message *request)
{
    struct http_header sorted[HTTP_MAX_HEADERS];
    size_t count = 0;
    for (size_t i = 0; i < request->header_count; i++) {
        if (slice_starts_with(request->headers[i].name, SLICE("x-ms-"))) {
            sorted[count++] = request->headers[i];
        }
    }
    qsort(sorted, count, sizeof *sorted, compare_headers);
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out, "%.*s:%.*s\n", SLICE_ARG(sorted[i].name), SLICE_ARG(sorted[i].value));
    }
}

static void write_signed_text(struct buffer *out, const struct blob_call *call)
{
    const struct http_message *request = call->exchange->request;
    buffer_printf(out, "%s\n", llhttp_method_name(request->method));
    for (size_t i = 0; i < COUNT_OF(STANDARD_HEADERS); i++) {
        struct slice value = http_header(request, STANDARD_HEADERS[i]);
        bool is_no_length =
            strcmp(STANDARD_HEADERS[i], "content-length") == 0 && slice_is(value, "0");
        buffer_append(out, is_no_length ? SLICE_NONE : value);
        buffer_byte(out, '\n');
    }
    write_azure_headers(out, request);
    buffer_printf(out, "/%.*s%.*s", SLICE_ARG(call->service->account), SLICE_ARG(request->path));
    for (size_t i = 0; i < call->parameter_count; i++) {
        buffer_byte(out, '\n');
        buffer_append(out, call->parameters[i].name);
        buffer_byte(out, ':');
        buffer_append(out, call->parameters[i].value);
    }
}

static enum rc check_signature(struct blob_call *call, struct slice signature)
{
    struct buffer text = {0};
    write_signed_text(&text, call);
    enum rc rc = RC_OK;
    if (!signature_matches(call->service->key, buffer_slice(&text), signature)) {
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
