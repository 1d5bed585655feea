/* tables.h: which containers a report names, and the schemas in which their views go. */
#pragma once

#include "reports/shelf.h"
#include "reports/words.h"

struct named_table {
    struct slice name; /* DB/CONTAINER. */
    /* The database's name, unless DuckDB keeps that for itself or takes it for another's. */
    struct slice schema;
    struct slice container;
};

struct tables {
    struct named_table *list; /* In the order of their names. */
    size_t count;
    struct slice statement; /* With those schemas. */
};

/* Takes each `database.container` that is among the known ones, exactly or else but for case. The
 * result lives in the arena. */
enum rc tables_find(const struct words *words, const struct names *known, struct arena *arena,
                    struct tables *out, struct err *err);
