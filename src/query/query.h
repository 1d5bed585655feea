/* query.h: Cosmos DB's SQL. It knows JSON, and nothing of stores, indexes or HTTP.
 * A compiled query says what it needs of its items; the caller finds them and hands them over, a
 * page at a time. One thread uses a query at a time. */
#pragma once

#include "json/json.h"

/* The way from an item to a value inside it. An absent step stands for any element of an array. */
struct query_path {
    const struct slice *steps;
    size_t count;
};

bool paths_equal(struct query_path a, struct query_path b);
bool path_has_array_step(struct query_path path);

/* A null, boolean, number or string. */
struct query_bound {
    struct json value;
    bool inclusive;
};

enum condition_kind {
    CONDITION_ALL,    /* Of its parts. With none, it is true. */
    CONDITION_ANY,    /* Of its parts. With none, it is false. */
    CONDITION_EQUAL,  /* The value is `low`. */
    CONDITION_RANGE,  /* It has the bounds' type and is between them. One may be undefined. */
    CONDITION_PREFIX, /* It is a string that starts with `low`. */
};

/* Something that every item which gives a row must satisfy. Where a path has array steps, some
 * value along it does. */
struct condition {
    enum condition_kind kind;
    const struct condition *parts;
    size_t part_count;
    struct query_path path;
    struct query_bound low;
    struct query_bound high;
};

struct query_order {
    struct query_path path; /* Never has array steps. */
    bool descending;
};

struct query_needs {
    bool reads_items; /* False without FROM. */
    struct condition condition;
    /* An item gives one row if it satisfies the condition, and otherwise none. */
    bool condition_is_exact;
    const struct query_order *order;
    size_t order_count;
    /* The result is the same in whatever order the items come, and every page reads them all. */
    bool takes_any_order;
    /* If there are any, its result is that of just the items with the least and the greatest value
     * at each of these paths, however often they come. The paths have no array steps. */
    const struct query_path *extremes;
    size_t extreme_count;

    bool returns_items;      /* Each row is an item as it stands. */
    bool parses_whole_items; /* Otherwise it looks inside them only at: */
    struct json_names members;
};

/* Parses as much of an item as the query looks at. */
enum rc query_parse_item(const struct query_needs *needs, struct slice text, struct arena *arena,
                         struct json *out, struct err *err);

struct query;

/* `parameters` is the request's array of {name, value}, or undefined. The query lives in the arena,
 * and borrows the parameters. An error gives the position in the text. */
enum rc query_compile(struct slice text, const struct json *parameters, struct arena *arena,
                      struct query **out, struct err *err);

/* Compiles the condition of a patch: "FROM c WHERE ...". */
enum rc query_compile_filter(struct slice text, struct arena *arena, struct query **out,
                             struct err *err);
enum rc query_matches(struct query *filter, const struct json *item, uint64_t now_ms, bool *matches,
                      struct err *err);

const struct query_needs *query_needs(const struct query *query);

/* Appends the "queryInfo" object of a query plan: how a client is to run the query on each range
 * and merge the results. With `pass_through`, the client sends it as it is and merges nothing. */
enum rc query_write_plan(struct buffer *out, const struct query *query, bool pass_through,
                         struct err *err);

/* Both slices last for the visit. */
struct source_item {
    struct slice position; /* Opaque to the query. Visiting from it starts with this item. */
    /* A JSON object with no white space. It may lack members that the query does not need. Absent
     * where the source has only come this far without finding an item, which lets the page end
     * there. */
    struct slice text;
    bool satisfies; /* It is known to satisfy the condition. */
};

/* Returns false to stop. */
typedef bool (*source_visitor)(void *visitor, const struct source_item *item);

struct query_source {
    /* Visits at least the items that satisfy the condition, in the order asked for and then in a
     * fixed one, starting at `from` or, if that is empty, at the beginning. `expected` is a hint of
     * how many will be wanted; 0 for all. */
    enum rc (*visit)(void *context, struct slice from, size_t expected, source_visitor visit,
                     void *visitor, struct err *err);
    /* Counts the items that satisfy the condition, or sets *counted to false if it has no better
     * way than a visit. May be NULL. */
    enum rc (*count)(void *context, bool *counted, uint64_t *count, struct err *err);
    void *context;
};

struct query_page {
    /* Arguments. */
    struct slice continuation; /* From the previous page; empty for the first. */
    size_t max_rows;
    size_t max_bytes; /* The first row is taken whatever its size. */
    uint64_t now_ms;
    /* Asked now and then. Once it is true, a page that can be continued ends early, and other work
     * goes on until `must_stop`, which fails the query. */
    bool (*should_pause)(void *clock);
    bool (*must_stop)(void *clock);
    void *clock;
    /* Where rows that have been gathered may wait for their page; may be NULL. They go only to a
     * page with the same question, which is a hash of the query and of what it is asked about. */
    struct leftovers *leftovers;
    uint64_t question;

    /* Results. Rows are appended to `rows`, with json_write_separator before each. */
    struct buffer *rows;
    size_t row_count;
    struct buffer next; /* Text fit for a header; empty after the last page. The caller frees it. */
};

enum rc query_run_page(struct query *query, const struct query_source *source,
                       struct query_page *page, struct err *err);
