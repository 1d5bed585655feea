/* relay.h: puts the records of containers' outboxes on their queues, topics and hubs.
 * An entity commits records together with a receipt, and their range then forgets them. Either step
 * may be repeated after a crash, and so each record arrives once. In a cluster one node relays: the
 * one that has the catalog's shard. It has threads of its own. */
#pragma once

#include "broker/namespace.h"
#include "documents/documents.h"

struct relay;

/* Borrows both. */
struct relay *relay_start(struct documents *documents, const struct namespaces *namespaces);

/* Call while the region's shards still answer. Accepts NULL. */
void relay_stop(struct relay *relay);

/* Fails unless records can be addressed to the entity. An empty name is the default namespace's.
 * It blocks; any thread may call. */
enum rc relay_check_target(const struct namespaces *namespaces, struct slice space,
                           struct slice target, struct err *err);
