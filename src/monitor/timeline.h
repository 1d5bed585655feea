/* timeline.h: the last minutes, as points for a chart. It has no lock of its own. */
#pragma once

#include "monitor/vitals.h"

#define TIMELINE_STEP_MS (2 * SECOND_MS)

enum {
    TIMELINE_POINTS = 300
};

enum point_value {
    POINT_REQUESTS, /* The first six are for a second. */
    POINT_REQUEST_UNITS,
    POINT_THROTTLED,
    POINT_MESSAGES_IN,
    POINT_MESSAGES_OUT,
    POINT_EVENTS_IN,
    POINT_LATENCY_P50,
    POINT_LATENCY_P99,
    POINT_ACTIVE_MESSAGES,
    POINT_DEAD_LETTERS,
    POINT_OUTBOX_BACKLOG,
    POINT_REPLICATION_LAG,
    POINT_CPU,
    POINT_MEMORY,
    POINT_VALUES
};

struct point {
    uint64_t wall_ms;
    uint64_t steady_ms;
    double values[POINT_VALUES];
    uint64_t server_failures; /* Since the point before. */
};

/* Zeroed, it is empty. */
struct timeline {
    struct point points[TIMELINE_POINTS]; /* A ring. */
    uint64_t count;                       /* Ever added. */

    /* As of the last point. */
    struct vitals vitals;
    struct region_totals totals;
};

/* Adds a point, unless the last is less than a step old. The first call only sets the start. */
void timeline_record(struct timeline *timeline, const struct vitals *vitals,
                     const struct region_totals *totals, uint64_t wall_ms);

/* How many operations the server has failed since that steady time, and up to these vitals. */
uint64_t timeline_server_failures(const struct timeline *timeline, const struct vitals *vitals,
                                  uint64_t since_ms);

/* Appends a JSON array, the oldest first. */
void timeline_write(const struct timeline *timeline, struct buffer *out, uint64_t now_ms);
