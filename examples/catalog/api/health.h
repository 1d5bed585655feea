/* health.h: whether a router should send requests to this region.
 * A thread of its own makes the checks, so asking costs the database nothing and never waits. */
#pragma once

#include "api/reply.h"
#include "common/stamp.h"

struct health_options {
    unsigned interval_ms;   /* From the end of one round of checks to the next. */
    unsigned deadline_ms;   /* A round that takes longer has failed. */
    const char *drain_file; /* While it exists, the region is unhealthy. It may be NULL. */
};

struct health;

/* Borrows all that it is given. */
enum hf_code health_start(const struct stamp *stamp, struct hf_sender *writes,
                          const struct health_options *options, struct health **out,
                          struct hf_error *error);

/* The latest report, with 200 or 503. Any thread may ask. */
struct reply health_reply(struct health *health);

void health_stop(struct health *health);
