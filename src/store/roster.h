/* roster.h: a cluster's nodes, and which of them has the lease of each shard, kept in PostgreSQL.
 * It holds no times: nodes judge each other by their own clocks. Every call blocks, and any thread
 * may make it. What a call changes, or tells of, is durable when it returns. */
#pragma once

#include "store/store.h"

struct roster;

/* Borrows the store, which must be on PostgreSQL. */
struct roster *roster_new(struct store *store);
void roster_free(struct roster *roster); /* Accepts NULL. */

/* One node at a time sets itself up. The lock also ends with the roster, or the process. */
enum rc roster_lock_for_start(struct roster *roster, struct err *err);
void roster_unlock(struct roster *roster);

struct roster_node {
    uint64_t number; /* Above 0, and never used again. */
    uint64_t beat;
    uint64_t seen_ms; /* It had made that beat by this time of clock_uptime_ms. */
    struct slice address;
    /* The shards that it is willing to own, in ascending order. */
    const uint32_t *offers;
    size_t offer_count;
};

struct roster_lease {
    uint32_t shard;
    uint64_t node; /* 0 if no node has it. */
    uint64_t term; /* Rises whenever it is given to a node. */
    uint64_t news; /* Rises whenever other nodes must read the shard again. */
};

/* Both lists are in ascending order. */
struct roster_view {
    struct arena arena;
    struct roster_node *nodes;
    size_t node_count;
    struct roster_lease *leases;
    size_t lease_count;
};

/* Adds a node that offers nothing yet. Any node with the same identity is known to have ended, and
 * is removed. */
enum rc roster_join(struct roster *roster, struct slice identity, struct slice address,
                    uint64_t *number, struct err *err);

enum rc roster_offer(struct roster *roster, uint64_t node, const uint32_t *shards, size_t count,
                     struct err *err);

/* Raises the node's beat, and reads everything. RC_NOT_FOUND if the node has been removed.
 * Free the view's arena whatever the result. */
enum rc roster_beat(struct roster *roster, uint64_t node, struct roster_view *view,
                    struct err *err);

static const uint64_t ROSTER_ANY_BEAT = UINT64_MAX;

/* Removes a node and frees its leases, unless it has beaten since. */
enum rc roster_remove(struct roster *roster, uint64_t node, uint64_t beat, struct err *err);

/* Gives each lease to its `node`, if it is still in that term, and is free or the giver's. */
enum rc roster_give(struct roster *roster, uint64_t giver, const struct roster_lease *leases,
                    size_t count, struct err *err);

/* Raises lease->news, unless the lease has passed on. */
enum rc roster_raise_news(struct roster *roster, struct roster_lease *lease, struct err *err);
