/* ingest.h: puts the rows of deltas into tables, adding columns as their shape grows. */
#pragma once

#include "reports/engine.h"
#include "reports/shape.h"

/* What a table of rows starts with. The shape's columns follow, as c1, c2 and so on. */
#define ROW_COLUMNS "key BIGINT, written BIGINT, ttl BIGINT, document JSON"

struct table_name {
    const char *catalog; /* Neither needs quotes. */
    const char *table;
};

/* Zero it and set the first four members. */
struct ingest {
    struct engine *engine;
    struct shape *shape;
    struct table_name added;   /* It must have the shape's columns. */
    struct table_name removed; /* It has only `key`. */

    struct duck_appender *additions;
    struct duck_appender *removals;
    size_t unflushed_bytes;
    uint64_t removal_count;
    const struct json *values[SHAPE_MAX_COLUMNS + 1];
    struct arena arena;
    struct buffer text;
};

enum rc ingest_rows(struct ingest *ingest, struct slice rows, struct err *err);

/* Completes the tables if the outcome so far is RC_OK, and frees its memory. Returns that outcome,
 * or its own failure. After a failure the shape no longer matches the tables. */
enum rc ingest_finish(struct ingest *ingest, enum rc outcome, struct err *err);
