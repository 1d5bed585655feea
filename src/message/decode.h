/* decode.h: reads AMQP values in place. Values point into the bytes they were read from. */
#pragma once

#include "base/binary.h"
#include "message/codes.h"

enum amqp_type {
    AMQP_NULL,
    AMQP_BOOLEAN,
    AMQP_UNSIGNED, /* Of any width, like the next two. */
    AMQP_SIGNED,
    AMQP_FLOATING,
    AMQP_TIMESTAMP,
    AMQP_UUID,
    AMQP_BINARY,
    AMQP_STRING,
    AMQP_SYMBOL,
    AMQP_LIST,
    AMQP_MAP,
    AMQP_ARRAY,
    AMQP_OTHER_SCALAR,
};

/* A zeroed value is null. */
struct amqp_value {
    enum amqp_type type;
    enum amqp_descriptor descriptor;
    uint64_t number;      /* A boolean, an integer, a timestamp, or how many items it has. */
    struct slice bytes;   /* Its content: text, binary, or the encoded items. */
    struct slice encoded; /* All of it, to pass on unchanged. Absent for an array's elements. */
};

/* Checks the value's own size and not its items. Malformed input fails the reader. */
struct amqp_value amqp_take(struct reader *reader);

/* The first value in the bytes; null if there is none. */
struct amqp_value amqp_decode(struct slice encoded);

/* The same without its outermost descriptor, if it has one. */
struct amqp_value amqp_undescribe(struct slice encoded);

/* True for a list, an array or a map. */
bool amqp_has_items(const struct amqp_value *value);

/* Walks a list, an array, or a map's keys and values in turn. Anything else has no items. */
struct amqp_items {
    struct reader reader;
    uint64_t left;
    bool in_array;
    uint8_t element_code;
};

struct amqp_items amqp_items_of(const struct amqp_value *container);

/* False at the end, or with reader.failed set if an item is malformed. */
bool amqp_next(struct amqp_items *items, struct amqp_value *out);

/* A list's first `count` items; those it lacks are null. False unless it is a well-formed list or
 * null. */
bool amqp_fields(const struct amqp_value *list, struct amqp_value *fields, size_t count);

/* The value under a string or symbol key; null if there is none. */
struct amqp_value amqp_lookup(const struct amqp_value *map, const char *key);

/* Checks everything inside the value, to a bounded depth. */
bool amqp_is_well_formed(const struct amqp_value *value);

/* Absent unless it is a string or a symbol. */
struct slice amqp_text(const struct amqp_value *value);

/* The fallback unless it is a boolean or an integer. */
uint64_t amqp_number_or(const struct amqp_value *value, uint64_t fallback);

/* Of a value whose type is AMQP_FLOATING. */
double amqp_floating(const struct amqp_value *value);

static inline bool amqp_is_true(const struct amqp_value *value)
{
    return value->type == AMQP_BOOLEAN && value->number != 0;
}
