/* membership.h: what a server on PostgreSQL has, to be one node of a cluster.
 * A zeroed one stands for a server that is none, and every call but the first accepts it. */
#pragma once

#include "cluster/cluster.h"
#include "server/server.h"
#include "server/shared_keys.h"

struct membership {
    struct roster *roster;
    struct cluster *cluster;
    struct cluster_constants constants;
    struct buffer address;
    struct buffer identity;
};

/* Waits until no other node is starting, and gives the home the cluster's keys. `host` is the name
 * by which the other nodes reach this one. Call membership_close whatever the result. */
enum rc membership_open(struct membership *membership, const struct server_options *options,
                        const char *host, struct store *store, struct home *home, struct err *err);

/* Lets the next node start. */
void membership_finish_starting(struct membership *membership);

/* Call once the shards have been closed. */
void membership_close(struct membership *membership);
