/* index.h: one range's index under one policy: rows in the store, and a tail in memory.
 * A row's key is a term, and its value is the item's place. The range's log holds every write that
 * is still in the tail, so a restart rebuilds the tail from there.
 * Only the range's writer changes an index. Readers hold a reference, and look through a view. */
#pragma once

#include "documents/index/tail.h"
#include "shard/turn.h"

#include <stdatomic.h>

struct index {
    atomic_size_t references;
    /* A range has two slots, so that a new policy can be built beside the one in use. */
    uint8_t slot;
    struct short_key prefix;
    struct settings settings; /* The container's, when this index was begun. */
    struct arena arena;
    bool lists_expiry;

    uint64_t stored_through; /* The log position up to which the store has its rows. */
    /* Readers may use it once `usual_chosen` is set; it never changes after that. */
    struct usual_paths usual;
    atomic_bool usual_chosen;
    struct tail *tail;
    struct tail *leaving; /* The one before, while it is being stored; otherwise NULL. */
};

/* An empty index with one reference. `settings_text` is a container's. */
enum rc index_new(struct range_id range, uint8_t slot, struct slice settings_text,
                  bool lists_expiry, struct index **out, struct err *err);
struct index *index_share(struct index *index);
void index_release(struct index *index); /* Accepts NULL. */

/* The stored form, which leaves out the tail. */
void index_put(struct buffer *out, const struct index *index);
enum rc index_take(struct reader *record, struct range_id range, struct index **out,
                   struct err *err);

/* Space for index_update to work in. Zeroed, it is ready. */
struct index_scratch {
    struct term_list before;
    struct term_list after;
};

/* An item's write: either side is NULL where the item is absent. */
struct index_update {
    struct slice place;
    uint64_t position;
    const struct indexed_item *before;
    const struct indexed_item *after;
};

/* Returns how many of the item's values were added or removed. */
size_t index_update(struct index *index, const struct index_update *update,
                    struct index_scratch *scratch);
void index_scratch_trim(struct index_scratch *scratch, size_t keep);

/* Readers keep the index that they have, so each step of storing a tail makes a new one. This one
 * has an empty tail, and the old one is leaving. */
enum rc index_with_tail_leaving(const struct index *index, struct index **out, struct err *err);

/* This one is for when the store has the tail that was leaving. */
enum rc index_with_tail_stored(const struct index *index, uint64_t through, struct index **out,
                               struct err *err);

void index_clear_slot(struct range_id range, uint8_t slot, struct turn *turn);

/* The index as of one log position. */
struct index_view {
    struct index *index;
    struct store *store;
    struct store_snapshot
        *snapshot; /* NULL for the writer, whose store does not change under it. */
    struct tail_view tail;
    uint64_t position;
};

/* Adds the index's tails to the view. The caller closes view->tail. */
void index_view_open_tails(struct index_view *view);

struct index_scan {
    struct key_span terms; /* Without the prefix. */
    bool descending;
    size_t expected_rows;
    /* Returns false to stop. The term is without its prefix; both slices last for the call. */
    bool (*visit)(void *context, struct slice term, struct slice place);
    void *context;
    bool one_value; /* It ascends from the start of one value's terms, and takes in no other. */
};

enum rc index_view_scan(const struct index_view *view, const struct index_scan *scan,
                        struct err *err);

/* The keys that a scan of these terms reads from the store, in the arena. */
struct key_span index_stored_span(const struct index *index, struct key_span terms,
                                  struct arena *arena);
