#include "bench/meter.h"

#include "base/clock.h"

#include <inttypes.h>

enum {
    BUCKETS_PER_DOUBLING = 1 << METER_PRECISION_BITS,
    TOP_BIT = 63,
    WHOLE_PERCENT = 100
};

volatile sig_atomic_t meter_interrupted;

void meter_start(struct meter *meter, const char *label, uint64_t duration_ms)
{
    uint64_t now_ns = clock_steady_ns();
    *meter = (struct meter){
        .label = label,
        .started_ns = now_ns,
        .last_ns = now_ns,
        .ends_ns = duration_ms == NEVER ? NEVER : now_ns + duration_ms * MILLISECOND_NS,
        .status = status_line_new(),
    };
}

bool meter_is_running(struct meter *meter)
{
    uint64_t now_ns = clock_steady_ns();
    if (status_line_is_due(&meter->status, now_ns)) {
        status_line_draw("%s: %.1f s, %" PRIu64 " done, %.0f a second", meter->label,
                         meter_seconds(meter), meter->count, meter_rate(meter));
    }
    return now_ns < meter->ends_ns && !meter_interrupted;
}

static size_t bucket_of(uint64_t ns)
{
    if (ns < BUCKETS_PER_DOUBLING) {
        return ns;
    }
    size_t shift = (size_t)(TOP_BIT - __builtin_clzll(ns) - METER_PRECISION_BITS);
    return shift * BUCKETS_PER_DOUBLING + (ns >> shift);
}

static uint64_t middle_of(size_t bucket)
{
    size_t shift = bucket < BUCKETS_PER_DOUBLING ? 0 : bucket / BUCKETS_PER_DOUBLING - 1;
    uint64_t lowest = (bucket - shift * BUCKETS_PER_DOUBLING) << shift;
    return lowest + ((uint64_t)1 << shift) / 2;
}

void meter_record_many(struct meter *meter, uint64_t started_ns, uint64_t count)
{
    meter->last_ns = clock_steady_ns();
    meter->count += count;
    meter->buckets[bucket_of(meter->last_ns - started_ns)] += count;
}

void meter_record(struct meter *meter, uint64_t started_ns)
{
    meter_record_many(meter, started_ns, 1);
}

double meter_seconds(const struct meter *meter)
{
    return (double)(meter->last_ns - meter->started_ns) / (double)(SECOND_MS * MILLISECOND_NS);
}

double meter_rate(const struct meter *meter)
{
    return meter->count == 0 ? 0 : (double)meter->count / meter_seconds(meter);
}

double meter_percentile_ms(const struct meter *meter, unsigned percent)
{
    size_t bucket = 0;
    for (uint64_t seen = meter->buckets[0]; seen * WHOLE_PERCENT < meter->count * percent;) {
        seen += meter->buckets[++bucket];
    }
    return (double)middle_of(bucket) / (double)MILLISECOND_NS;
}
