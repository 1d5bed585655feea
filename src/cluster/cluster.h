/* cluster.h: makes this process one of the nodes that share a store.
 * It leases shards, hands them over, and takes ops to the node that owns their shard. One thread
 * makes these calls, in this order, but for those that say otherwise. */
#pragma once

#include "shard/routing.h"
#include "store/roster.h"

/* Its texts are borrowed. */
struct cluster_config {
    const char *listen_address;
    uint16_t port;
    struct slice address;  /* "host:port", by which the other nodes reach that port. */
    struct slice identity; /* A node with the same one cannot be running. */
    struct slice secret;
    bool is_gateway; /* It owns no shards. */
};

struct cluster;

/* Binds the port. Borrows the roster. Call cluster_free whatever the result. */
enum rc cluster_open(const struct cluster_config *config, struct roster *roster,
                     struct cluster **out, struct err *err);

/* For the shards' host. Open every shard before the next call. */
struct shard_router *cluster_router(struct cluster *cluster);

/* Joins, and returns once every shard can be reached. Borrows a pool whose tasks are short. */
enum rc cluster_start(struct cluster *cluster, struct pool *timers, struct err *err);

/* These two are for any thread. The first fails, with the reason, if clients should go elsewhere.
 */
enum rc cluster_check_health(struct cluster *cluster, struct err *err);

/* Appends a JSON array that says who has each shard. */
void cluster_write_leases(struct cluster *cluster, struct buffer *out);

/* Hands over every shard that another node will have. It goes on serving. */
void cluster_retire(struct cluster *cluster);

/* Gives up the rest, and leaves. Call once no more requests come, and before the pools are freed.
 * Like the next, it accepts NULL. */
void cluster_stop(struct cluster *cluster);

/* Call once the shards have been closed. */
void cluster_free(struct cluster *cluster);
