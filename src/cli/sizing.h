/* sizing.h: the arithmetic of `holdfast plan`, kept step by step so that it can be shown. */
#pragma once

#include "base/error.h"

enum {
    MAX_STEPS = 16,
    WORKING_SIZE = 200
};

struct demand {
    double message_bytes;
    double peak_per_second; /* Over all stamps. */
    double stamps;
    double failures;
    double utilization; /* The share of capacity that the peak may take. */
    bool has_sessions;
    bool detects_duplicates;
};

struct sizing_step {
    const char *name; /* For programs. */
    const char *label;
    char working[WORKING_SIZE];
    double value;
};

/* Zero it first. */
struct sizing {
    struct sizing_step steps[MAX_STEPS];
    size_t count;
};

/* `feature_cost` is the share of a unit's throughput that each feature is taken to cost. */
void sizing_from_units(struct sizing *sizing, const struct demand *demand, double feature_cost);

/* Messages a second, as measured with each feature alone. Those that are not needed are 0. */
struct measured_rates {
    double plain;
    double sessions;
    double duplicates;
};

void sizing_from_bench(struct sizing *sizing, const struct demand *demand,
                       struct measured_rates rates);
