/* authorization.c: checks a request's signature, and issues resource tokens.
 * A resource token's signature field is "signature;origin.permission.version.container.expiry;". */
#include "base/encoding.h"
#include "cosmos/call.h"

#include <inttypes.h>

static const uint64_t MAX_CLOCK_SKEW_MS = 15 * MINUTE_MS;

enum {
    MIN_TOKEN_SECONDS = 600,
    DEFAULT_TOKEN_SECONDS = 3600,
    MAX_TOKEN_SECONDS = 86400
};

/* Takes the decoded header: "type=master&ver=1.0&sig=...". */
static struct slice field_of(struct slice header, const char *name)
{
    while (header.len > 0) {
        struct slice value = slice_cut(&header, '&');
        if (slice_is(slice_cut(&value, '='), name)) {
            return value;
        }
    }
    return SLICE_NONE;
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

static enum rc check_key(struct call *call, struct slice signature)
{
    struct buffer text = {0};
    write_signed_text(&text, call->exchange->request, &call->address);
    enum account_key key = keyring_find_signer(call->service->keys, buffer_slice(&text), signature);
    if (key == ACCOUNT_KEYS) {
        err_set(&call->err, RC_UNAUTHORIZED,
                "the signature does not match: the key is wrong, or the client signed something "
                "other than '%.*s'",
                SLICE_ARG(buffer_slice(&text)));
    }
    buffer_free(&text);
    call->read_only = key >= ACCOUNT_KEY_PRIMARY_READ_ONLY;
    return key == ACCOUNT_KEYS ? RC_UNAUTHORIZED
                               : check_date(call->exchange->request, clock_wall_ms(), &call->err);
}

static uint64_t take_number(struct slice *claims)
{
    uint64_t number = 0;
    return slice_to_u64(slice_cut(claims, '.'), &number) ? number : 0;
}

static enum rc check_token(struct call *call, struct slice token)
{
    struct documents *documents = call->service->documents;
    struct slice signature = slice_cut(&token, ';');
    struct slice claims = slice_cut(&token, ';');
    /* Claims have no line breaks and a request's signed text has, so neither passes for the other.
     */
    if (!slice_is_alphanumeric_or(claims, ".") ||
        keyring_find_signer(call->service->keys, claims, signature) != ACCOUNT_KEY_PRIMARY ||
        take_number(&claims) != documents_account_id(documents)) {
        return err_set(&call->err, RC_UNAUTHORIZED,
                       "the resource token is not this account's, or its key has been rotated");
    }
    call->granted = documents_find(documents, (uint32_t)take_number(&claims));
    if (!call->granted || call->granted->kind != RESOURCE_PERMISSION ||
        call->granted->version.number != take_number(&claims)) {
        return err_set(&call->err, RC_UNAUTHORIZED,
                       "the resource token's permission has been changed or deleted");
    }
    call->granted_container = (uint32_t)take_number(&claims);
    if (take_number(&claims) <= clock_wall_ms() / SECOND_MS) {
        return err_set(&call->err, RC_FORBIDDEN, "the resource token has expired");
    }
    return RC_OK;
}

static enum rc check_header(struct call *call, struct slice header)
{
    struct slice type = field_of(header, "type");
    struct slice signature = field_of(header, "sig");
    if (slice_is(type, "master") && signature.ptr) {
        return check_key(call, signature);
    }
    if (slice_is(type, "resource")) {
        return check_token(call, signature);
    }
    return err_set(&call->err, RC_UNAUTHORIZED, "%s",
                   slice_is(type, "aad")
                       ? "Holdfast does not support Microsoft Entra tokens; use the account key"
                       : "the Authorization header is missing or malformed");
}

enum rc call_authenticate(struct call *call)
{
    struct buffer header = {0};
    if (!percent_decode(&header, call_header(call, "authorization"))) {
        header.len = 0;
    }
    enum rc rc = check_header(call, buffer_slice(&header));
    buffer_free(&header);
    return rc;
}

enum rc call_token_lifetime(struct call *call, uint64_t *seconds)
{
    struct slice asked = call_header(call, "x-ms-documentdb-expiry-seconds");
    *seconds = DEFAULT_TOKEN_SECONDS;
    if (asked.ptr && (!slice_to_u64(asked, seconds) || *seconds < MIN_TOKEN_SECONDS ||
                      *seconds > MAX_TOKEN_SECONDS)) {
        return err_set(&call->err, RC_INVALID, "a resource token lasts from %d to %d seconds",
                       MIN_TOKEN_SECONDS, MAX_TOKEN_SECONDS);
    }
    return RC_OK;
}

enum rc call_write_permission(struct call *call, struct buffer *out,
                              const struct resource *permission)
{
    uint64_t seconds = 0;
    uint32_t container = 0;
    TRY(call_token_lifetime(call, &seconds));
    TRY(call_find_grant(call, permission, &container));
    char *claims =
        mem_printf("%" PRIu64 ".%" PRIu32 ".%" PRIu64 ".%" PRIu32 ".%" PRIu64,
                   documents_account_id(call->service->documents), permission->number,
                   permission->version.number, container, clock_wall_ms() / SECOND_MS + seconds);
    resource_write_json(out, permission);
    out->len--;
    buffer_text(out, ",\"_token\":\"type=resource&ver=1&sig=");
    keyring_sign(call->service->keys, slice_from(claims), out);
    buffer_printf(out, ";%s;\"}", claims);
    free(claims);
    return RC_OK;
}
