/* access.h: turns a query's condition into spans of the index. */
#pragma once

#include "documents/search/reading.h"

struct term_span {
    struct key_span terms;
    /* How many bytes all its terms share and so leave out of their positions. */
    size_t shared;
    bool one_value;
};

/* Spans that between them hold every item that satisfies some condition. */
struct access {
    struct term_span *spans;
    size_t count;
    /* Each span is of one value, and so in the order of its items' numbers; and they are few enough
     * to merge. */
    bool by_number;
    bool exact;    /* Every item in them satisfies the condition. */
    bool distinct; /* No item is in them twice. */
    const struct condition *condition;
};

bool path_can_have_terms(struct query_path path);

/* What the indexes of all the ranges being read have in common; they differ during a rebuild. */
bool reading_indexes_path(const struct reading *reading, struct query_path path);

/* Whether the path's index has a term for every item, even one that has no value there. */
bool reading_lists_every_item(const struct reading *reading, uint64_t path_index);
bool reading_indexes_composite(const struct reading *reading, uint64_t index);

/* False if the indexes are of no help with it. The access lives in the arena. */
bool access_for(const struct reading *reading, const struct condition *condition,
                struct arena *arena, struct access *out);

struct access access_to_all_items(struct arena *arena);

/* The terms of an index that start with the bytes. They live in the arena. */
struct key_span terms_starting_with(uint64_t index, struct slice value, struct arena *arena);

/* Whether a part is about the same path as the one before it, as the values of an IN list are. */
bool condition_repeats_path(const struct condition *whole, size_t part);

/* A condition's top-level parts, all of which must hold. */
struct conjuncts {
    const struct condition *parts;
    size_t count;
};

struct conjuncts conjuncts_of(const struct condition *condition);

/* The value that one of them gives the path; NULL if none does. */
const struct json *conjuncts_fix(struct conjuncts conjuncts, struct query_path path);
