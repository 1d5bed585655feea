/* value.h: JSON values as SQL makes and compares them.
 * No array or object holds undefined, and a string's pointer is never NULL. */
#pragma once

#include "json/json.h"

#define UNDEFINED ((struct json){.type = JSON_UNDEFINED})

static inline struct json value_boolean(bool boolean)
{
    return (struct json){.type = JSON_BOOLEAN, .boolean = boolean};
}

static inline struct json value_number(double number)
{
    return (struct json){.type = JSON_NUMBER, .number = number};
}

static inline struct json value_string(struct slice text)
{
    return (struct json){.type = JSON_STRING, .text = text};
}

static inline struct json value_array(struct json *items, size_t count)
{
    return (struct json){.type = JSON_ARRAY, .count = (uint32_t)count, .items = items};
}

static inline struct json value_object(struct json_member *members, size_t count)
{
    return (struct json){.type = JSON_OBJECT, .count = (uint32_t)count, .members = members};
}

static inline bool value_is_defined(const struct json *value)
{
    return value->type != JSON_UNDEFINED;
}

static inline bool value_is_true(const struct json *value)
{
    return value->type == JSON_BOOLEAN && value->boolean;
}

static inline bool value_is_container(const struct json *value)
{
    return value->type == JSON_ARRAY || value->type == JSON_OBJECT;
}

static inline bool value_is_scalar(const struct json *value)
{
    return value_is_defined(value) && !value_is_container(value);
}

/* An array's item or the value of an object's member. */
static inline const struct json *value_child(const struct json *container, uint32_t index)
{
    return container->type == JSON_ARRAY ? &container->items[index]
                                         : &container->members[index].value;
}

/* Keeps the digits that a double would lose. */
struct json value_integer(struct arena *arena, int64_t integer);

/* False unless the value is a whole number that fits. */
bool value_to_integer(const struct json *value, int64_t *integer);

/* Structural: the order of an object's members does not matter. */
bool value_equal(const struct json *a, const struct json *b);

/* By type and then by value. Arrays tie with arrays, and objects with objects. */
int value_compare(const struct json *a, const struct json *b);

/* Appends bytes that are the same for equal values only, and that sort scalars by value. */
void value_write_key(struct buffer *out, const struct json *value);

/* Whether JSON can express it: there is no NaN or infinity anywhere inside. */
bool value_is_finite(const struct json *value);
