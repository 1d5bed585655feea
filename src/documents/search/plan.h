/* plan.h: one search under way. Private to this folder.
 * An item's position is its sort key for the ORDER BY paths, and then its number. Directions are
 * taken relative to the last path's; if that one descends, positions are visited from high to low.
 */
#pragma once

#include "documents/search/postings.h"
#include "documents/search/search.h"

struct search {
    struct reading reading;
    const struct query_needs *needs;
    struct query_page *page;
    struct search_report *report;
    struct arena arena;
    struct err *err;

    /* The query's, and then any that say what the request's partition key does. */
    struct conjuncts conjuncts;
    size_t own_conjuncts;
    bool in_partition;   /* The places are those of one partition key, or of its first levels. */
    bool places_satisfy; /* Being in those places is all that the condition asks. */
    bool descending;
    struct slice resume_position;

    /* The current visit. */
    struct slice from;
    size_t expected;
    source_visitor visit;
    void *visitor;
    bool stopped; /* By the query, or by a failure. */
    enum rc rc;
    bool adds_system_properties; /* To each item's text. */
    struct slice text;           /* Of the item being visited. It may be in: */
    struct buffer whole_text;
    struct buffer position;
};

/* Which items a way of visiting is to look at. */
struct candidates {
    enum {
        FROM_SCAN,
        FROM_LIST,
        FROM_ACCESS
    } source;
    struct posting_list list;
    struct access access;
    bool satisfy; /* All of them satisfy the query's condition. */
};

/* visiting.c */

/* Records a failure and stops the search. Returns false if it is stopped, for whatever reason. */
bool search_check(struct search *search, enum rc rc);

/* Whether a position is before search->from. */
bool search_has_passed(const struct search *search, struct slice position);

/* These two leave their result in search->text and search->position. The second needs the first. */
void search_write_text(struct search *search, const struct found_item *item);
bool search_write_position(struct search *search, const struct found_item *item);

/* Hands an item to the query. Returns false if the search has stopped. */
bool search_offer(struct search *search, struct slice position, struct slice text, bool satisfies);

/* Tells the query that no item is left before this position, so that its page may end there. */
bool search_pass(struct search *search, struct slice position);

struct loader search_loader(struct search *search, struct item_visitor visitor);

/* Visits them in no particular order, until the visitor or the search stops. */
void search_visit_candidates(struct search *search, const struct candidates *candidates,
                             struct item_visitor visitor);

/* Notes for the report that the indexes of the condition's paths, or this path's, were used. */
void search_note_access(struct search *search, const struct condition *condition);
void search_note_path(struct search *search, struct query_path path);

/* sorter.c: offers the candidates in order, within bounded memory. Returns false, having offered
 * none, if there are more than `limit` of them. */
bool search_sort(struct search *search, const struct candidates *candidates, size_t limit);

/* ordered.c: offers items by walking an index that is in the query's order. `others` must be in the
 * order of their numbers, and hold every item that satisfies the condition. Returns false if there
 * is no such index. */
bool search_walk_in_order(struct search *search, const struct access *others);

/* The same, along a composite index at least so many of whose paths the condition narrows. */
bool search_walk_composite(struct search *search, size_t min_narrowed_paths);

/* extremes.c: for a query that needs only extremes, offers the items that have them. Returns false
 * if the indexes cannot tell which those are; it may then have offered some. */
bool search_offer_extremes(struct search *search);

/* planner.c: the two functions of a query_source whose context is the search. */
enum rc search_visit(void *context, struct slice from, size_t expected, source_visitor visit,
                     void *visitor, struct err *err);
enum rc search_count(void *context, bool *counted, uint64_t *count, struct err *err);
