/* items.h: the stored keys of a namespace, as they are sent to its passive side.
 * An item is an action, a family, the key after its range, and a value if it is put. A run names
 * bodies in place of their items: their owner, the first number, how many, and their size.
 * Private to this folder. Any thread may call. */
#pragma once

#include "broker/state.h"

enum item_action {
    ITEM_PUT,
    ITEM_DELETE,
    ITEM_DISCARD, /* Its key is a prefix. */
    ITEM_ACTIONS
};

void item_put(struct buffer *out, enum item_action action, enum family family, struct slice key,
              struct slice value);

/* Bodies whose numbers follow each other. Zero the list to begin, and free `encoded`. */
struct body_runs {
    struct buffer encoded;
    struct body_run {
        uint64_t owner;
        uint64_t first;
        uint64_t count;
        uint64_t bytes;
    } last; /* It is still growing, and so is not encoded. */
};

void body_runs_add_key(struct body_runs *runs, struct slice key, size_t size);

/* Adds what body_runs_end gave. Returns the size of those bodies. */
uint64_t body_runs_add_all(struct body_runs *runs, struct slice encoded);

/* The slice lasts until the next call. */
struct slice body_runs_end(struct body_runs *runs);

/* Appends an item for each body. RC_NOT_FOUND if one has been deleted. It blocks. */
enum rc body_runs_fetch(struct store *store, struct range_id range, struct slice encoded,
                        struct buffer *items, struct err *err);
