/* claims.h: the rights that one connection has proved. All are in one namespace.
 * A zeroed struct, once it is given the namespaces, has none. */
#pragma once

#include "servicebus/sas.h"

struct claims {
    const struct namespaces *namespaces;
    struct namespace *space; /* NULL until the first claim. */
    struct map by_scope;
    uint64_t access_version; /* Of the broker's rules, when the claims were last reviewed. */
    bool has_used_revocable_key;
    uint64_t next_expiry_ms; /* Wall time. Meaningless while there are none. */
};

enum rc claims_add_token(struct claims *claims, struct slice token, struct slice path,
                         uint64_t now_ms, struct err *err);
bool claims_add_key(struct claims *claims, struct slice host, struct slice name, struct slice key);

static inline bool claims_are_empty(const struct claims *claims)
{
    return map_count(&claims->by_scope) == 0;
}

/* Fails unless they give one of the needed rights over the path. */
enum rc claims_check(const struct claims *claims, struct slice path, unsigned needed,
                     uint64_t now_ms, struct err *err);

/* Fails while they may rest on a key whose withdrawal this node has missed. Cheap. */
enum rc claims_check_current(const struct claims *claims, struct err *err);

/* True if entities' keys have changed since the last review. Cheap. */
bool claims_need_review(const struct claims *claims);

/* Drops those that have expired or whose keys are gone. */
void claims_review(struct claims *claims, uint64_t now_ms);

void claims_free(struct claims *claims);
