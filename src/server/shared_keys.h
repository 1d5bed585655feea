/* shared_keys.h: what all nodes of a cluster must have alike, kept in the store.
 * The first node gives its own keys and authority. Each other copies them into its directory. */
#pragma once

#include "server/keys.h"
#include "shard/shard.h"

struct cluster_constants {
    uint32_t spread;
    struct slice secret; /* For the connections between nodes. It lives in the home's arena. */
};

/* Call before the home's keys are used, while no other node is starting. A `spread` other than 0
 * must be the cluster's. */
enum rc shared_keys_adopt(struct store *store, struct home *home, uint32_t spread,
                          struct cluster_constants *out, struct err *err);

/* From then on keys->shard rotates the keys, for every node. */
enum rc shared_keys_open(const struct shard_host *host, struct server_keys *keys, struct err *err);

/* Blocks until no node accepts the old key. */
enum rc shared_keys_rotate(struct server_keys *keys, enum key_use use, struct err *err);
