#include "servicebus/sas.h"

#include "base/encoding.h"
#include "base/signature.h"
#include "broker/pairing.h"

#include <stdio.h>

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

/* Looks for the rule whose key a client has. */
struct search {
    struct slice host;
    struct slice entity; /* Whose rules to look at; absent for all entities'. */
    struct slice key_name;
    struct slice signed_text; /* Absent where the proof is the key itself. */
    struct slice proof;

    bool name_exists;
    struct grant *grant; /* Its rights are 0 until the rule is found. */
};

static bool is_proved(const struct search *search, struct slice key)
{
    if (key.len == 0) {
        return false;
    }
    return search->signed_text.ptr
               ? signature_matches_secret(key, search->signed_text, search->proof)
               : secrets_equal(key, search->proof);
}

/* Each of these three returns false once it has found the rule. */
static bool try_rule(void *context, struct slice entity, const struct access_rule *rule)
{
    struct search *search = context;
    if (!slice_equal_nocase(rule->name, search->key_name)) {
        return true;
    }
    search->name_exists = true;
    if (!is_proved(search, rule->primary_key) && !is_proved(search, rule->secondary_key)) {
        return true;
    }
    search->grant->rights = rule->rights;
    snprintf(search->grant->entity, sizeof search->grant->entity, "%.*s", SLICE_ARG(entity));
    return false;
}

static bool try_namespace_rules(struct search *search, const struct access_rules *access)
{
    size_t tried = 0;
    while (tried < access->count && try_rule(search, SLICE(""), &access->rules[tried])) {
        tried++;
    }
    return tried == access->count;
}

static bool try_key_set(void *search, const struct key_set *set)
{
    return try_namespace_rules(search, &set->access);
}

static bool search_namespace(struct search *search, struct namespace *space)
{
    search->grant->space = space;
    search->grant->is_revocable = try_namespace_rules(search, &space->access);
    if (search->grant->rights == 0) {
        broker_visit_key_sets(space->broker, try_key_set, search);
    }
    if (search->grant->rights == 0) {
        broker_visit_access_rules(space->broker, search->entity, try_rule, search);
    }
    return search->grant->rights != 0;
}

static bool find_rule(struct search *search, const struct namespaces *namespaces)
{
    size_t named = namespace_index_of_host(namespaces, host_of_authority(search->host));
    search->grant->rights = 0;
    if (named < namespaces->count) {
        return search_namespace(search, &namespaces->items[named]);
    }
    for (size_t i = 0; i < namespaces->count; i++) {
        if (search_namespace(search, &namespaces->items[i])) {
            return true;
        }
    }
    return false;
}

/* The scope is the URL's path, which may have escapes of its own. A scheme is optional. */
static bool split_resource(struct slice url, struct slice *host, char scope[PATH_MAX_SIZE + 1])
{
    const char *scheme_end = memmem(url.ptr, url.len, "://", strlen("://"));
    if (scheme_end) {
        url = slice_after(url, (size_t)(scheme_end - url.ptr) + strlen("://"));
    }
    *host = slice_cut(&url, '/');
    struct buffer path = {0};
    bool valid = percent_decode(&path, path_of_address(url)) && path.len <= PATH_MAX_SIZE &&
                 !memchr(buffer_slice(&path).ptr, '\0', path.len);
    snprintf(scope, PATH_MAX_SIZE + 1, "%.*s", SLICE_ARG(buffer_slice(&path)));
    buffer_free(&path);
    return valid;
}

static enum rc check_signature(const struct namespaces *namespaces,
                               const struct token_fields *fields, struct slice path,
                               struct grant *out, struct err *err)
{
    struct buffer url = {0};
    struct buffer text = {0};
    struct buffer signature = {0};
    struct search search = {.entity = path.len > 0 ? path_owner(path) : SLICE(""),
                            .key_name = fields->key_name,
                            .grant = out};
    buffer_append(&text, fields->resource);
    buffer_byte(&text, '\n');
    buffer_append(&text, fields->expiry);
    bool well_formed = percent_decode(&url, fields->resource) &&
                       split_resource(buffer_slice(&url), &search.host, out->scope) &&
                       percent_decode(&signature, fields->signature);
    search.signed_text = buffer_slice(&text);
    search.proof = buffer_slice(&signature);
    bool found = well_formed && find_rule(&search, namespaces);
    buffer_free(&url);
    buffer_free(&text);
    buffer_free(&signature);
    if (!well_formed) {
        return err_set(err, RC_UNAUTHORIZED, "the token's resource or signature is malformed");
    }
    if (!search.name_exists) {
        return err_set(err, RC_UNAUTHORIZED,
                       "there is no shared access key named '%.*s' for '%.*s'",
                       SLICE_ARG(fields->key_name), SLICE_ARG(path));
    }
    return found ? RC_OK
                 : err_set(err, RC_UNAUTHORIZED, "the token's signature does not match the key");
}

enum rc sas_verify(const struct namespaces *namespaces, struct slice token, struct slice path,
                   uint64_t now_ms, struct grant *out, struct err *err)
{
    struct token_fields fields;
    TRY(split_token(token, &fields, err));
    TRY(check_signature(namespaces, &fields, path, out, err));
    uint64_t expiry_seconds = 0;
    if (!slice_to_u64(fields.expiry, &expiry_seconds) || expiry_seconds <= now_ms / SECOND_MS) {
        return err_set(err, RC_UNAUTHORIZED, "the token has expired");
    }
    out->expires_ms = min_u64(expiry_seconds, INT64_MAX / SECOND_MS) * SECOND_MS;
    if (grant_rights(out, path) == 0) {
        return err_set(err, RC_UNAUTHORIZED, "the token's scope does not cover '%.*s'",
                       SLICE_ARG(path));
    }
    return RC_OK;
}

bool sas_verify_key(const struct namespaces *namespaces, struct slice host, struct slice name,
                    struct slice key, struct grant *out)
{
    *out = (struct grant){.expires_ms = NEVER};
    struct search search = {.host = host, .key_name = name, .proof = key, .grant = out};
    return find_rule(&search, namespaces);
}

unsigned grant_rights(const struct grant *grant, struct slice path)
{
    bool covered = path_covers(slice_from(grant->scope), path) &&
                   (!grant->entity[0] || slice_is_nocase(path_owner(path), grant->entity));
    return covered ? grant->rights : 0;
}

enum rc rights_check(unsigned rights, unsigned needed, struct slice path, struct err *err)
{
    if (rights & needed) {
        return RC_OK;
    }
    if (rights == 0) {
        return err_set(err, RC_UNAUTHORIZED, "no valid token has been put for '%.*s'",
                       SLICE_ARG(path));
    }
    const char *name = needed & RIGHT_SEND ? "Send" : "Manage";
    return err_set(err, RC_UNAUTHORIZED, "the key lacks the right %s over '%.*s'",
                   needed & RIGHT_LISTEN ? "Listen" : name, SLICE_ARG(path));
}
