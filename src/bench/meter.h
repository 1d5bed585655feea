/* meter.h: times a run, counts its operations and their latencies, and shows its progress. */
#pragma once

#include "base/terminal.h"

#include <signal.h>

/* Each power of two of nanoseconds is split into 2^METER_PRECISION_BITS buckets. */
enum {
    METER_PRECISION_BITS = 6,
    METER_BUCKETS = 64 << METER_PRECISION_BITS
};

struct meter {
    const char *label;
    uint64_t started_ns;
    uint64_t ends_ns;
    uint64_t last_ns; /* When the latest operation ended. */
    struct status_line status;
    uint64_t count;
    uint64_t buckets[METER_BUCKETS];
};

/* A signal handler sets this, and every run then ends early. */
extern volatile sig_atomic_t meter_interrupted;

/* Takes NEVER for a run that ends by a count instead. */
void meter_start(struct meter *meter, const char *label, uint64_t duration_ms);

/* False once it is time to start no more operations. Redraws the progress line on a terminal. */
bool meter_is_running(struct meter *meter);

/* Counts an operation that has just ended. */
void meter_record(struct meter *meter, uint64_t started_ns);

/* Counts operations that began and ended together. */
void meter_record_many(struct meter *meter, uint64_t started_ns, uint64_t count);

double meter_seconds(const struct meter *meter);
double meter_rate(const struct meter *meter);

/* Within 1%. */
double meter_percentile_ms(const struct meter *meter, unsigned percent);
