#include "broker/autoscale.h"

static const double PERCENT = 100;
static const double MILLISECOND_US = 1000;

static struct unit_usage usage_between(const struct autoscale_reading *start,
                                       const struct autoscale_reading *end, double share)
{
    double elapsed_ms = (double)(end->now_ms - start->now_ms);
    double cpu_ms = (double)(end->cpu_ns - start->cpu_ns) / MILLISECOND_NS;
    uint64_t spent_us = max_u64(end->spent_us[DIRECTION_IN] - start->spent_us[DIRECTION_IN],
                                end->spent_us[DIRECTION_OUT] - start->spent_us[DIRECTION_OUT]);
    return (struct unit_usage){
        .cpu = PERCENT * cpu_ms / (elapsed_ms * end->machine_cores * share),
        .memory = PERCENT * (double)end->resident_bytes / ((double)end->machine_bytes * share),
        .traffic = PERCENT * (double)spent_us / (elapsed_ms * MILLISECOND_US),
    };
}

static bool is_any_high(struct unit_usage usage, const struct autoscale_rule *rule)
{
    return usage.cpu > (double)rule->cpu.high || usage.traffic > (double)rule->cpu.high ||
           usage.memory > (double)rule->memory.high;
}

static bool is_all_low(struct unit_usage usage, const struct autoscale_rule *rule)
{
    return usage.cpu < (double)rule->cpu.low && usage.traffic < (double)rule->cpu.low &&
           usage.memory < (double)rule->memory.low;
}

void autoscale_step(struct autoscale *scale, const struct autoscale_rule *rule,
                    const struct autoscale_reading *reading)
{
    uint64_t elapsed_ms = reading->now_ms - scale->last.now_ms;
    double share = (double)scale->units / (double)rule->max_units;
    scale->usage = usage_between(&scale->last, reading, share);
    scale->last = *reading;
    scale->calm_ms = is_all_low(scale->usage, rule) ? scale->calm_ms + elapsed_ms : 0;
    if (is_any_high(scale->usage, rule)) {
        scale->units = min_u64(2 * scale->units, rule->max_units);
    } else if (scale->calm_ms >= rule->fall_after_ms) {
        scale->units = max_u64((scale->units + 1) / 2, rule->min_units);
        scale->calm_ms = 0;
    }
}
