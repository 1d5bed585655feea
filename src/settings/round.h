/* round.h: ops that are submitted together, and so share their commits. For a thread that may wait.
 * No op starts before round_wait, so wait for one round before submitting to another. */
#pragma once

#include "base/inbox.h"
#include "settings/node.h"
#include "shard/turn.h"

struct round {
    struct arena arena; /* The place for its ops. */

    /* The rest is private. */
    struct inbox inbox;
    struct list entries;
    size_t unanswered;
};

void round_init(struct round *round);

/* Call before submitting the op. A failure is blamed on `source`. `results` is the op's own arena,
 * which is freed with the round, or NULL. */
void round_add(struct round *round, struct shard_op *op, struct arena *results,
               const struct node *source);

/* Waits for every answer, and gives the first failure whose code is not `tolerated`. */
enum rc round_wait(struct round *round, enum rc tolerated, struct err *err);

/* Waits even if the outcome of submitting was a failure. Returns that, or else the ops' first. */
enum rc round_finish(struct round *round, enum rc outcome, struct err *err);

/* Call once every op has been answered. */
void round_free(struct round *round);
