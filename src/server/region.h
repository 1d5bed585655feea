/* region.h: a store with its documents, its brokers and their threads. No network. */
#pragma once

#include "audit/log.h"
#include "broker/namespace.h"
#include "broker/namespace_directory.h"
#include "checkpoints/checkpoints.h"
#include "documents/documents.h"

struct region {
    struct shard_host host;
    struct shard_census census;
    struct documents *documents;
    struct streams *streams;
    struct checkpoints *checkpoints;
    struct audit_log audit;
    struct namespace_directory directory;
    struct namespaces namespaces; /* Filled by namespaces_open, and closed with the region. */
};

struct region_config {
    struct documents_config documents;
    uint64_t (*wall_ms)(void);
    uint32_t spread;
    struct shard_router *router; /* NULL outside a cluster. */
};

/* Takes ownership of the store. The region must not move. Call region_close whatever the result. */
enum rc region_open(struct region *region, struct store *store, struct region_config config,
                    struct err *err);

/* Call once every op has been answered and no more will come. A zeroed region is closed already. */
void region_close(struct region *region);
