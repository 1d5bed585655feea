/* session.h: how a client that has seen one region is never shown less by another.
 * Its marks are, for one range, the highest number of each member that it may have seen. Any thread
 * may call, and nothing here blocks. */
#pragma once

#include "documents/documents.h"

struct session_marks {
    uint64_t numbers[MAX_REGIONS];
};

/* Call after an operation on the range. The marks cover all that it can have shown. */
struct session_marks session_marks_of(const struct range *range);

/* False if the range may lack some of those writes. Those of removed regions are waived. Where this
 * node cannot tell, it asks the range's shard, so that a later call can. */
bool session_is_served(const struct resource *container, struct range *range,
                       const struct session_marks *marks);

/* A write waits for the marks only so long, and then goes ahead as concurrent with what is missing.
 * These spare later writes that wait. */
void session_give_up(struct range *range, const struct session_marks *marks);
bool session_was_given_up(const struct range *range, const struct session_marks *marks);
