#include "servicebus/claims.h"

enum {
    MAX_SCOPES = 10000
};
static const size_t MAX_TOKEN_SIZE = 4 * KIB;

/* What was shown, kept so that it can be verified again. */
struct credential {
    struct slice token; /* Absent for a key. */
    struct slice path;
    struct slice host;
    struct slice name;
    struct slice key;
};

struct claim {
    struct list_node node;
    struct grant grant;
    struct buffer credential;
};

/* The claims to one path. It has one for each set of rights and kind of key. */
struct scope {
    struct map_node node;
    struct list claims;
    struct buffer folded_path;
};

static struct claim *claim_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct claim, node);
}

static struct scope *scope_at(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct scope, node) : NULL;
}

static void put_credential(struct buffer *out, const struct credential *credential)
{
    put_optional(out, credential->token);
    put_sized(out, credential->path);
    put_sized(out, credential->host);
    put_sized(out, credential->name);
    put_sized(out, credential->key);
}

static struct credential credential_of(const struct claim *claim)
{
    struct reader reader = {.rest = buffer_slice(&claim->credential)};
    struct credential credential = {.token = take_optional(&reader)};
    credential.path = take_sized(&reader);
    credential.host = take_sized(&reader);
    credential.name = take_sized(&reader);
    credential.key = take_sized(&reader);
    return credential;
}

static enum rc verify(const struct claims *claims, const struct credential *credential,
                      uint64_t now_ms, struct grant *out, struct err *err)
{
    if (credential->token.ptr) {
        TRY(sas_verify(claims->namespaces, credential->token, credential->path, now_ms, out, err));
    } else if (!sas_verify_key(claims->namespaces, credential->host, credential->name,
                               credential->key, out)) {
        return err_set(err, RC_UNAUTHORIZED, "the key is not known");
    }
    if (claims->space && claims->space != out->space) {
        return err_set(err, RC_UNAUTHORIZED, "a connection can use only one namespace");
    }
    return RC_OK;
}

static void drop(struct scope *scope, struct claim *claim)
{
    list_remove(&scope->claims, &claim->node);
    buffer_free(&claim->credential);
    free(claim);
}

/* NULL if there are too many. */
static struct scope *scope_for(struct claims *claims, const struct grant *grant)
{
    /* An entity's key goes no further than the entity, however wide its token. */
    bool is_too_wide = strlen(grant->scope) < strlen(grant->entity);
    struct buffer folded = {0};
    buffer_lowercase(&folded, slice_from(is_too_wide ? grant->entity : grant->scope));
    struct scope *scope = scope_at(map_find(&claims->by_scope, buffer_slice(&folded)));
    if (scope || map_count(&claims->by_scope) >= MAX_SCOPES) {
        buffer_free(&folded);
        return scope;
    }
    scope = NEW(struct scope);
    scope->folded_path = folded;
    map_add(&claims->by_scope, &scope->node, buffer_slice(&scope->folded_path));
    return scope;
}

static enum rc add(struct claims *claims, const struct credential *credential, uint64_t now_ms,
                   struct err *err)
{
    struct grant grant;
    TRY(verify(claims, credential, now_ms, &grant, err));
    claims->space = grant.space;
    claims->has_used_revocable_key |= grant.is_revocable;
    claims->next_expiry_ms =
        min_u64(claims_are_empty(claims) ? NEVER : claims->next_expiry_ms, grant.expires_ms);
    struct scope *scope = scope_for(claims, &grant);
    if (!scope) {
        return err_set(err, RC_QUOTA, "a connection may hold tokens for %d scopes", MAX_SCOPES);
    }
    LIST_EACH (node, &scope->claims) {
        const struct grant *known = &claim_at(node)->grant;
        if (known->rights != grant.rights || strcmp(known->entity, grant.entity) != 0) {
            continue;
        }
        if (known->expires_ms > grant.expires_ms) {
            return RC_OK;
        }
        drop(scope, claim_at(node));
    }
    struct claim *claim = NEW(struct claim);
    claim->grant = grant;
    put_credential(&claim->credential, credential);
    list_append(&scope->claims, &claim->node);
    return RC_OK;
}

enum rc claims_add_token(struct claims *claims, struct slice token, struct slice path,
                         uint64_t now_ms, struct err *err)
{
    if (token.len > MAX_TOKEN_SIZE || path.len > PATH_MAX_SIZE) {
        return err_set(err, RC_UNAUTHORIZED, "a token may have %zu bytes, and its path %d",
                       MAX_TOKEN_SIZE, PATH_MAX_SIZE);
    }
    return add(claims, &(struct credential){token.ptr ? token : SLICE(""), path}, now_ms, err);
}

bool claims_add_key(struct claims *claims, struct slice host, struct slice name, struct slice key)
{
    struct err err;
    return add(claims, &(struct credential){.host = host, .name = name, .key = key}, 0, &err) ==
           RC_OK;
}

static unsigned rights_under(const struct scope *scope, struct slice path, uint64_t now_ms)
{
    unsigned rights = 0;
    LIST_EACH (node, &scope->claims) {
        const struct grant *grant = &claim_at(node)->grant;
        rights |= grant->expires_ms > now_ms ? grant_rights(grant, path) : 0;
    }
    return rights;
}

enum rc claims_check(const struct claims *claims, struct slice path, unsigned needed,
                     uint64_t now_ms, struct err *err)
{
    struct buffer folded = {0};
    buffer_lowercase(&folded, slice_head(path, PATH_MAX_SIZE));
    unsigned rights = 0;
    for (size_t len = 0; len <= folded.len; len++) {
        if (len == 0 || len == path.len || path.ptr[len] == '/') {
            const struct scope *scope =
                scope_at(map_find(&claims->by_scope, slice_of(folded.data, len)));
            rights |= scope ? rights_under(scope, path, now_ms) : 0;
        }
    }
    buffer_free(&folded);
    return rights_check(rights, needed, path, err);
}

enum rc claims_check_current(const struct claims *claims, struct err *err)
{
    return claims->has_used_revocable_key ? broker_check_access_rules(claims->space->broker, err)
                                          : RC_OK;
}

bool claims_need_review(const struct claims *claims)
{
    return claims->space && claims->access_version != broker_access_version(claims->space->broker);
}

/* A namespace's own keys do not change while the server runs. */
static bool still_holds(const struct claims *claims, struct claim *claim, bool keys_changed,
                        uint64_t now_ms)
{
    if (claim->grant.expires_ms <= now_ms) {
        return false;
    }
    struct credential credential = credential_of(claim);
    struct err err;
    return !keys_changed || !claim->grant.is_revocable ||
           verify(claims, &credential, now_ms, &claim->grant, &err) == RC_OK;
}

void claims_review(struct claims *claims, uint64_t now_ms)
{
    bool keys_changed = claims_need_review(claims);
    if (keys_changed) {
        claims->access_version = broker_access_version(claims->space->broker);
    }
    claims->next_expiry_ms = NEVER;
    for (struct map_node *entry = map_first(&claims->by_scope), *next; entry; entry = next) {
        struct scope *scope = scope_at(entry);
        next = map_next(entry);
        LIST_EACH (node, &scope->claims) {
            struct claim *claim = claim_at(node);
            if (still_holds(claims, claim, keys_changed, now_ms)) {
                claims->next_expiry_ms = min_u64(claims->next_expiry_ms, claim->grant.expires_ms);
            } else {
                drop(scope, claim);
            }
        }
        if (scope->claims.count == 0) {
            map_remove(&claims->by_scope, entry);
            buffer_free(&scope->folded_path);
            free(scope);
        }
    }
}

void claims_free(struct claims *claims)
{
    claims->space = NULL;
    claims_review(claims, NEVER);
}
