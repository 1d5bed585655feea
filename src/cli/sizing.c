#include "cli/sizing.h"

#include "broker/throttle.h"
#include "cli/quantity.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

/* For one namespace in Azure. */
static const double MAX_MESSAGING_UNITS = 16;
static const double MAX_EVENT_BYTES = MIB;

/* So that an exact fit is not rounded up for the error in its last bit. */
static const double TOLERANCE = 1e-12;

#define SHOW(value) quantity_show((double)(value)).text

struct stamp_load {
    double per_second;
    double megabytes;
};

/* Returns the value. */
__attribute__((format(printf, 5, 6))) static double step(struct sizing *sizing, const char *name,
                                                         const char *label, double value,
                                                         const char *working, ...)
{
    struct sizing_step *added = &sizing->steps[sizing->count++];
    *added = (struct sizing_step){name, label, .value = value};
    va_list arguments;
    va_start(arguments, working);
    vsnprintf(added->working, sizeof added->working, working, arguments);
    va_end(arguments);
    return value;
}

static double round_up(double value)
{
    return ceil(value * (1 - TOLERANCE));
}

static struct stamp_load load_after_failover(struct sizing *sizing, const struct demand *demand)
{
    double left = step(sizing, "survivingStamps", "Stamps left after failover",
                       demand->stamps - demand->failures, "%s - %s", SHOW(demand->stamps),
                       SHOW(demand->failures));
    double rate =
        step(sizing, "messagesPerSecond", "Peak messages/s per stamp",
             demand->peak_per_second / left, "%s / %s", SHOW(demand->peak_per_second), SHOW(left));
    double megabytes = step(sizing, "megabytesPerSecond", "Peak MB/s per stamp",
                            rate * demand->message_bytes / MIB, "%s x %s bytes / %s", SHOW(rate),
                            SHOW(demand->message_bytes), SHOW(MIB));
    return (struct stamp_load){rate, megabytes};
}

/* Each message is taken out once, and no unit allows less out than in. */
static double units_in_use(struct sizing *sizing, const char *name, const char *label,
                           enum unit_kind kind, struct stamp_load load)
{
    struct traffic unit = unit_allowance(kind, DIRECTION_IN);
    double unit_megabytes = (double)unit.bytes / MIB;
    return step(sizing, name, label,
                fmax(load.megabytes / unit_megabytes, load.per_second / (double)unit.count),
                "max(%s / %s MB/s, %s / %s a second)", SHOW(load.megabytes), SHOW(unit_megabytes),
                SHOW(load.per_second), SHOW(unit.count));
}

static double allow_for(struct sizing *sizing, const char *name, const char *label, double units,
                        double cost)
{
    return step(sizing, name, label, units / (1 - cost), "%s / (1 - %s assumed)", SHOW(units),
                SHOW(cost));
}

static void size_messaging_units(struct sizing *sizing, const struct demand *demand,
                                 struct stamp_load load, double feature_cost)
{
    double units = units_in_use(sizing, "messagingUnitsInUse", "Messaging units in use",
                                MESSAGING_UNITS, load);
    if (demand->has_sessions) {
        units = allow_for(sizing, "withSessions", "With sessions", units, feature_cost);
    }
    if (demand->detects_duplicates) {
        units = allow_for(sizing, "withDuplicateDetection", "With duplicate detection", units,
                          feature_cost);
    }
    units = step(sizing, "withHeadroom", "With headroom", units / demand->utilization, "%s / %s",
                 SHOW(units), SHOW(demand->utilization));
    double spaces =
        step(sizing, "namespaces", "Namespaces per stamp", round_up(units / MAX_MESSAGING_UNITS),
             "%s / %s, rounded up", SHOW(units), SHOW(MAX_MESSAGING_UNITS));
    step(sizing, "messagingUnits", "Messaging units in each",
         exp2(ceil(log2(round_up(units / spaces)))), "%s / %s, up to 1, 2, 4, 8 or 16", SHOW(units),
         SHOW(spaces));
}

void sizing_from_units(struct sizing *sizing, const struct demand *demand, double feature_cost)
{
    struct stamp_load load = load_after_failover(sizing, demand);
    size_messaging_units(sizing, demand, load, feature_cost);
    if (demand->has_sessions || demand->detects_duplicates ||
        demand->message_bytes > MAX_EVENT_BYTES) {
        return; /* No hub could do it. */
    }
    double units = units_in_use(sizing, "throughputUnitsInUse", "Or, for a hub: units in use",
                                THROUGHPUT_UNITS, load);
    step(sizing, "throughputUnits", "Throughput units per stamp",
         round_up(units / demand->utilization),
         "%s / %s, rounded up; Azure has up to 40 in a namespace", SHOW(units),
         SHOW(demand->utilization));
}

static double machine_rate(struct sizing *sizing, const struct demand *demand,
                           struct measured_rates rates)
{
    static const char name[] = "machineMessagesPerSecond";
    static const char label[] = "Messages/s on this machine";
    if (demand->has_sessions && demand->detects_duplicates) {
        /* No workload has both, so the time that each adds to a message is added up. */
        double plain = fmax(rates.plain, fmax(rates.sessions, rates.duplicates));
        return step(
            sizing, name, label, 1 / (1 / rates.sessions + 1 / rates.duplicates - 1 / plain),
            "1 / (1/%s + 1/%s - 1/%s)", SHOW(rates.sessions), SHOW(rates.duplicates), SHOW(plain));
    }
    double with_feature = demand->has_sessions ? rates.sessions : rates.duplicates;
    bool has_feature = demand->has_sessions || demand->detects_duplicates;
    return step(sizing, name, label, has_feature ? with_feature : rates.plain, "measured");
}

void sizing_from_bench(struct sizing *sizing, const struct demand *demand,
                       struct measured_rates rates)
{
    struct stamp_load load = load_after_failover(sizing, demand);
    double rate = machine_rate(sizing, demand, rates);
    double megabytes = step(sizing, "machineMegabytesPerSecond", "MB/s on this machine",
                            rate * demand->message_bytes / MIB, "%s x %s bytes / %s", SHOW(rate),
                            SHOW(demand->message_bytes), SHOW(MIB));
    double machines =
        step(sizing, "machinesInUse", "Such machines in use", load.megabytes / megabytes, "%s / %s",
             SHOW(load.megabytes), SHOW(megabytes));
    step(sizing, "machines", "Such machines per stamp", round_up(machines / demand->utilization),
         "%s / %s, rounded up", SHOW(machines), SHOW(demand->utilization));
}
