/* function.h: the table of built-in functions. Each family's file holds its part. */
#pragma once

#include "query/run.h"

struct call {
    struct run *run;
    const struct function *function;
    const struct json *arguments; /* Of the types in the signature. */
    size_t count;
};

struct function {
    const char *name;
    /* A letter for each argument: a array, b boolean, i 64-bit integer, n number, o object,
     * s string, x anything. Those after "|" may be left out, and a final "*" repeats the last.
     * An argument of another type makes the result undefined. */
    const char *signature;
    struct json (*apply)(const struct call *call);
    unsigned variant;       /* Tells apart the functions that share `apply`. */
    double (*math)(double); /* Likewise. */
    bool is_aggregate;      /* Its variant is an aggregate_kind, and it has no `apply`. */
    bool is_volatile;       /* The same arguments may give another result. */
    const char *refused_as; /* The feature that it belongs to, if Holdfast lacks that. */
};

/* Each ends with an entry that has no name. */
extern const struct function AGGREGATE_FUNCTIONS[];
extern const struct function ARRAY_FUNCTIONS[];
extern const struct function DATE_FUNCTIONS[];
extern const struct function MATH_FUNCTIONS[];
extern const struct function REGEX_FUNCTIONS[];
extern const struct function SEARCH_FUNCTIONS[];
extern const struct function STRING_FUNCTIONS[];
extern const struct function TYPE_FUNCTIONS[];

/* Ignores case. NULL if there is none. */
const struct function *function_find(struct slice name);
bool function_takes(const struct function *function, size_t argument_count);
struct json function_call(struct run *run, const struct function *function,
                          const struct json *arguments, size_t count);

/* An optional boolean; false if it was left out. */
static inline bool call_flag(const struct call *call, size_t index)
{
    return index < call->count && call->arguments[index].boolean;
}

/* An argument that the signature declares an integer, or `fallback` if it was left out. */
int64_t call_integer(const struct call *call, size_t index, int64_t fallback);

/* The whole part of a number argument, brought within 0 and `most`. */
size_t call_clamped(const struct call *call, size_t index, size_t most);

static inline struct json call_integer_result(const struct call *call, int64_t integer)
{
    return value_integer(call->run->scratch->arena, integer);
}

enum letter_case {
    CASE_LOWER,
    CASE_UPPER,
    CASE_FOLDED /* Through upper case to lower, so that both of the lower-case sigmas meet. */
};

struct json string_in_case(struct run *run, struct slice text, enum letter_case wanted);
