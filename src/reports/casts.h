/* casts.h: finds where a report would cast a property of several types as a whole.
 *
 * DuckDB refuses to add or compare such a struct, but makes text of it, and NULL in a TRY_CAST. So
 * `zip || city` would turn to nonsense, unnoticed, with the first zip that is a number. Most such
 * casts are implicit, and show only in the plan. */
#pragma once

#include "base/arena.h"
#include "reports/engine.h"

struct miscast {
    bool is_found;
    struct slice name; /* Of what is cast, in the arena. Empty if it has none. */
};

/* Finds none in a query that DuckDB cannot plan, or whose plan it cannot write out: one with
 * read_csv, or a PIVOT without IN. */
enum rc casts_find_mistaken(struct engine *engine, struct slice query, struct arena *arena,
                            struct miscast *out, struct err *err);
