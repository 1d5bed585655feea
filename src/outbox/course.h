/* course.h: relays the records of one range, a run from each lane at a time.
 * Private to this folder. One thread uses it at a time, and its calls block. */
#pragma once

#include "broker/namespace.h"
#include "documents/documents.h"

/* Zero it, and set the first two. */
struct course {
    const struct namespaces *namespaces;
    struct range *range;

    /* Its owner keeps these up to date between runs. */
    struct resource *container;
    struct buffer durable; /* A vector. Records that it does not cover are left for later. */
    bool is_stale;         /* That vector is unknown, and records may lie behind the cursors. */

    struct lane *lanes;
    size_t lane_count;
    uint64_t quiet_until_ms; /* It has just told of parked records. */
};

/* Gives the steady time at which to run it again even if nothing more is written; or NEVER. */
uint64_t course_run(struct course *course);

void course_free(struct course *course);
