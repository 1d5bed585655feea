/* postgres_primary.h: knows which of a URL's hosts is the primary, and notices when that changes.
 *
 * Each host has a scout on a thread of its own, so a silent one holds up no other. Scouts go out
 * only when callers pass by: often while those are kept waiting, seldom otherwise, and never for
 * a store that nobody uses. Any thread may call. */
#pragma once

#include "store/postgres_link.h"

struct pg_primary;

/* Connects to nothing yet. The caller owns *out, and frees it after the last of its links. */
enum rc pg_primary_new(const char *url, struct pg_primary **out, struct err *err);
void pg_primary_free(struct pg_primary *self); /* Accepts NULL. */

/* Opens a link, whose statements fail as soon as another server is seen to have taken over.
 * During an outage it fails at once, and only the scouts call PostgreSQL. */
enum rc pg_primary_connect(struct pg_primary *self, struct pg_link **out, struct err *err);

/* Whether an idle link still leads to the primary. Never blocks. */
bool pg_primary_is_reached_by(struct pg_primary *self, const struct pg_link *link);

/* True, with a sentence, if the primary had no synchronous standby when it was last asked.
 * Never blocks. */
bool pg_primary_lacks_standby(struct pg_primary *self, struct err *warning);
