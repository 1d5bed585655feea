#include "servicebus/sas.h"

#include "base/encoding.h"
#include "servicebus/service.h"

/* As they were sent, still percent-encoded. */
struct token_fields {
    struct slice resource;
    struct slice signature;
    struct slice expiry;
    struct slice key_name;
};

static enum rc split_token(struct slice token, struct token_fields *out, struct err *err)
{
    *out = (struct token_fields){0};
    if (slice_strip_prefix(&token, "Bearer ")) {
        return err_set(err, RC_UNAUTHORIZED,
                       "Holdfast does not support Microsoft Entra tokens; use a connection string");
    }
    bool is_sas = slice_strip_prefix(&token, "SharedAccessSignature ");
    while (is_sas && token.len > 0) {
        struct slice value = slice_cut(&token, '&');
        struct slice name = slice_cut(&value, '=');
        if (slice_is(name, "sr")) {
            out->resource = value;
        } else if (slice_is(name, "sig")) {
            out->signature = value;
        } else if (slice_is(name, "se")) {
            out->expiry = value;
        } else if (slice_is(name, "skn")) {
            out->key_name = value;
        }
    }
    if (!out->resource.ptr || !out->signature.ptr || !out->expiry.ptr || !out->key_name.ptr) {
        return err_set(err, RC_UNAUTHORIZED,
                       "the token is missing, or is not a SharedAccessSignature with sr, sig, se "
                       "and skn");
    }
    return RC_OK;
}

static bool is_signed(const struct signing_key *key, const struct token_fields *fields)
{
    struct buffer text = {0};
    struct buffer signature = {0};
    buffer_append(&text, fields->resource);
    buffer_byte(&text, '\n');
    buffer_append(&text, fields->expiry);
    bool matches = percent_decode(&signature, fields->signature) &&
                   signature_matches(key, buffer_slice(&text), buffer_slice(&signature));
    buffer_free(&text);
    buffer_free(&signature);
    return matches;
}

/* The resource is an encoded URL, whose path may have escapes of its own. */
static bool read_scope(struct slice resource, char scope[PATH_MAX_SIZE + 1])
{
    struct buffer url = {0};
    struct buffer path = {0};
    bool valid = percent_decode(&url, resource);
    struct slice address = buffer_slice(&url);
    if (!memmem(address.ptr, address.len, "://", strlen("://"))) {
        slice_cut(&address, '/'); /* Without a scheme it still starts with the host. */
    }
    valid = valid && percent_decode(&path, path_of_address(address)) && path.len <= PATH_MAX_SIZE &&
            !memchr(buffer_slice(&path).ptr, '\0', path.len);
    if (valid) {
        memcpy(scope, buffer_slice(&path).ptr, path.len);
        scope[path.len] = '\0';
    }
    buffer_free(&url);
    buffer_free(&path);
    return valid;
}

enum rc sas_verify(const struct signing_key *key, struct slice token, struct slice path,
                   uint64_t now_ms, struct grant *out, struct err *err)
{
    struct token_fields fields;
    TRY(split_token(token, &fields, err));
    if (!slice_is_nocase(fields.key_name, ROOT_KEY_NAME)) {
        return err_set(err, RC_UNAUTHORIZED, "there is no shared access key named '%.*s'",
                       SLICE_ARG(fields.key_name));
    }
    if (!is_signed(key, &fields)) {
        return err_set(err, RC_UNAUTHORIZED, "the token's signature does not match the key");
    }
    uint64_t expiry_seconds = 0;
    if (!slice_to_u64(fields.expiry, &expiry_seconds) || expiry_seconds <= now_ms / SECOND_MS) {
        return err_set(err, RC_UNAUTHORIZED, "the token has expired");
    }
    out->expires_ms = min_u64(expiry_seconds, INT64_MAX / SECOND_MS) * SECOND_MS;
    if (!read_scope(fields.resource, out->scope) || !path_covers(slice_from(out->scope), path)) {
        return err_set(err, RC_UNAUTHORIZED, "the token's scope does not cover '%.*s'",
                       SLICE_ARG(path));
    }
    return RC_OK;
}
