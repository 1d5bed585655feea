/* shape.h: which properties a copy's items have, and how many hold each kind of value.
 *
 * A property outside arrays gets a column for each kind that it has ever held. So a new property or
 * type only adds a column, and nothing stored is converted. The counts follow removals too, which
 * lets a view present each property by the kinds that it holds now. */
#pragma once

#include "base/binary.h"
#include "base/map.h"
#include "json/json.h"

/* Past these, values are only in the item's text. Room is never given back, so an item that is
 * removed finds just the properties that it was counted under. */
enum {
    SHAPE_MAX_TOP_PROPERTIES = 256,
    SHAPE_MAX_NESTED_PROPERTIES = 256, /* In all; an array's elements count as one. */
    SHAPE_MAX_NESTED_MEMBERS = 64,     /* Of one object. With more, its names are taken for data. */
    SHAPE_MAX_DEPTH = 8,
    SHAPE_MAX_NAME_SIZE = 255,
};

enum kind {
    KIND_BOOLEAN,
    KIND_INTEGER,      /* Both a BIGINT and a DOUBLE hold it exactly. */
    KIND_WIDE_INTEGER, /* Only a BIGINT does. */
    KIND_HUGE_INTEGER, /* Neither does. */
    KIND_REAL,
    KIND_STRING,
    KIND_ARRAY,
    KIND_OBJECT,
    KIND_NULL, /* It has no column. */
    KIND_COUNT
};

enum {
    SHAPE_MAX_COLUMNS = (SHAPE_MAX_TOP_PROPERTIES + SHAPE_MAX_NESTED_PROPERTIES) * KIND_NULL
};

struct property {
    struct map_node node; /* Among its parent's members. */
    struct slice name;
    unsigned depth;
    bool has_columns;

    uint64_t counts[KIND_COUNT];
    uint64_t unplaced;          /* Members or elements of its values that have no property. */
    unsigned kinds_seen;        /* Ever; a bit for each. */
    size_t columns[KIND_COUNT]; /* Numbered from 1; 0 for none. */

    struct map members;
    struct property *element;
};

/* A zeroed shape is empty. */
struct shape {
    struct property item;
    size_t nested_count;
    size_t column_count;
    enum kind column_kinds[SHAPE_MAX_COLUMNS + 1];
    struct arena arena;
};

/* Counts an item in. Sets `values`, at the number of each column in which it has one. */
void shape_add(struct shape *shape, const struct json *item, const struct json **values);
void shape_remove(struct shape *shape, const struct json *item);

static inline uint64_t shape_item_count(const struct shape *shape)
{
    return shape->item.counts[KIND_OBJECT];
}

void shape_put(struct buffer *out, const struct shape *shape);

/* Into an empty shape. */
void shape_take(struct reader *reader, struct shape *out);

/* Leaves it empty. */
void shape_free(struct shape *shape);

/* A property's members in the order they were first seen; NULL after the last. */
struct property *property_first_member(const struct property *property);
struct property *property_next_member(const struct property *member);

/* For a number of the kind KIND_INTEGER or KIND_WIDE_INTEGER. */
int64_t integer_of(const struct json *number);
