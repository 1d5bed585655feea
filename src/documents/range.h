/* range.h: a container's key ranges, and the shards that they live on. */
#pragma once

#include "documents/partition.h"
#include "shard/log.h"
#include "shard/shard.h"

#include <stdatomic.h>

/* A shard whose tenant is any number of ranges. */
struct range_shard {
    struct shard *shard;

    /* For its turns only. */
    uint64_t generation; /* Rises at each load. */
    struct list changed; /* Ranges that this turn has written to. */
    struct buffer scratch;
};

extern const struct tenant_type range_shard_tenant;

struct range {
    /* Fixed. */
    struct range_id id;
    uint32_t ordinal;       /* Its place in the container, which clients know as its id. */
    struct partition first; /* It ends where the next range starts. */
    struct range_shard *home;

    /* The last durable position in its log, once the range has been opened; until then 0. */
    atomic_uint_fast64_t committed_position;
    atomic_bool dropped;

    /* For its shard's turns only. */
    uint64_t generation; /* Of the shard, when `log` was loaded. */
    struct log log;
    struct list_node changed_node;
    bool changed;
};

/* A container's ranges, in key order. It outlives changes to the container's settings. */
struct range_set {
    atomic_size_t references;
    size_t count;
    struct range ranges[];
};

/* Zeroed ranges, and one reference. */
struct range_set *range_set_new(size_t count);
struct range_set *range_set_share(struct range_set *set);
void range_set_release(struct range_set *set); /* Accepts NULL. */

struct range *range_set_find(struct range_set *set, struct slice effective_key);

/* Loads the range's state if need be. An op calls it before it uses the range, and keeps the range
 * set alive until it is answered. */
enum rc range_open(struct range *range, struct turn *turn, struct err *err);

/* Adds a change to the log of an open range. */
void range_record(struct range *range, struct turn *turn, const struct slice *parts, size_t count);

/* Deletes every key of a range that has been dropped. */
void range_clear(struct range_id id, struct turn *turn);
