/* evaluate.h: the values of expressions and the rows of selects. */
#pragma once

#include "query/run.h"
#include "query/syntax.h"

/* The value lasts as long as the item and run->scratch do. */
struct json evaluate(struct run *run, const struct expr *expr);

/* Takes one value after another, and returns false to have no more. */
struct sink {
    bool (*take)(struct sink *sink, const struct json *value);
};

/* How a run gets the container's items. */
struct item_reader {
    /* Sets run->item to each item in turn and gives it to the sink. False if it ended early. */
    bool (*read)(struct item_reader *reader, struct sink *sink);
    /* Called before each row of a select that gathers items, in rising order of `rank`.
     * Returns whether the row is wanted. */
    bool (*start_gathered_row)(struct item_reader *reader, const struct select *select,
                               struct slice rank);
};

/* Gives the sink each row that is defined. Knows nothing of TOP, ORDER BY or OFFSET.
 * False if the sink or a failure ended it early. */
bool select_rows(struct run *run, const struct select *select, struct sink *sink);
