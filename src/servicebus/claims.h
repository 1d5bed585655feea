/* claims.h: the scopes that one connection has proved its right to. Zeroed claims are empty. */
#pragma once

#include "servicebus/sas.h"

struct claims {
    struct map by_scope;
};

/* Extends any claim to the same scope. */
enum rc claims_add(struct claims *claims, const struct grant *grant, struct err *err);

bool claims_cover(const struct claims *claims, struct slice path, uint64_t now_ms);

/* Drops those that have expired, and returns when the next one will. NEVER if none is left. */
uint64_t claims_expire(struct claims *claims, uint64_t now_ms);

void claims_free(struct claims *claims);
