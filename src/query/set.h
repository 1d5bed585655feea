/* set.h: a set of values, each with room for the caller's data. A zeroed set is empty. */
#pragma once

#include "base/map.h"
#include "query/run.h"

enum {
    RANK_PREFIX_SIZE = 32,
    DIGEST_SIZE = 16,
    RANK_SIZE = RANK_PREFIX_SIZE + DIGEST_SIZE,
};

struct set_entry {
    struct map_node node;
    struct slice key;
    void *data; /* NULL until the caller sets it. */
};

struct value_set {
    struct map entries;
};

/* Finds or adds the entry for a tuple of values. Sets *added if it is new. */
struct set_entry *set_add(struct run *run, struct scratch *scratch, struct value_set *set,
                          const struct json *values, size_t count, bool *added);
bool set_has(struct run *run, const struct value_set *set, const struct json *value);

/* In the order they were added; NULL after the last. */
struct set_entry *set_first(const struct value_set *set);
struct set_entry *set_next(const struct set_entry *entry);

/* The entries themselves go with their scratch. */
void set_clear(struct value_set *set);

/* Stands for a value in a continuation. */
void value_digest(struct run *run, const struct json *value, char digest[DIGEST_SIZE]);

/* A rank puts entries in an order that depends on nothing but their values, and is short enough for
 * a continuation: the start of the key, then its digest. */
struct ranked_entry {
    char rank[RANK_SIZE];
    const struct set_entry *entry;
};

/* All the entries, by rising rank. NULL if there is no room for them. */
struct ranked_entry *set_rank(struct run *run, struct scratch *scratch,
                              const struct value_set *set);
