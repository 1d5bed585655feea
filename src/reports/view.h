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

    /* Results: a property of several types that the words mention, and one that they try to cast,
     * which would give NULL for every item. Each is absent if there is none. */
    struct slice mixed_name;
    struct slice miscast_name;
};

void view_write(struct buffer *out, struct view *view);

/* Replaces each such struct in a report's answer with the value that it stands for. */
void view_unwrap_mixed(struct json *value);
