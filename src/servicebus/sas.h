/* sas.h: shared access signatures. */
#pragma once

#include "base/signature.h"
#include "servicebus/path.h"

struct grant {
    char scope[PATH_MAX_SIZE + 1];
    uint64_t expires_ms; /* Wall time. */
};

/* Checks that the token is signed with the key, has not expired, and covers the path. */
enum rc sas_verify(const struct signing_key *key, struct slice token, struct slice path,
                   uint64_t now_ms, struct grant *out, struct err *err);
