/* shelf.h: items in memory, as a source for queries.
 * Tests write JSON with single quotes, which become double ones. */
#pragma once

#include "query/leftovers.h"
#include "query/query.h"

enum {
    SHELF_CAPACITY = 64
};

/* Zero it, and free it with shelf_free. */
struct shelf {
    struct arena arena;
    struct slice texts[SHELF_CAPACITY]; /* An absent one has been deleted. */
    struct json items[SHELF_CAPACITY];
    size_t count;

    const char *parameters; /* May be NULL. */
    size_t max_rows;        /* Of a page; 0 for no limit. */
    size_t max_bytes;       /* Likewise. */
    uint64_t now_ms;
    bool pauses;
    bool stops;
    bool has_index;              /* It visits only what satisfies the condition, and counts. */
    struct leftovers *leftovers; /* Owned; may be NULL. */
    uint64_t question;

    const struct query_needs *needs;
    size_t visited;
    size_t pages;
};

struct slice shelf_quoted(struct shelf *shelf, const char *text);
struct json shelf_json(struct shelf *shelf, struct slice text);
void shelf_add(struct shelf *shelf, const char *item);
void shelf_free(struct shelf *shelf);

enum rc shelf_compile(struct shelf *shelf, const char *sql, struct query **query);

/* Appends one page to `rows`, and replaces the continuation with the next. */
enum rc shelf_page(struct shelf *shelf, struct query *query, struct slice *continuation,
                   struct buffer *rows);

/* Sets *rows to the JSON array of every page's rows. */
enum rc shelf_query(struct shelf *shelf, const char *sql, struct slice *rows);

void shelf_expect(struct shelf *shelf, const char *sql, const char *rows);

/* Decides by what query.h says of conditions, without the evaluator. */
bool item_satisfies(const struct json *item, const struct condition *condition);
