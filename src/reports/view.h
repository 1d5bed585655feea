/* view.h: the query that presents a copy's rows to one report, with a column for each property.
 *
 * A property that holds values of several types becomes a struct with a member for each. As JSON,
 * a union or a variant, DuckDB would compare 1 with "1", or 1.4 with 1, and say nothing. */
#pragma once

#include "documents/horizon.h"
#include "reports/shape.h"
#include "reports/words.h"

struct view {
    const struct shape *shape;
    struct horizon horizon;
    const char *rows; /* A table or a subquery, with ROW_COLUMNS and the shape's. */
    const struct words *words;

    /* Results. A name is absent if there is no such property. */
    bool has_mixed;
    struct slice mixed_name;     /* One of several types that the words mention. */
    struct slice ambiguous_name; /* One that they spell, as well as a rival that differs in case. */
};

void view_write(struct buffer *out, struct view *view);

enum {
    MIXED_MEMBER_COUNT = 4
};

/* The names of such a struct's members, in order. */
const char *view_mixed_member(size_t index);

/* Replaces each such struct in a report's answer with the value that it stands for. */
void view_unwrap_mixed(struct json *value);
