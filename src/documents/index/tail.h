/* tail.h: the newest changes to an index, held in memory until they are stored as one run.
 * The writer appends to it, unsorted. Sorting waits until somebody reads, so a range that is only
 * written to sorts each change once. Any thread may read. */
#pragma once

#include "documents/index/terms.h"

#include <pthread.h>
#include <stdatomic.h>

/* Sorted blocks shrink by half or more from each to the next, so there are never more than this. */
enum {
    TAIL_MAX_BLOCKS = 32,
    VIEW_MAX_BLOCKS = 2 * TAIL_MAX_BLOCKS
};

enum {
    TAIL_HEAD_WORDS = 3
};

struct tail_change {
    uint64_t head[TAIL_HEAD_WORDS]; /* The key's first bytes after the prefix, which decide most
                                       comparisons. */
    uint64_t position;              /* Of the write that made it. */
    const char *key;
    const char *place; /* The item's; NULL if the key is removed. */
    uint32_t key_len;
    uint32_t place_len;
};

struct tail {
    atomic_size_t references;
    pthread_mutex_t mutex; /* Guards the rest but `bytes`, which is the writer's. */
    struct arena keys;
    struct buffer unsorted;
    struct tail_block *blocks[TAIL_MAX_BLOCKS];
    size_t block_count;
    uint64_t newest_position;
    size_t bytes;
};

struct tail *tail_new(void); /* With one reference. */
struct tail *tail_share(struct tail *tail);
void tail_release(struct tail *tail); /* Accepts NULL. */

struct tail_update {
    struct slice prefix;
    struct slice place; /* Absent to remove the terms. */
    uint64_t position;
    const struct term *terms;
    size_t count;
};

void tail_add(struct tail *tail, const struct tail_update *update);

/* Up to two tails, as they were at one moment. They must outlive it. Zeroed, it has none. */
struct tail_view {
    struct tail_block *blocks[VIEW_MAX_BLOCKS];
    size_t block_count;
    uint64_t newest_position;
};

void tail_view_add(struct tail_view *view, struct tail *tail);
void tail_view_close(struct tail_view *view);

struct tail_cursor {
    struct tail_slice {
        const struct tail_change *first;
        const struct tail_change *end;
    } left[VIEW_MAX_BLOCKS];
    size_t count;
    bool descending;
    uint64_t visible_through;
};

void tail_cursor_open(struct tail_cursor *cursor, const struct tail_view *view,
                      struct key_span span, bool descending, uint64_t visible_through);

/* The newest visible change to the next key; NULL at the end. */
const struct tail_change *tail_cursor_next(struct tail_cursor *cursor);

static inline struct slice tail_change_key(const struct tail_change *change)
{
    return slice_of(change->key, change->key_len);
}

static inline struct slice tail_change_place(const struct tail_change *change)
{
    return slice_of(change->place, change->place_len);
}
