/* ingest.h: puts the rows of deltas into temporary tables, adding columns as their shape grows. */
#pragma once

#include "reports/engine.h"
#include "reports/shape.h"

/* What a table of rows starts with. The shape's columns follow, as c1, c2 and so on.
 * A row that has only a key is padding. */
#define ROW_COLUMNS "key BIGINT, written BIGINT, ttl BIGINT, document JSON"

enum {
    ROW_COLUMN_COUNT = 4
};

/* Zero it and set the first four members. */
struct ingest {
    struct engine *engine;
    struct shape *shape;
    /* Temporary tables. One must have the shape's columns, and the other only `key`. */
    const char *added;
    const char *removed;

    struct duck_appender *additions;
    struct duck_appender *removals;
    size_t unflushed_bytes;
    const struct json *values[SHAPE_MAX_COLUMNS + 1];
    struct arena arena;
    struct buffer text;
};

/* Not within a transaction: DuckDB can fail to append once uncommitted rows gain a column. */
enum rc ingest_rows(struct ingest *ingest, struct slice rows, struct err *err);

/* Completes the tables if the outcome so far is RC_OK, and frees its memory. Returns that outcome,
 * or its own failure. After a failure the shape no longer matches the tables. */
enum rc ingest_finish(struct ingest *ingest, enum rc outcome, struct err *err);

/* Gives a table the shape's columns from after that one. */
enum rc ingest_add_columns(struct engine *engine, const char *table, const struct shape *shape,
                           size_t after, struct err *err);
