/* state.h: what makes up a document database. Private to this folder. */
#pragma once

#include "documents/account.h"
#include "documents/mirror.h"

#include <pthread.h>

/* The tenant of the catalog's shard. For its turns only. */
struct catalog {
    struct directory working; /* These two include this turn's changes. */
    struct topology topology;
    struct progress progress;
    uint32_t last_resource;
    uint32_t last_creator; /* The member that gave out that number. */
    struct log log;        /* On a node that follows, only its last position counts. */

    bool has_changed; /* In this turn. */
    struct resource_list to_publish;
    struct resource_list to_withdraw;
    struct resource_list to_announce;

    bool is_loaded;
    bool is_published;
    uint32_t incarnation; /* These three are of the present load. */
    uint16_t heard_from;  /* A bit for each peer whose catalog has been merged. */
    bool has_created;
    uint64_t sweep_at_ms; /* When to look for dropped ranges; NEVER if there are none. */
};

/* The catalog as it was last committed. */
struct published_catalog {
    pthread_rwlock_t lock; /* Guards this group. */
    struct directory directory;
    struct topology topology;
    struct buffer held;
    uint32_t last_resource;
    uint32_t last_creator;

    _Atomic struct region_view view;
    _Atomic uint64_t account_id;
    _Atomic uint64_t first_number; /* For this region's writes. */
    _Atomic uint64_t highest_number;
    _Atomic uint64_t changes;
    _Atomic uint64_t position; /* In the catalog's log. */
    atomic_bool is_in_doubt;   /* From a failed turn until the next that succeeds. */
};

struct documents {
    const struct shard_host *host;
    struct documents_config config;
    struct account_hooks *_Atomic hooks; /* May be NULL. */

    struct item_cache *cache;
    struct range_shard item_shards[MAX_SPREAD];
    struct resource *probe;
    struct mirrors mirrors;
    struct shard *catalog_shard;
    struct catalog catalog;
    struct published_catalog published;

    pthread_mutex_t links_mutex;
    struct link_state links[MAX_REGIONS];
};

/* NULL if this region has no such shard. */
struct range_shard *documents_item_shard(struct documents *documents, uint32_t number);

/* From opening.c. These have ranges take up their settings now, instead of when they are next used:
 * one range, those of a container that this node owns, and in its turn, those of a shard that lack
 * them. */
void range_announce(struct range *range, const struct resource *container);
void documents_announce(const struct resource *container);
void range_shard_announce_all(struct range_shard *home);

/* Its expired items are removed even if nobody uses it. */
bool container_needs_upkeep(const struct resource *resource);
