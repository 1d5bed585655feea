/* deed.h: a call to the API, in the words of the audit log. */
#pragma once

#include "audit/entry.h"
#include "operations/access.h"

enum deed {
    DEED_READS,
    DEED_READS_SECRETS,
    DEED_CHANGES
};

/* Fills in the actor, the action and the target, in the exchange's arena. */
void deed_describe(struct audit_entry *entry, struct http_exchange *exchange, enum actor actor);

/* Fills in the outcome, and the detail in the arena. An error's own text may quote the request's
 * body, so only its status is told. The summary may be empty. */
void deed_conclude(struct audit_entry *entry, struct arena *arena, unsigned status,
                   const char *summary);
