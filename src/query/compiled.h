/* compiled.h: what compiling has learnt about a query, for the pager and the plan. */
#pragma once

#include "query/query.h"
#include "query/syntax.h"

#define NO_LIMIT UINT64_MAX

struct query {
    struct slice text;
    const struct select *select;
    uint32_t slot_count;
    struct query_needs needs;
    uint64_t offset;
    uint64_t limit; /* From TOP or LIMIT. */

    /* The outermost select that gathers the items. Its rows, not the items, are what pages resume
     * from. NULL if the query streams. */
    const struct select *gatherer;
    bool filter_is_condition;  /* The source is the bare item, and the condition is all of WHERE. */
    bool only_counts;          /* All it needs of the items that pass is their number. */
    bool repeats_are_adjacent; /* It is DISTINCT on just what it is sorted by. */
};

/* Traces an expression through aliases and subqueries to a path from the item. */
bool path_of_expr(const struct expr *expr, struct arena *arena, struct query_path *path);

/* What every item that gives the select a row satisfies. Sets *exact if, for a select that reads
 * bare items, that is all its WHERE asks. */
struct condition condition_of_select(const struct select *select, struct arena *arena, bool *exact);

/* Sets needs.members and needs.parses_whole_items, once needs.returns_items is known. */
void query_find_members(struct query *query, struct arena *arena);
