/* json.h: JSON as a tree in an arena. Numbers keep the digits they were written with. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

enum {
    JSON_MAX_DEPTH = 128
};

/* In the order that Cosmos DB sorts them. */
enum json_type {
    JSON_UNDEFINED,
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

/* A zeroed value is undefined. */
struct json {
    enum json_type type;
    uint32_t count; /* Of items or members. */
    union {
        bool boolean;
        double number;
        struct json *items;
        struct json_member *members;
    };
    struct slice text; /* A string's unescaped UTF-8, or a number as it was written. */
};

struct json_member {
    struct slice name;
    struct json value;
};

/* The tree lives in the arena and does not point into `text`. Refuses repeated member names and
 * nesting deeper than JSON_MAX_DEPTH. */
enum rc json_parse(struct slice text, struct arena *arena, struct json *out, struct err *err);

/* For items inside `wrapping` levels of envelope, which do not count against their depth. */
enum rc json_parse_wrapped(struct slice text, size_t wrapping, struct arena *arena,
                           struct json *out, struct err *err);

struct json_names {
    const struct slice *names; /* Each once. */
    size_t count;
};

/* Gives an object with only those of the text's members, and borrows their names. It is for an
 * object that has been parsed before: it does not check what it passes over. */
enum rc json_parse_members(struct slice text, struct json_names wanted, struct arena *arena,
                           struct json *out, struct err *err);

/* How many levels of arrays and objects it has; 0 for a scalar. */
size_t json_depth(const struct json *value);

/* Never NULL: undefined if `object` has no such member or is no object. */
const struct json *json_get(const struct json *object, struct slice name);

/* Absent unless the member is a string. */
struct slice json_get_string(const struct json *object, const char *name);

/* 0 unless the member is a number, and false unless it is true. */
double json_get_number(const struct json *object, const char *name);
bool json_get_boolean(const struct json *object, const char *name);

/* False for undefined and null, the two ways in which SDKs leave a setting out. */
bool json_is_set(const struct json *value);

/* True also for an empty array, and for an object of such things, such as {"uniqueKeys": []}. */
bool json_says_nothing(const struct json *value);

/* The name of a member that says something and is not in `known`, which ends with NULL; absent if
 * there is none. Names that start with "_" are the server's own, sent back, and are passed over. */
struct slice json_find_other_member(const struct json *object, const char *const *known);

/* Appends the value without white space, leaving out members that are undefined.
 * A number without text must be finite, and is written in its shortest form. */
void json_write(struct buffer *out, const struct json *value);

/* Appends UTF-8 text as a quoted string. */
void json_write_string(struct buffer *out, struct slice text);

/* Appends `"name":`, after a comma unless it is the object's first member. */
void json_write_name(struct buffer *out, const char *name);

/* Appends a comma unless an array or object has just been opened. */
void json_write_separator(struct buffer *out);
