/* postgres_places.h: which store has each shard. The home knows, and this remembers what it said.
 * What is remembered was once true, and may no longer be. Private to this folder. Any thread may
 * call. */
#pragma once

#include "base/map.h"
#include "store/postgres_stores.h"

struct pg_places {
    struct pg_stores *stores;
    pthread_mutex_t mutex; /* Guards `known`. */
    struct map known;
};

void pg_places_init(struct pg_places *places, struct pg_stores *stores);
void pg_places_destroy(struct pg_places *places);

/* A shard that has no place yet is as empty in the home as anywhere. */
enum rc pg_places_find(struct pg_places *places, uint32_t shard, struct pg_store **out,
                       struct err *err);

/* If the shard has no place, gives it one. Consecutive shards are dealt out in turn, among
 * the stores that all nodes have. */
enum rc pg_places_assign(struct pg_places *places, uint32_t shard, struct err *err);

/* The home will be asked about it again. */
void pg_places_forget(struct pg_places *places, uint32_t shard);
