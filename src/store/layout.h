/* layout.h: a region's stores, and which has each shard. For stores on PostgreSQL. */
#pragma once

#include "store/store.h"

struct layout_store {
    uint32_t number;
    struct slice name;
    bool is_home;
    size_t shard_count;
    /* It can take shards only when no node lacks it. */
    size_t nodes_with;
    size_t nodes_without;
};

struct shard_place {
    uint32_t shard;
    uint32_t store;
    uint32_t moving_to; /* 0 if it is staying. */
};

/* Both lists are in ascending order. A store that has no shards and that no node has is left out.
 */
struct layout {
    struct arena arena;
    struct layout_store *stores;
    size_t store_count;
    struct shard_place *places;
    size_t place_count;
};

/* Blocks. Free the arena whatever the result. */
enum rc layout_read(struct store *store, struct layout *layout, struct err *err);

/* By its number or its name. */
enum rc layout_find_store(const struct layout *layout, struct slice text,
                          const struct layout_store **out, struct err *err);

enum rc layout_find_shard(const struct layout *layout, uint32_t shard, struct shard_place **out,
                          struct err *err);

/* Sets `moving_to` so that no store has two shards of a kind more than another has, with the
 * fewest moves. Kinds are small numbers. */
void layout_balance(struct layout *layout, unsigned (*kind_of)(uint32_t shard));
