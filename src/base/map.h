/* map.h: a hash table from bytes to members that embed a map_node. A zeroed map is empty.
 * It owns neither keys nor members; a key must stay in place while its member is in the map. */
#pragma once

#include "base/memory.h"

#include <uthash.h>

struct map_node {
    UT_hash_handle hh;
};

struct map {
    struct map_node *head;
};

/* The key of a member that is looked up by one of its own fields. */
#define KEY_OF(field) slice_of(&(field), sizeof(field))

/* The key must not be in the map already. */
void map_add(struct map *map, struct map_node *node, struct slice key);
struct map_node *map_find(const struct map *map, struct slice key);
void map_remove(struct map *map, struct map_node *node);
size_t map_count(const struct map *map);

/* A lookup in a large map waits for memory twice. Many lookups can share those waits: call the
 * first of these for every key, and then the second. They change nothing. */
void map_prefetch_bucket(const struct map *map, struct slice key);
void map_prefetch_member(const struct map *map, struct slice key, size_t bytes);

/* Members in the order they were added; NULL after the last. */
struct map_node *map_first(const struct map *map);
struct map_node *map_next(const struct map_node *node);

/* Forgets every member. */
void map_clear(struct map *map);
