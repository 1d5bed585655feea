/* state.h: what makes up a document database. Private to this folder. */
#pragma once

#include "documents/documents.h"
#include "documents/mirror.h"

#include <pthread.h>

/* The tenant of the catalog's shard. For its turns only. */
struct catalog {
    struct directory working; /* Includes this turn's changes. */
    struct resource_list to_publish;
    struct resource_list to_withdraw;
    struct resource_list to_announce;
    uint32_t last_resource;
    uint32_t last_range;
    struct log log; /* On a node that follows, only its last position counts. */
    bool is_loaded;
    uint64_t sweep_at_ms; /* When to look for dropped ranges; NEVER if there are none. */
};

struct documents {
    const struct shard_host *host;
    struct documents_config config;
    uint32_t origin; /* Fixed once the catalog has first loaded. */

    struct item_cache *cache;
    struct range_shard item_shards[MAX_SPREAD];
    struct mirrors mirrors;
    struct shard *catalog_shard;
    struct catalog catalog;

    pthread_rwlock_t published_lock;
    struct directory published;
    _Atomic uint64_t published_position; /* In the catalog's log. */
    atomic_bool published_is_in_doubt;   /* From a failed turn until the next that succeeds. */
};

extern const struct tenant_type catalog_tenant;

static const struct range_id CATALOG_RANGE = {.shard = SHARD_CATALOG};

/* NULL if this region has no such shard. */
struct range_shard *documents_item_shard(struct documents *documents, uint32_t number);

/* From sweeper.c. A dropped range is noted in the catalog's commit, and cleared afterwards. */
void sweeper_note_dropped(struct documents *documents, struct turn *turn, struct range_id id);
void sweeper_run_if_due(struct documents *documents, struct turn *turn);

/* From opening.c. These have ranges take up their settings now, instead of when they are next used:
 * one range, those of a container that this node owns, and those of a shard that need upkeep. */
void range_announce(struct range *range, const struct resource *container);
void documents_announce(const struct resource *container);
void range_shard_announce_all(struct range_shard *home);

/* Its expired items are removed even if nobody uses it. */
bool container_needs_upkeep(const struct resource *resource);
