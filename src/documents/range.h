/* range.h: a container's key ranges, and the shards that they live on. */
#pragma once

#include "documents/horizon.h"
#include "documents/index/index.h"
#include "shard/log.h"
#include "shard/shard.h"

/* A shard whose tenant is any number of ranges. */
struct range_shard {
    struct shard *shard;
    struct documents *documents;
    struct item_cache *cache;

    /* For its turns only. */
    uint64_t generation; /* Rises at each load. */
    struct map known;    /* Ranges that have been opened, each with a reference to its set. */
    struct heap chores;  /* The same, by when they next need upkeep. */
    struct list changed; /* Those that this turn has touched. */
    bool has_settled_in; /* It has been loaded since it came to this node. */
    size_t tail_bytes;
    struct buffer scratch;
    struct index_scratch index_scratch;
};

/* An index for a new policy, filled item by item while the old one serves. */
struct index_build {
    struct index *index;      /* NULL if there is no build. */
    struct buffer next_place; /* Items before it are in the index. */
    bool slot_is_clear;       /* Durably. Until then nothing may be stored there. */
    bool complete;            /* It takes over once this turn is durable. */
};

/* What a range's shard keeps about it, for its turns only. */
struct range_state {
    uint64_t generation; /* Of the shard, when this was loaded; 0 if it never was. */
    struct map_node known_node;
    struct heap_node chore_node;
    struct list_node changed_node;
    bool changed;

    struct log log;
    uint64_t last_written_ms; /* The time of the newest version in that log. */

    /* The newest version of the container's settings that has come this way. */
    uint64_t settings_version;
    struct settings settings;
    struct arena settings_arena;

    struct index_build build;
    bool spare_slot_is_used;
    size_t counted_tail_bytes;  /* Its share of the shard's. */
    uint64_t flushed_log_bytes; /* The log's size when the index was last stored. */
    uint64_t flush_at_ms;
    uint64_t expire_at_ms;
    uint64_t expired_before[2]; /* The seconds at which the two expiry indexes now start. */
};

enum {
    WRITE_STRIPES = 128
};

struct range {
    /* Fixed. */
    struct range_id id;
    uint32_t ordinal;       /* Its place in the container, which clients know as its id. */
    struct partition first; /* It ends where the next range starts. */
    struct range_set *set;
    struct range_shard *home;

    /* The last durable position in its log, once the range has been opened; until then 0. */
    atomic_uint_fast64_t committed_position;

    /* For the cache: the latest write, committed or not, to the keys with each hash. */
    atomic_uint_fast64_t last_writes[WRITE_STRIPES];

    /* NULL until the range has been opened. Only the writer replaces it, under the set's mutex. */
    struct index *index;

    struct mirror *mirror; /* NULL unless queries need one. See mirror.h. */

    struct range_state state;
};

/* A container's ranges, in key order. It outlives changes to the container's settings. */
struct range_set {
    atomic_size_t references;
    atomic_bool dropped;

    pthread_mutex_t mutex; /* Guards these two, and each range's `index`. */
    int32_t default_ttl;   /* As last committed; unset while a change to it is in doubt. */
    struct horizon horizon;

    size_t count;
    struct range ranges[];
};

/* Ranges that know only their set and ordinal, and one reference. */
struct range_set *range_set_new(size_t count);
struct range_set *range_set_share(struct range_set *set);
void range_set_release(struct range_set *set); /* Accepts NULL. */

/* Moves the horizon up to this time, and returns it. For the catalog; others use range_horizon. */
struct horizon range_set_horizon(struct range_set *set, uint64_t now_ms);

/* Moves the horizon up to one that another node has stored. That node may have changed the default
 * long ago, so the horizon then stands still until range_set_use_ttl. */
void range_set_pass(struct range_set *set, struct horizon stored);

/* The old default applies up to this time, and the new one from it on. For the catalog. */
void range_set_use_ttl(struct range_set *set, int32_t default_ttl, uint64_t now_ms);

/* The same as range_set_horizon, but nothing more expires while this node may have missed a change
 * of the default. Read the time first. Any thread may call. */
struct horizon range_horizon(const struct range *range, uint64_t now_ms);

/* A place is an item's effective partition key and its id, or the start of those. */
struct range *range_set_find(struct range_set *set, struct slice place);

/* The places that the range holds. The last range's end is absent. */
struct key_span range_places(const struct range *range);

/* A reference to the range's index, or NULL. Any thread may call. */
struct index *range_share_index(struct range *range);

/* Whether the index is the one that the range should have under these settings. */
bool range_wants_index(const struct range *range, const struct index *index,
                       const struct settings *settings);

/* Whether its index must list items by their expiry. Once it must, it always will. */
bool range_may_expire(const struct range *range);

/* Takes over the caller's reference. For the writer. */
void range_replace_index(struct range *range, struct index *index);
