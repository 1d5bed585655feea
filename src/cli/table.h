/* table.h: prints pages of rows as a table, with a column for each property. The heading is printed
 * again whenever a page adds or widens a column. */
#pragma once

#include "cli/output.h"
#include "json/json.h"

enum {
    TABLE_MAX_COLUMNS = 32
};

struct table_column {
    struct slice name; /* Absent for the column of rows that are shown whole. */
    size_t width;
};

/* Zero it and set `output`. */
struct table {
    struct output *output;

    uint64_t row_count;
    struct table_column columns[TABLE_MAX_COLUMNS + 1]; /* Room for the column of whole rows. */
    size_t column_count;
    bool needs_heading;
    bool cuts_cells;
    struct arena names;
    struct buffer json;
    struct buffer cell;
    struct buffer text; /* Of the page. */
};

/* Takes a struct table, and is a page_taker. */
enum rc table_write(void *context, const struct json *rows, struct err *err);

void table_free(struct table *table);
