/* aggregate.c: the aggregate functions. */
#include "query/aggregate.h"

#include "query/function.h"
#include "query/set.h"

#include <math.h>

/* Neumaier's summation keeps what rounding loses, so the order of the items hardly matters. */
static void add_to_sum(struct accumulator *accumulator, double number)
{
    double before = accumulator->sum.rounded;
    double after = before + number;
    if (isfinite(after)) {
        accumulator->sum.lost +=
            fabs(before) >= fabs(number) ? (before - after) + number : (number - after) + before;
    }
    accumulator->sum.rounded = after;
}

static void keep_extreme(struct run *run, struct scratch *scratch, struct accumulator *accumulator,
                         const struct json *value)
{
    size_t len = value->text.len;
    if (len >= accumulator->extreme.room_size) {
        accumulator->extreme.room_size = 2 * len + 1;
        accumulator->extreme.room = scratch_alloc(run, scratch, accumulator->extreme.room_size);
    }
    if (len > 0) {
        memcpy(accumulator->extreme.room, value->text.ptr, len);
    }
    accumulator->extreme.value = *value;
    accumulator->extreme.value.text.ptr = accumulator->extreme.room;
}

static bool is_new_extreme(enum aggregate_kind kind, const struct accumulator *accumulator,
                           const struct json *value)
{
    int order = value_compare(value, &accumulator->extreme.value);
    return accumulator->count == 0 || (kind == AGGREGATE_MIN ? order < 0 : order > 0);
}

void aggregate_add(struct run *run, struct scratch *scratch, enum aggregate_kind kind,
                   struct accumulator *accumulator, const struct json *value)
{
    if (!value_is_defined(value) || (kind == AGGREGATE_COUNT_IF && !value_is_true(value))) {
        return;
    }
    switch (kind) {
    case AGGREGATE_COUNT:
    case AGGREGATE_COUNT_IF:
        break;
    case AGGREGATE_SUM:
    case AGGREGATE_AVERAGE:
        if (value->type == JSON_NUMBER) {
            add_to_sum(accumulator, value->number);
        } else {
            accumulator->spoiled = true;
        }
        break;
    case AGGREGATE_MIN:
    case AGGREGATE_MAX:
        if (value_is_container(value)) {
            accumulator->spoiled = true;
        } else if (is_new_extreme(kind, accumulator, value)) {
            keep_extreme(run, scratch, accumulator, value);
        }
        break;
    case AGGREGATE_LIST:
    case AGGREGATE_SET:
        value_list_add(run, scratch, &accumulator->list, scratch_copy_value(run, scratch, value));
        break;
    }
    accumulator->count++;
}

struct json array_without_repeats(struct run *run, const struct json *array)
{
    struct value_set seen = {0};
    struct value_list kept = {0};
    for (uint32_t i = 0; i < array->count && run->rc == RC_OK; i++) {
        bool added = false;
        set_add(run, run->scratch, &seen, &array->items[i], 1, &added);
        if (added) {
            value_list_add(run, run->scratch, &kept, array->items[i]);
        }
    }
    set_clear(&seen);
    return value_list_array(&kept);
}

struct json aggregate_result(struct run *run, enum aggregate_kind kind,
                             const struct accumulator *accumulator)
{
    if (accumulator->spoiled) {
        return UNDEFINED;
    }
    double count = (double)accumulator->count;
    switch (kind) {
    case AGGREGATE_COUNT:
    case AGGREGATE_COUNT_IF:
        return value_number(count);
    case AGGREGATE_SUM:
        return value_number(accumulator->sum.rounded + accumulator->sum.lost);
    case AGGREGATE_AVERAGE:
        return count == 0
                   ? UNDEFINED
                   : value_number((accumulator->sum.rounded + accumulator->sum.lost) / count);
    case AGGREGATE_MIN:
    case AGGREGATE_MAX:
        return accumulator->extreme.value;
    case AGGREGATE_LIST:
    case AGGREGATE_SET:
        break;
    }
    struct json all = value_list_array(&accumulator->list);
    return run_admit(run, kind == AGGREGATE_SET ? array_without_repeats(run, &all) : all);
}

const struct function AGGREGATE_FUNCTIONS[] = {
    {"AVG", "x", .variant = AGGREGATE_AVERAGE, .is_aggregate = true},
    {"COUNT", "x", .variant = AGGREGATE_COUNT, .is_aggregate = true},
    {"COUNTIF", "x", .variant = AGGREGATE_COUNT_IF, .is_aggregate = true},
    {"MAKELIST", "x", .variant = AGGREGATE_LIST, .is_aggregate = true},
    {"MAKESET", "x", .variant = AGGREGATE_SET, .is_aggregate = true},
    {"MAX", "x", .variant = AGGREGATE_MAX, .is_aggregate = true},
    {"MIN", "x", .variant = AGGREGATE_MIN, .is_aggregate = true},
    {"SUM", "x", .variant = AGGREGATE_SUM, .is_aggregate = true},
    {0},
};
