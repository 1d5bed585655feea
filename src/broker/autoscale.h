/* autoscale.h: when a namespace's messaging units rise and fall. It is told the time and all that
 * is measured, and changes no throttle itself.
 *
 * The maximum number of units stands for the whole machine, and fewer for that share of its cores
 * and memory. So, as in Azure, doubling the units halves the usage. */
#pragma once

#include "base/clock.h"
#include "broker/throttle.h"

/* In percent. The low one is under half the high one, so that no step undoes the last. */
struct thresholds {
    uint64_t low;
    uint64_t high;
};

struct autoscale_rule {
    uint64_t min_units;
    uint64_t max_units;    /* 0 if the units are fixed. */
    struct thresholds cpu; /* For the traffic too. */
    struct thresholds memory;
    uint64_t window_ms;     /* Usage is averaged over so long. */
    uint64_t fall_after_ms; /* Of windows in which all of it was low. */
};

/* The thresholds are those of Microsoft's example for CPU. */
#define AUTOSCALE_DEFAULTS                           \
    ((struct autoscale_rule){.cpu = {25, 75},        \
                             .memory = {25, 75},     \
                             .window_ms = MINUTE_MS, \
                             .fall_after_ms = 5 * MINUTE_MS})

struct autoscale_reading {
    uint64_t now_ms; /* Steady. */
    uint64_t cpu_ns; /* These two only ever grow. */
    uint64_t spent_us[DIRECTIONS];
    uint64_t resident_bytes;
    double machine_cores;
    uint64_t machine_bytes;
};

/* Each in percent of what the units stand for. */
struct unit_usage {
    double cpu;
    double memory;
    double traffic;
};

/* Set the first two, and zero the rest. */
struct autoscale {
    uint64_t units;
    struct autoscale_reading last;
    struct unit_usage usage; /* In the last window, of the units that it had. */
    uint64_t calm_ms;
};

/* Ends a window, and may double or halve the units. The reading is later than the last. */
void autoscale_step(struct autoscale *scale, const struct autoscale_rule *rule,
                    const struct autoscale_reading *reading);
