/* plan.h: which node should own each shard. It is a pure function, so nodes that see the same
 * roster agree without talking. It moves a shard only to even things out, or because it must. */
#pragma once

#include "store/roster.h"

/* Gives, in the arena and in the order of their shards, a lease for each shard that has one or that
 * a node offers for. It is as in the view, but for `node`, which is 0 if none will have it.
 * A silent node, by its place in the view, keeps what it has and gets no more. */
struct roster_lease *plan_leases(const struct roster_view *view, const bool *is_silent,
                                 struct arena *arena, size_t *count);

bool node_offers(const struct roster_node *node, uint32_t shard); /* Accepts NULL. */

/* For qsort, on shards' numbers or on leases, which start with one. */
int compare_shards(const void *a, const void *b);

/* These find nothing as NULL. */
const struct roster_node *view_node(const struct roster_view *view, uint64_t number);
const struct roster_lease *find_lease(const struct roster_lease *leases, size_t count,
                                      uint32_t shard);
