#include "server/scaler.h"

#include "base/machine.h"
#include "base/pool.h"
#include "base/report.h"

#include <inttypes.h>

struct watch {
    struct alarm alarm;
    struct pool *pool;
    struct namespace *space;
    struct autoscale scale;
};

struct scaler {
    struct pool *pool;
    struct watch watches[];
};

static struct autoscale_reading measure(const struct throttle *throttle)
{
    struct machine_usage usage = machine_usage();
    return (struct autoscale_reading){
        .now_ms = clock_steady_ms(),
        .cpu_ns = usage.cpu_ns,
        .spent_us = {throttle->spent_us[DIRECTION_IN], throttle->spent_us[DIRECTION_OUT]},
        .resident_bytes = usage.resident_bytes,
        .machine_cores = machine_cores(),
        .machine_bytes = machine_memory(),
    };
}

static void end_window(struct alarm *alarm)
{
    struct watch *watch = CONTAINER_OF(alarm, struct watch, alarm);
    struct namespace *space = watch->space;
    struct autoscale *scale = &watch->scale;
    struct autoscale_reading reading = measure(&space->throttle);
    autoscale_step(scale, &space->autoscale, &reading);
    uint64_t before = atomic_exchange(&space->throttle.units, scale->units);
    if (scale->units != before) {
        report(SEVERITY_INFO,
               "the namespace '%.*s' goes from %" PRIu64 " to %" PRIu64
               " messaging units, at %.0f%% of their CPU, %.0f%% of their memory and %.0f%% of "
               "their traffic",
               SLICE_ARG(space->name), before, scale->units, scale->usage.cpu, scale->usage.memory,
               scale->usage.traffic);
    }
    pool_set_alarm(watch->pool, alarm, space->autoscale.window_ms);
}

struct scaler *scaler_start(const struct namespaces *namespaces)
{
    struct scaler *scaler =
        mem_zeroed(1, sizeof *scaler + namespaces->count * sizeof(struct watch));
    scaler->pool = pool_new("scaler", 1);
    for (size_t i = 0; i < namespaces->count; i++) {
        struct namespace *space = &namespaces->items[i];
        if (space->autoscale.max_units > 0) {
            struct autoscale scale = {space->throttle.units, measure(&space->throttle)};
            scaler->watches[i] = (struct watch){{.ring = end_window}, scaler->pool, space, scale};
            pool_set_alarm(scaler->pool, &scaler->watches[i].alarm, space->autoscale.window_ms);
        }
    }
    return scaler;
}

void scaler_stop(struct scaler *scaler)
{
    if (scaler) {
        pool_free(scaler->pool);
        free(scaler);
    }
}
