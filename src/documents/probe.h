/* probe.h: a container that is in no catalog, for health checks to write to.
 * No client can name it, no list or feed has it, and it does not replicate. It holds one item. */
#pragma once

#include "documents/documents.h"

/* Upserts the item, as a client would, and reads it back. It blocks, on any node. */
enum rc documents_probe(struct documents *documents, struct err *err);

/* For documents_open, once there are shards for items. The caller releases it. */
struct resource *probe_container_new(struct documents *documents);
