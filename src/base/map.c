#include "base/map.h"

#include "base/random.h"

#include <pthread.h>
#include <xxhash.h>

#undef uthash_malloc
#define uthash_malloc(size) mem_alloc(size)

/* A table grows once a chain is this long. At the usual 10, a lookup follows several pointers to
 * members that are far apart, and each misses the processor's cache. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 5U

enum {
    CACHE_LINE_SIZE = 64
};

/* Clients choose many of the keys, so they must not be able to predict the hash. */
static uint64_t seed;
static pthread_once_t seed_once = PTHREAD_ONCE_INIT;

static void choose_seed(void)
{
    random_fill(&seed, sizeof seed);
}

static unsigned hash_of(struct slice key)
{
    pthread_once(&seed_once, choose_seed);
    return (unsigned)XXH3_64bits_withSeed(key.ptr, key.len, seed);
}

void map_add(struct map *map, struct map_node *node, struct slice key)
{
    unsigned hash = hash_of(key);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, map->head, key.ptr, key.len, hash, node);
}

struct map_node *map_find(const struct map *map, struct slice key)
{
    struct map_node *found = NULL;
    if (map->head) {
        unsigned hash = hash_of(key);
        HASH_FIND_BYHASHVALUE(hh, map->head, key.ptr ? key.ptr : "", key.len, hash, found);
    }
    return found;
}

static const UT_hash_bucket *bucket_of(const struct map *map, struct slice key)
{
    const UT_hash_table *table = map->head->hh.tbl;
    unsigned bucket = 0;
    HASH_TO_BKT(hash_of(key), table->num_buckets, bucket);
    return &table->buckets[bucket];
}

void map_prefetch_bucket(const struct map *map, struct slice key)
{
    if (map->head) {
        __builtin_prefetch(bucket_of(map, key));
    }
}

void map_prefetch_member(const struct map *map, struct slice key, size_t bytes)
{
    const char *first = map->head ? (const char *)bucket_of(map, key)->hh_head : NULL;
    for (size_t offset = 0; first && offset < bytes; offset += CACHE_LINE_SIZE) {
        __builtin_prefetch(first + offset);
    }
}

void map_remove(struct map *map, struct map_node *node)
{
    HASH_DELETE(hh, map->head, node);
}

size_t map_count(const struct map *map)
{
    return HASH_COUNT(map->head);
}

struct map_node *map_first(const struct map *map)
{
    return map->head;
}

struct map_node *map_next(const struct map_node *node)
{
    return node->hh.next;
}

void map_clear(struct map *map)
{
    HASH_CLEAR(hh, map->head);
}
