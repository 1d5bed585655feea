/* region.h: a store with its documents, its broker and their threads. No network. */
#pragma once

#include "broker/broker.h"
#include "documents/documents.h"

struct region {
    struct shard_host host;
    struct documents *documents;
    struct broker *broker;
};

/* Takes ownership of the store. The region must not move. Call region_close whatever the result. */
enum rc region_open(struct region *region, struct store *store, struct documents_config documents,
                    uint64_t (*wall_ms)(void), struct err *err);

/* Call once every op has been answered and no more will come. A zeroed region is closed already. */
void region_close(struct region *region);
