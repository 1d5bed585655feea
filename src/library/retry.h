/* retry.h: how long to go on trying, how long to pause, and which servers to leave alone. */
#pragma once

#include "client/channel.h"
#include "library/error.h"

#include <stdatomic.h>

/* The caller's hf_transport, with its defaults filled in. Immutable. */
struct transport {
    char *ca_file;
    uint64_t patience_ms;
    int timeout_ms;
    int query_timeout_ms;
};

/* `given` may be NULL. */
void transport_init(struct transport *transport, const struct hf_transport *given);
void transport_free(struct transport *transport);

/* The endpoint then borrows from the transport. */
void transport_apply(const struct transport *transport, struct endpoint *endpoint);

/* Pauses that double, up to a limit. Each is shortened at random, so that clients spread out. */
struct backoff {
    uint64_t deadline_ms;
    uint64_t next_pause_ms;
};

/* Takes NEVER for one that does not give up. */
struct backoff backoff_start(uint64_t patience_ms);

/* Returns false, having paused less or not at all, if it is time to give up. */
bool backoff_pause(struct backoff *backoff, uint64_t at_least_ms);

/* From now on, the calling thread's pauses end and its retries give up once the flag is set. */
void retry_until_set(const atomic_bool *flag);

/* Returns false, perhaps early, if that flag is set. */
bool pause_for(uint64_t ms);

/* What is known of a region that has others to stand in for it. A zeroed one is in good standing.
 * Any thread may call. */
struct standing {
    _Atomic uint64_t shunned_until_ms; /* 0 while it is well. */
    _Atomic uint64_t failing_since_ms;
};

/* Once a region has been left alone for long enough, one caller is allowed to try it. */
bool standing_allows(struct standing *standing);

/* The longer it has been failing, the longer it is left alone. True if it was well until now. */
bool standing_note_failure(struct standing *standing);
void standing_note_success(struct standing *standing);
