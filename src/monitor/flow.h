/* flow.h: how work has lately moved through a queue, subscription or consumer group, and how many
 * workers that calls for. It is told the time.
 *
 * A worker is whatever handles one thing at a time: a message, a session, or some partitions. */
#pragma once

#include "base/clock.h"

/* What one look at it shows. */
struct flow_reading {
    uint64_t arrived; /* These two only rise, but for a restart. */
    uint64_t completed;
    uint64_t backlog;
    uint64_t oldest_ms;  /* How long the oldest of the backlog has waited. */
    uint64_t workers;    /* That have work in hand; or, of a consumer group, own a partition. */
    uint64_t partitions; /* Of a consumer group; otherwise 0. */
};

/* Zeroed, it has seen nothing. Times are steady. */
struct flow {
    struct flow_reading last;
    uint64_t last_ms;

    /* Sums in which the past fades. */
    double seconds;
    double arrivals;
    double completions;
    double worked_seconds; /* These two fade only while work is being completed. */
    double worked_on;

    double seconds_each; /* That a worker needs for a message; 0 until that has been seen. */
    uint64_t arrived_ms; /* When something last arrived; 0 if nothing has been seen to. */
    uint64_t progressed_ms;
    uint64_t growing_since_ms; /* 0 unless more is arriving than is completed. */
};

/* How long a backlog is given to go, unless the asker says. */
#define DEFAULT_CATCH_UP_MS MINUTE_MS

void flow_advance(struct flow *flow, struct flow_reading reading, uint64_t now_ms);

/* In a second. */
double flow_arrival_rate(const struct flow *flow);
double flow_completion_rate(const struct flow *flow);

/* How long there has been a backlog of which nothing was completed. */
uint64_t flow_stalled_ms(const struct flow *flow);

/* How long the backlog has been growing. */
uint64_t flow_growing_ms(const struct flow *flow);

/* Enough to keep up with what arrives, and to clear the backlog in that time. */
uint64_t flow_recommend_workers(const struct flow *flow, uint64_t catch_up_ms);

/* 0 if the counter has started again. */
static inline uint64_t counted_since(uint64_t now, uint64_t before)
{
    return now - min_u64(before, now);
}

static inline double seconds_of(uint64_t ms)
{
    return (double)ms / (double)SECOND_MS;
}
