/* meters.h: what a node's protocols count as they serve. Any thread may add to them. */
#pragma once

#include "base/histogram.h"

enum metered_operation {
    METERED_READ, /* The first four are requests to the document database. */
    METERED_WRITE,
    METERED_QUERY,
    METERED_OTHER,
    METERED_SEND, /* A transfer to a queue, topic or hub. */
    METERED_OPERATIONS
};

enum failure_cause {
    FAILURE_CLIENT,
    FAILURE_THROTTLED,
    FAILURE_SERVER,
    FAILURE_CAUSES
};

/* Zeroed, they are ready. */
struct meters {
    struct histogram latencies[METERED_OPERATIONS];
    _Atomic uint64_t failures[METERED_OPERATIONS][FAILURE_CAUSES];
};
