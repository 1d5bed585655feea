/* leftovers.h: the rows that a query has gathered beyond its page. Without them each page of a
 * GROUP BY would read every item again. They are only a cache: a continuation works without.
 * Any thread may call. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

struct leftover_key {
    uint64_t name;     /* Random, and never 0. Continuations carry it. */
    uint64_t question; /* As in query_page. */
    uint64_t passed;   /* The rows that come before the first unread one. */
};

struct leftover {
    struct map_node node;
    struct leftover_key key;
    uint64_t gathered_ms;
    struct buffer rows;
    size_t read_bytes;
};

struct leftover *leftover_new(uint64_t question, uint64_t passed, uint64_t now_ms);
void leftover_free(struct leftover *leftover); /* Accepts NULL. */

struct leftovers;

struct leftovers *leftovers_new(size_t max_bytes);
void leftovers_free(struct leftovers *leftovers); /* Accepts NULL. */

/* Whether this one has its share of the memory. */
bool leftovers_is_full(const struct leftovers *leftovers, const struct leftover *leftover);

/* Takes ownership, and drops those that have gone unused for longest to make room. */
void leftovers_put(struct leftovers *leftovers, struct leftover *leftover);

/* Gives ownership. NULL if there is none, or it is too old to stand for the items. */
struct leftover *leftovers_take(struct leftovers *leftovers, struct leftover_key key,
                                uint64_t now_ms);
