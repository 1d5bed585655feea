/* sas.h: shared access signatures and keys, and what they allow. Any thread may call. */
#pragma once

#include "broker/namespace.h"
#include "servicebus/path.h"

struct grant {
    struct namespace *space;
    unsigned rights;
    char scope[PATH_MAX_SIZE + 1];
    /* Empty for a namespace's key. An entity's is no good for others whose names start alike. */
    char entity[ENTITY_MAX_NAME_SIZE + 1];
    uint64_t expires_ms; /* Wall time. */
    bool is_revocable;   /* Its key is an entity's, or another region's. */
};

/* Checks that the token is signed with a key of a namespace or of the path's entity, has not
 * expired, and covers the path. The token's host name chooses the namespace if it names one, and
 * otherwise the key does. */
enum rc sas_verify(const struct namespaces *namespaces, struct slice token, struct slice path,
                   uint64_t now_ms, struct grant *out, struct err *err);

/* The same for a key that is shown as it is. `host` may be absent. */
bool sas_verify_key(const struct namespaces *namespaces, struct slice host, struct slice name,
                    struct slice key, struct grant *out);

/* The rights that it gives over a path. */
unsigned grant_rights(const struct grant *grant, struct slice path);

/* Fails with RC_UNAUTHORIZED unless `rights` has at least one of those that are `needed`. */
enum rc rights_check(unsigned rights, unsigned needed, struct slice path, struct err *err);
