#include "cosmos/authorization.h"

#include "base/clock.h"
#include "base/encoding.h"

static const uint64_t MAX_CLOCK_SKEW_MS = 15 * MINUTE_MS;

/* Takes the decoded header: "type=master&ver=1.0&sig=...". */
static enum rc find_signature(struct slice token, struct slice *signature, struct err *err)
{
    struct slice type = SLICE_NONE;
    *signature = SLICE_NONE;
    while (token.len > 0) {
        struct slice value = slice_cut(&token, '&');
        struct slice name = slice_cut(&value, '=');
        if (slice_is(name, "type")) {
            type = value;
        } else if (slice_is(name, "sig")) {
            *signature = value;
        }
    }
    if (slice_is(type, "resource") || slice_is(type, "aad")) {
        return err_set(err, RC_UNAUTHORIZED, "Holdfast does not support %s; use the account key",
                       slice_is(type, "aad") ? "Microsoft Entra tokens" : "resource tokens");
    }
    if (!slice_is(type, "master") || !signature->ptr) {
        return err_set(err, RC_UNAUTHORIZED, "the Authorization header is missing or malformed");
    }
    return RC_OK;
}

/* A feed is signed with its own kind and its parent's link. */
static void write_kind_and_link(struct buffer *out, const struct address *address)
{
    size_t link_segments = address->count - address->count % 2;
    if (address->count > 0) {
        buffer_lowercase(out, address->segments[(address->count - 1) / 2 * 2]);
    }
    buffer_byte(out, '\n');
    if (address->by_rid) {
        buffer_lowercase(out, address->segments[link_segments - 1]);
        return;
    }
    for (size_t i = 0; i < link_segments; i++) {
        buffer_text(out, i > 0 ? "/" : "");
        buffer_append(out, address->segments[i]);
    }
}

static void write_signed_text(struct buffer *out, const struct http_message *request,
                              const struct address *address)
{
    struct slice azure_date = http_header(request, "x-ms-date");
    buffer_lowercase(out, slice_from(llhttp_method_name(request->method)));
    buffer_byte(out, '\n');
    write_kind_and_link(out, address);
    buffer_byte(out, '\n');
    buffer_lowercase(out, azure_date);
    buffer_byte(out, '\n');
    buffer_lowercase(out, azure_date.ptr ? SLICE_NONE : http_header(request, "date"));
    buffer_byte(out, '\n');
}

static enum rc check_date(const struct http_message *request, uint64_t now_ms, struct err *err)
{
    struct slice date = http_header(request, "x-ms-date");
    uint64_t signed_ms = 0;
    if (!clock_parse_http_date(date.ptr ? date : http_header(request, "date"), &signed_ms)) {
        return err_set(err, RC_UNAUTHORIZED, "the x-ms-date header is missing or malformed");
    }
    if (max_u64(signed_ms, now_ms) - min_u64(signed_ms, now_ms) > MAX_CLOCK_SKEW_MS) {
        return err_set(err, RC_FORBIDDEN,
                       "the request was signed more than %u minutes from the server's time",
                       (unsigned)(MAX_CLOCK_SKEW_MS / MINUTE_MS));
    }
    return RC_OK;
}

enum rc cosmos_authorize(const struct signing_key *key, const struct http_message *request,
                         const struct address *address, uint64_t now_ms, struct err *err)
{
    struct buffer token = {0};
    struct buffer text = {0};
    if (!percent_decode(&token, http_header(request, "authorization"))) {
        token.len = 0;
    }
    write_signed_text(&text, request, address);
    struct slice signature;
    enum rc rc = find_signature(buffer_slice(&token), &signature, err);
    if (rc == RC_OK && !signature_matches(key, buffer_slice(&text), signature)) {
        rc = err_set(err, RC_UNAUTHORIZED,
                     "the signature does not match: the key is wrong, or the client signed "
                     "something other than '%.*s'",
                     SLICE_ARG(buffer_slice(&text)));
    }
    buffer_free(&token);
    buffer_free(&text);
    return rc == RC_OK ? check_date(request, now_ms, err) : rc;
}
