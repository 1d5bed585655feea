/* rig.h: a host for shards that moves only when the test says so.
 * Its one writer thread is held except inside rig_step, so between steps a test may look at
 * anything, and all that it submits shares one turn. */
#pragma once

#include "shard/shard.h"
#include "support/faulty_store.h"
#include "support/site.h"

#include <semaphore.h>

/* What the host tells its shards the time is. */
extern uint64_t rig_now_ms;

struct rig {
    const struct site *site;
    struct shard_host host;
    struct faulty_store faults;
    struct executor executor; /* The test's own: use it for reply_to. */
    struct list posted;       /* To that executor, and not yet run. */

    struct task hold;
    sem_t held;
    sem_t released;
};

/* Borrows the site's open store. */
struct rig *rig_new(const struct site *site);

/* Frees the pool too. Close the shards afterwards. */
void rig_free(struct rig *rig);

/* Runs what has been posted to the test, and then lets each shard that has work take one turn. */
void rig_step(struct rig *rig);

/* Steps until no more answers come. */
void rig_run(struct rig *rig);

/* Addresses the op's answer to the test. */
void rig_prepare(struct rig *rig, struct shard_op *op);
bool rig_is_answered(const struct shard_op *op);

/* Runs the rig, expects the op's answer, and copies its error to test_err. */
enum rc rig_outcome(struct rig *rig, const struct shard_op *op);

/* How many keys of the family the site holds, once it has been swept. */
size_t rig_count_keys(const struct rig *rig, enum family family);
