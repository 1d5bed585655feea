#include "base/histogram.h"

#include "base/clock.h"

#include <math.h>
#include <sched.h>

enum {
    LAST_BUCKET = HISTOGRAM_BUCKETS - 1
};

static const uint64_t MICROSECOND_NS = 1000;
static const double SECOND_US = 1e6;

static const uint64_t LIMITS_US[LAST_BUCKET] = {
    10,    25,    50,     100,    250,    500,     1000,    2500,    5000,     10000,
    25000, 50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000,
};

void histogram_add_since(struct histogram *histogram, uint64_t started_ns)
{
    uint64_t ns = clock_steady_ns() - started_ns;
    unsigned bucket = 0;
    while (bucket < LAST_BUCKET && ns > LIMITS_US[bucket] * MICROSECOND_NS) {
        bucket++;
    }
    struct histogram_stripe *stripe =
        &histogram->stripes[(unsigned)sched_getcpu() % HISTOGRAM_STRIPES];
    atomic_fetch_add_explicit(&stripe->buckets[bucket], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&stripe->total_ns, ns, memory_order_relaxed);
}

void histogram_read(const struct histogram *histogram, struct distribution *sum)
{
    for (unsigned i = 0; i < HISTOGRAM_STRIPES; i++) {
        const struct histogram_stripe *stripe = &histogram->stripes[i];
        for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
            uint64_t count = atomic_load(&stripe->buckets[bucket]);
            sum->buckets[bucket] += count;
            sum->count += count;
        }
        uint64_t total_us = atomic_load(&stripe->total_ns) / MICROSECOND_NS;
        sum->total_seconds += (double)total_us / SECOND_US;
    }
}

double bucket_limit_seconds(unsigned bucket)
{
    return bucket < LAST_BUCKET ? (double)LIMITS_US[bucket] / SECOND_US : INFINITY;
}

struct distribution distribution_since(const struct distribution *now,
                                       const struct distribution *before)
{
    struct distribution added = {
        .count = now->count - before->count,
        .total_seconds = now->total_seconds - before->total_seconds,
    };
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        added.buckets[bucket] = now->buckets[bucket] - before->buckets[bucket];
    }
    return added;
}

double distribution_quantile_seconds(const struct distribution *distribution, double quantile)
{
    if (distribution->count == 0) {
        return NAN;
    }
    double rank = quantile * (double)distribution->count;
    double lower = 0;
    for (unsigned bucket = 0; bucket < LAST_BUCKET; bucket++) {
        double count = (double)distribution->buckets[bucket];
        double upper = bucket_limit_seconds(bucket);
        if (count > 0 && rank <= count) {
            return lower + (upper - lower) * rank / count;
        }
        rank -= count;
        lower = upper;
    }
    return lower;
}
