/* shelves.h: reads a subqueue's messages straight from the store, however many there are. It takes
 * no locks and no turns. These calls block, and work on any node. */
#pragma once

#include "broker/messaging.h"

/* How much of a message is wanted. */
enum interest {
    WANTS_NOTHING,
    WANTS_ENTRY,
    WANTS_BODY
};

struct shelf_walk {
    struct broker *broker;
    const struct open_op *opened; /* Answered. Messages numbered since then are not read. */
    uint64_t from_sequence;
    /* If not NULL, only these are read. They rise. */
    const uint64_t *sequences;
    size_t sequence_count;
    size_t batch_size; /* How many entries the first batch is to read, at most; 0 for as many as
                          suit. */

    /* NULL wants every body. It is called with a snapshot open, and so must not block. */
    enum interest (*judge)(const void *context, const struct entry *entry);
    const void *context;
};

/* Gives the wanted ones among the next few messages, of every state and in order of sequence, and
 * moves from_sequence past them: to NEVER after the last. Each batch is of a moment of its own, and
 * may be empty. It reuses the arena of `out`, which the caller frees. */
enum rc shelf_walk_next(struct shelf_walk *walk, struct deliveries *out, struct err *err);

/* Finds the entity for a walk, whatever its status. */
enum rc broker_locate(struct broker *broker, struct entity_name name, enum subqueue subqueue,
                      struct open_op *out, struct err *err);
