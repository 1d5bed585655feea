/* catalog.h: what runs in the turns of the catalog's shard. Private to the documents' folder. */
#pragma once

#include "documents/state.h"

static const struct range_id CATALOG_RANGE = {.shard = SHARD_CATALOG};

/* catalog.c: loads, stores and publishes. */
extern const struct tenant_type catalog_tenant;

/* Names a change that this region makes. It comes after every change that the region holds. */
struct version_name catalog_next_name(struct turn *turn);

/* Has the topology, the vector and the counters stored with this turn. */
void catalog_touch(struct turn *turn);

/* Deals a new container's ranges out to this region's shards. */
void catalog_place_ranges(struct documents *documents, struct resource *container);

/* Gives a container that was taken from a record its shards, or the ranges of its last version. */
enum rc catalog_attach_ranges(struct documents *documents, struct resource *container,
                              struct err *err);

/* Adds a version of a resource, or replaces the last one. */
void catalog_store(struct turn *turn, struct resource *resource);

/* Removes it and all that is in it. */
void catalog_remove(struct turn *turn, struct resource *resource);

/* merging.c: takes what documents_put_catalog gave in another region. */
enum rc catalog_merge(struct turn *turn, struct slice catalog, struct err *err);

/* Refuses the topology of another account. */
enum rc catalog_merge_topology(struct turn *turn, const struct topology *topology, struct err *err);

/* sweeper.c. A dropped range is noted in the catalog's commit, and cleared afterwards. */
void sweeper_note_dropped(struct documents *documents, struct turn *turn, struct range_id id);
void sweeper_run_if_due(struct documents *documents, struct turn *turn);
