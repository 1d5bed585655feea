/* aggregate.h: COUNT, SUM and the rest, fed one value at a time. */
#pragma once

#include "query/run.h"

enum aggregate_kind {
    AGGREGATE_COUNT,
    AGGREGATE_COUNT_IF,
    AGGREGATE_SUM,
    AGGREGATE_AVERAGE,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_LIST,
    AGGREGATE_SET,
};

/* Starts zeroed. */
struct accumulator {
    uint64_t count;
    bool spoiled; /* It met a value of a type that it cannot take. */
    union {
        struct {
            struct json value;
            char *room; /* For its text; reused, or a rising sequence would fill the memory. */
            size_t room_size;
        } extreme;
        struct {
            double rounded;
            double lost;
        } sum;
        struct value_list list;
    };
};

/* Copies what it keeps to `scratch`. */
void aggregate_add(struct run *run, struct scratch *scratch, enum aggregate_kind kind,
                   struct accumulator *accumulator, const struct json *value);
struct json aggregate_result(struct run *run, enum aggregate_kind kind,
                             const struct accumulator *accumulator);

/* The items without their repeats, in the order of their first appearance. */
struct json array_without_repeats(struct run *run, const struct json *array);
