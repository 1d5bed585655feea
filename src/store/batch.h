/* batch.h: changes that reach the store together or not at all.
 * A zeroed batch is empty. It copies what it is given. One thread uses it at a time. */
#pragma once

#include "base/arena.h"
#include "base/list.h"
#include "base/map.h"

/* Separate key spaces, each tuned for its own pattern of writes. */
enum family {
    FAMILY_DATA,   /* Definitions, items and message entries. */
    FAMILY_LOG,    /* Appended to, and trimmed from the front. */
    FAMILY_INDEX,  /* Derived from the data. */
    FAMILY_BODIES, /* Message bodies: written once, deleted once. */
    FAMILY_COUNT,
};

const char *family_name(enum family family);

/* The keys from `first` up to, and not including, `end`. */
struct key_span {
    struct slice first;
    struct slice end;
};

struct batch_change {
    struct map_node node;
    struct slice key;
    struct slice value; /* Absent for a deletion. */
};

struct batch_cleared_span {
    struct list_node node;
    struct key_span span;
    bool is_discarded;
};

/* Engines clear the spans first and then apply the changes, of which there is one per key. */
struct batch {
    struct arena arena;
    struct list cleared[FAMILY_COUNT];
    struct map changes[FAMILY_COUNT];
    size_t bytes; /* Of keys and values; 0 only when the batch is empty. */
};

void batch_put(struct batch *batch, enum family family, struct slice key, struct slice value);
void batch_delete(struct batch *batch, enum family family, struct slice key);
void batch_clear_span(struct batch *batch, enum family family, struct key_span span);

/* Clears a span, of any size, that will never be read or written again. An engine for which that
 * is slow deletes the keys after the commit, a few at a time. */
void batch_discard_span(struct batch *batch, enum family family, struct key_span span);

/* Adds another batch's puts and deletes in one family. */
void batch_add_changes(struct batch *batch, const struct batch *other, enum family family);

/* True if the batch decides the key's value. *value is then absent if the key is deleted, and
 * stays valid until the batch is reset. */
bool batch_find(const struct batch *batch, enum family family, struct slice key,
                struct slice *value);

/* In the order in which their keys were first written; NULL after the last. */
const struct batch_change *batch_first(const struct batch *batch, enum family family);
const struct batch_change *batch_next(const struct batch_change *change);

/* Empties the batch and keeps some memory for the next one. */
void batch_reset(struct batch *batch);
void batch_free(struct batch *batch);
