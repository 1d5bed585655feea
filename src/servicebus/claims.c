#include "servicebus/claims.h"

enum {
    MAX_CLAIMS = 10000
};

struct claim {
    struct map_node node;
    uint64_t expires_ms;
    char scope[]; /* In lower case. */
};

static struct claim *claim_of(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct claim, node) : NULL;
}

enum rc claims_add(struct claims *claims, const struct grant *grant, struct err *err)
{
    size_t len = strlen(grant->scope);
    struct claim *claim = mem_zeroed(1, sizeof *claim + len);
    for (size_t i = 0; i < len; i++) {
        claim->scope[i] = ascii_lower(grant->scope[i]);
    }
    struct claim *known = claim_of(map_find(&claims->by_scope, slice_of(claim->scope, len)));
    if (known) {
        known->expires_ms = max_u64(known->expires_ms, grant->expires_ms);
        free(claim);
        return RC_OK;
    }
    if (map_count(&claims->by_scope) >= MAX_CLAIMS) {
        free(claim);
        return err_set(err, RC_QUOTA, "a connection may hold tokens for %d scopes", MAX_CLAIMS);
    }
    claim->expires_ms = grant->expires_ms;
    map_add(&claims->by_scope, &claim->node, slice_of(claim->scope, len));
    return RC_OK;
}

bool claims_cover(const struct claims *claims, struct slice path, uint64_t now_ms)
{
    struct buffer folded = {0};
    buffer_lowercase(&folded, path);
    bool covered = false;
    for (size_t len = 0; len <= path.len && !covered; len++) {
        if (len == 0 || len == path.len || path.ptr[len] == '/') {
            struct claim *claim = claim_of(map_find(&claims->by_scope, slice_of(folded.data, len)));
            covered = claim && claim->expires_ms > now_ms;
        }
    }
    buffer_free(&folded);
    return covered;
}

uint64_t claims_expire(struct claims *claims, uint64_t now_ms)
{
    uint64_t next_ms = NEVER;
    for (struct map_node *node = map_first(&claims->by_scope), *next; node; node = next) {
        next = map_next(node);
        if (claim_of(node)->expires_ms <= now_ms) {
            map_remove(&claims->by_scope, node);
            free(claim_of(node));
        } else {
            next_ms = min_u64(next_ms, claim_of(node)->expires_ms);
        }
    }
    return next_ms;
}

void claims_free(struct claims *claims)
{
    claims_expire(claims, NEVER);
}
