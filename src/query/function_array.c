/* function_array.c: functions of arrays, and of arrays taken as sets. */
#include "query/function.h"

#include "query/aggregate.h"
#include "query/operators.h"
#include "query/set.h"

#include <math.h>

static struct json length(const struct call *call)
{
    return value_number(call->arguments[0].count);
}

static struct json concat(const struct call *call)
{
    struct run *run = call->run;
    struct value_list all = {0};
    for (size_t i = 0; i < call->count; i++) {
        const struct json *array = &call->arguments[i];
        for (uint32_t j = 0; j < array->count && run->rc == RC_OK; j++) {
            value_list_add(run, run->scratch, &all, array->items[j]);
        }
    }
    return value_list_array(&all);
}

/* A negative start counts from the end. */
static struct json slice(const struct call *call)
{
    const struct json *array = &call->arguments[0];
    double wanted = trunc(call->arguments[1].number);
    size_t start =
        wanted < 0 ? (size_t)fmax(0, array->count + wanted) : call_clamped(call, 1, array->count);
    size_t left = array->count - start;
    size_t count = call->count > 2 ? call_clamped(call, 2, left) : left;
    return value_array(count > 0 ? array->items + start : NULL, count);
}

/* An object matches in part if it has each of the wanted members, which match in part too. */
static bool matches_in_part(struct run *run, const struct json *item, const struct json *wanted)
{
    if (item->type != JSON_OBJECT || wanted->type != JSON_OBJECT) {
        return value_equal(item, wanted);
    }
    for (uint32_t i = 0; i < wanted->count && run_step(run, item->count); i++) {
        const struct json_member *member = &wanted->members[i];
        if (!matches_in_part(run, json_get(item, member->name), &member->value)) {
            return false;
        }
    }
    return true;
}

static struct json has_item(const struct call *call, const struct json *wanted, bool in_part)
{
    if (!value_is_defined(wanted)) {
        return UNDEFINED;
    }
    const struct json *array = &call->arguments[0];
    for (uint32_t i = 0; i < array->count && run_step(call->run, 1); i++) {
        const struct json *item = &array->items[i];
        if (in_part ? matches_in_part(call->run, item, wanted) : value_equal(item, wanted)) {
            return value_boolean(true);
        }
    }
    return value_boolean(false);
}

static struct json contains(const struct call *call)
{
    struct json found = has_item(call, &call->arguments[1], call_flag(call, 2));
    return value_boolean(value_is_true(&found));
}

static struct json contains_several(const struct call *call)
{
    bool needs_all = call->function->variant;
    struct json result = value_boolean(needs_all);
    for (size_t i = 1; i < call->count; i++) {
        struct json found = has_item(call, &call->arguments[i], false);
        result = needs_all ? operator_and(result, found) : operator_or(result, found);
    }
    return result;
}

static struct json aggregate(const struct call *call)
{
    struct run *run = call->run;
    const struct json *array = &call->arguments[0];
    struct accumulator accumulator = {0};
    for (uint32_t i = 0; i < array->count; i++) {
        aggregate_add(run, run->scratch, call->function->variant, &accumulator, &array->items[i]);
    }
    return aggregate_result(run, call->function->variant, &accumulator);
}

static int compare_values(const void *a, const void *b)
{
    return value_compare(a, b);
}

static struct json median(const struct call *call)
{
    const struct json *array = &call->arguments[0];
    struct json *sorted = RUN_NEW_ARRAY(call->run, struct json, array->count);
    for (uint32_t i = 0; i < array->count; i++) {
        sorted[i] = array->items[i];
        if (sorted[i].type != JSON_NUMBER || isnan(sorted[i].number)) {
            return UNDEFINED;
        }
    }
    if (array->count == 0) {
        return UNDEFINED;
    }
    qsort(sorted, array->count, sizeof *sorted, compare_values);
    return value_number(sorted[(array->count - 1) / 2].number / 2 +
                        sorted[array->count / 2].number / 2);
}

static struct json object_to_array(const struct call *call)
{
    const struct json *object = &call->arguments[0];
    struct slice key_name = call->count > 1 ? call->arguments[1].text : SLICE("k");
    struct slice value_name = call->count > 2 ? call->arguments[2].text : SLICE("v");
    if (slice_equal(key_name, value_name)) {
        return UNDEFINED;
    }
    struct json *pairs = RUN_NEW_ARRAY(call->run, struct json, object->count);
    for (uint32_t i = 0; i < object->count; i++) {
        struct json_member *pair = RUN_NEW_ARRAY(call->run, struct json_member, 2);
        pair[0] = (struct json_member){key_name, value_string(object->members[i].name)};
        pair[1] = (struct json_member){value_name, object->members[i].value};
        pairs[i] = value_object(pair, 2);
    }
    return value_array(pairs, object->count);
}

/* The items of `array` that are in `other`, or those that are not, each once. */
static struct json sift(struct run *run, const struct json *array, const struct json *other,
                        bool keeps_shared)
{
    struct value_set others = {0};
    for (uint32_t i = 0; i < other->count && run->rc == RC_OK; i++) {
        bool added = false;
        set_add(run, run->scratch, &others, &other->items[i], 1, &added);
    }
    struct value_list kept = {0};
    for (uint32_t i = 0; i < array->count && run->rc == RC_OK; i++) {
        if (set_has(run, &others, &array->items[i]) == keeps_shared) {
            value_list_add(run, run->scratch, &kept, array->items[i]);
        }
    }
    set_clear(&others);
    struct json sifted = value_list_array(&kept);
    return array_without_repeats(run, &sifted);
}

static struct json set_difference(const struct call *call)
{
    return sift(call->run, &call->arguments[0], &call->arguments[1], false);
}

/* In the order of the second array, as in Azure. */
static struct json set_intersection(const struct call *call)
{
    return sift(call->run, &call->arguments[1], &call->arguments[0], true);
}

static struct json set_equal(const struct call *call)
{
    return value_boolean(set_difference(call).count == 0 &&
                         sift(call->run, &call->arguments[1], &call->arguments[0], false).count ==
                             0);
}

static struct json set_union(const struct call *call)
{
    struct json both = concat(call);
    return array_without_repeats(call->run, &both);
}

const struct function ARRAY_FUNCTIONS[] = {
    {"ARRAY_AVG", "a", aggregate, AGGREGATE_AVERAGE},
    {"ARRAY_CONCAT", "aa*", concat},
    {"ARRAY_CONTAINS", "ax|b", contains},
    {"ARRAY_CONTAINS_ALL", "ax*", contains_several, true},
    {"ARRAY_CONTAINS_ANY", "ax*", contains_several, false},
    {"ARRAY_LENGTH", "a", length},
    {"ARRAY_MAX", "a", aggregate, AGGREGATE_MAX},
    {"ARRAY_MEDIAN", "a", median},
    {"ARRAY_MIN", "a", aggregate, AGGREGATE_MIN},
    {"ARRAY_SLICE", "an|n", slice},
    {"ARRAY_SUM", "a", aggregate, AGGREGATE_SUM},
    {"OBJECTTOARRAY", "o|ss", object_to_array},
    {"SETDIFFERENCE", "aa", set_difference},
    {"SETEQUAL", "aa", set_equal},
    {"SETINTERSECT", "aa", set_intersection},
    {"SETUNION", "aa", set_union},
    {0},
};
