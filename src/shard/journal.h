/* journal.h: a log of the keys that a shard's commits have changed, whatever its tenant.
 * It is written only while someone follows the shard. A follower takes the values from the same
 * snapshot, so what came and went between two of its visits costs nothing. */
#pragma once

#include "shard/courier.h"
#include "shard/log.h"
#include "shard/shard.h"

/* A follower that stays away for longer than this may have to start afresh. */
#define FOLLOWER_PATIENCE_MS (2 * DAY_MS)

/* Its log is in a range of its own, after all the others. */
static inline struct range_id journal_range(uint32_t shard)
{
    return (struct range_id){shard, UINT32_MAX};
}

/* The shard's own, for its turns only. */
struct journal {
    struct log log; /* Its note is the time in turn.followed_until_ms. */
    struct buffer keys;
};

enum rc journal_load(struct journal *journal, struct turn *turn, struct err *err);

/* Call when the batch is otherwise complete. */
void journal_seal(struct journal *journal, struct turn *turn);

void journal_free(struct journal *journal);

/* Has the journal written for the next FOLLOWER_PATIENCE_MS. Set reply_to and done first. Not for
 * the shards of items, whose index does not pass through their batches. */
void shard_submit_follow(struct shard *shard, struct shard_op *op);

/* Its `submit` takes the shard in place of a tenant. */
extern const struct op_form shard_follow_form;

struct journal_scan {
    struct store_snapshot *snapshot;
    uint32_t shard;
    uint64_t after;
    /* Gets batches with the snapshot's values. Applied in turn, they bring a copy of the shard from
     * that position up to the snapshot. */
    enum rc (*take)(void *context, const struct batch *changes, struct err *err);
    void *context;
};

/* It blocks; any thread may call. */
enum rc journal_read(struct store *store, const struct journal_scan *scan, struct err *err);
