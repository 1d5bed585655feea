/* read_units.c: a namespace's units, and the rule by which they rise and fall. */
#include "base/duration.h"
#include "settings/reading.h"

#include <inttypes.h>

enum {
    MAX_UNITS = 1000000,
    MAX_PERCENT = 99
};

static const uint64_t MIN_WINDOW_MS = 100;

static enum rc read_units(const struct node *source, uint64_t *units, struct err *err)
{
    if (!source) {
        return RC_OK;
    }
    if (*units > 0) {
        return node_refuse(source, err, "another file has given it already");
    }
    TRY(node_read_count(source, units, err));
    if (*units > MAX_UNITS) {
        return node_refuse(source, err, "it must be at most %d", MAX_UNITS);
    }
    return RC_OK;
}

/* Reads the member of that name, and its ceiling. */
static enum rc read_bounded_units(const struct node *object, const char *name, uint64_t *units,
                                  uint64_t *max_units, struct err *err)
{
    char *ceiling_name = mem_printf("Maximum%s", name);
    const struct node *start = node_get(object, name);
    const struct node *ceiling = node_get(object, ceiling_name);
    free(ceiling_name);
    TRY(read_units(start, units, err));
    TRY(read_units(ceiling, max_units, err));
    if (ceiling && !start) {
        return node_refuse(ceiling, err, "it needs %s beside it, to start from", name);
    }
    if (ceiling && *max_units < *units) {
        return node_refuse(ceiling, err, "it must not be below %s", name);
    }
    return RC_OK;
}

/* Each of these leaves *out as it is for NULL. */
static enum rc read_percent(const struct node *source, uint64_t *out, struct err *err)
{
    if (source && (node_read_count(source, out, err) != RC_OK || *out > MAX_PERCENT)) {
        return node_refuse(source, err, "it must be a whole number from 1 to %d", MAX_PERCENT);
    }
    return RC_OK;
}

static enum rc read_thresholds(const struct node *source, struct thresholds *out, struct err *err)
{
    static const char *const members[] = {"LowPercent", "HighPercent", NULL};
    TRY(node_check_members(source, members, err));
    TRY(read_percent(node_get(source, "LowPercent"), &out->low, err));
    TRY(read_percent(node_get(source, "HighPercent"), &out->high, err));
    if (2 * out->low >= out->high) {
        return node_refuse(source, err,
                           "LowPercent (%" PRIu64 ") must be under half of HighPercent (%" PRIu64
                           "), or halving the units would double them again",
                           out->low, out->high);
    }
    return RC_OK;
}

static enum rc read_period(const struct node *source, uint64_t *out, struct err *err)
{
    if (source && (!duration_parse(source->text, out) || *out < MIN_WINDOW_MS || *out > DAY_MS)) {
        return node_refuse(source, err, "it must be a duration from PT0.1S to P1D, such as PT5M");
    }
    return RC_OK;
}

static enum rc read_autoscale(const struct node *source, struct autoscale_rule *out,
                              struct err *err)
{
    static const char *const members[] = {"Cpu", "Memory", "Window", "FallAfter", NULL};
    TRY(node_check_members(source, members, err));
    TRY(read_thresholds(node_get(source, "Cpu"), &out->cpu, err));
    TRY(read_thresholds(node_get(source, "Memory"), &out->memory, err));
    TRY(read_period(node_get(source, "Window"), &out->window_ms, err));
    return read_period(node_get(source, "FallAfter"), &out->fall_after_ms, err);
}

static enum rc read_messaging_units(struct declared_namespace *space, const struct node *object,
                                    struct err *err)
{
    const struct node *rule = node_get(object, "Autoscale");
    uint64_t max_units = 0;
    TRY(read_bounded_units(object, "MessagingUnits", &space->messaging_units, &max_units, err));
    if (max_units == 0) {
        return rule ? node_refuse(rule, err, "it needs MaximumMessagingUnits beside it") : RC_OK;
    }
    space->autoscale = AUTOSCALE_DEFAULTS;
    space->autoscale.min_units = space->messaging_units;
    space->autoscale.max_units = max_units;
    return read_autoscale(rule, &space->autoscale, err);
}

enum rc read_namespace_units(struct declared_namespace *space, const struct node *object,
                             struct err *err)
{
    TRY(read_messaging_units(space, object, err));
    return read_bounded_units(object, "ThroughputUnits", &space->throughput_units,
                              &space->max_throughput_units, err);
}
