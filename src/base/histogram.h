/* histogram.h: how long something takes, counted in fixed buckets.
 * Any thread may add to one, without a lock. A zeroed one is empty. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    HISTOGRAM_BUCKETS = 20,
    HISTOGRAM_STRIPES = 8,
    CACHE_LINE_SIZE = 64
};

/* Cores add to different stripes, and so do not fight over memory. */
struct histogram {
    struct histogram_stripe {
        _Atomic uint64_t buckets[HISTOGRAM_BUCKETS];
        _Atomic uint64_t total_ns;
        char gap[CACHE_LINE_SIZE];
    } stripes[HISTOGRAM_STRIPES];
};

/* Counts the time from that steady moment until now. */
void histogram_add_since(struct histogram *histogram, uint64_t started_ns);

/* What a histogram held at one moment. */
struct distribution {
    uint64_t buckets[HISTOGRAM_BUCKETS];
    uint64_t count;
    double total_seconds;
};

/* Adds the histogram's counts to *sum. */
void histogram_read(const struct histogram *histogram, struct distribution *sum);

/* The longest time that the bucket counts. The last one's is infinite. */
double bucket_limit_seconds(unsigned bucket);

/* What was added between the two readings. */
struct distribution distribution_since(const struct distribution *now,
                                       const struct distribution *before);

/* Estimated within its bucket, as Prometheus does. NaN if nothing was counted. */
double distribution_quantile_seconds(const struct distribution *distribution, double quantile);
