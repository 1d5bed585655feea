/* horizon.h: which of a container's items have expired.
 * The clock and the default time to live move the horizon, and only ever forwards. So what has once
 * expired stays so, whatever becomes of either, and need not have been removed yet. The exception
 * is range_set_agree. */
#pragma once

#include "documents/version.h"

/* In seconds since the epoch. A zeroed horizon has passed nothing. */
struct horizon {
    /* Items with their own time to live have expired if that ran out by this second. */
    uint64_t due_through;
    /* Items without one have expired if they were last written by this second, an earlier one. */
    uint64_t written_through;
};

void horizon_advance(struct horizon *horizon, int32_t default_ttl, uint64_t now_ms);

bool horizon_has_passed(struct horizon horizon, const struct version *version);

void horizon_put(struct buffer *out, struct horizon horizon);
struct horizon horizon_take(struct reader *reader);

/* False for a container that has never had a default time to live. */
static inline bool horizon_has_moved(struct horizon horizon)
{
    return horizon.due_through > 0;
}

/* A version with an earlier time could have expired as it was written. */
uint64_t horizon_earliest_write_ms(struct horizon horizon);
