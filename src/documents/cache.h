/* cache.h: the records of recently read items, which spares a trip to the store.
 * Whatever it holds is an item's newest version, and durable: the writer removes an entry before it
 * commits a change, and a reader may add one only if no change can have overtaken what it read.
 * Any thread may call. */
#pragma once

#include "documents/item.h"

struct item_cache;

struct item_cache *item_cache_new(size_t max_bytes);
void item_cache_free(struct item_cache *cache);

/* A position in a range's log, under one stamp of its shard. What was cached under another counts
 * for nothing, since another node may have written meanwhile. With the stamp 0 nothing is cached.
 */
struct cache_moment {
    uint64_t stamp;
    uint64_t position;
};

/* What the range has committed by now. */
struct cache_moment item_cache_moment(struct range *range);

/* A copy in the arena; absent if there is none, or if it was written after that position. */
struct slice item_cache_find(struct item_cache *cache, struct slice key,
                             struct cache_moment visible_through, struct arena *arena);

/* Takes a record that was read after the range had committed `read_after`. */
void item_cache_add(struct item_cache *cache, struct item_address address, struct slice record,
                    struct cache_moment read_after);

/* The writer calls this for each change, before its commit. */
void item_cache_forget(struct item_cache *cache, struct item_address address, uint64_t position);

/* False unless a change to it, or to one of a few other items, has yet to be committed. */
bool item_may_be_changing(struct item_address address);

/* A hint that these keys are about to be looked for, which then takes less time. */
void item_cache_expect(struct item_cache *cache, const struct slice *keys, size_t count);
