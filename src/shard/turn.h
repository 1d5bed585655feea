/* turn.h: one commit of a shard in the making, as domain code sees it.
 * A turn and its tenant's memory belong to the one thread that is running the turn. */
#pragma once

#include "base/clock.h"
#include "base/executor.h"
#include "store/store.h"

struct op_form;
struct turn;

/* A request to a shard. Embed it in a struct that has the arguments and the results. */
struct shard_op {
    /* The submitter sets `done`, which is then run on `reply_to`, exactly once, after the commit.
     */
    struct task task;
    struct executor *reply_to;
    void (*done)(struct shard_op *op);

    /* Runs in a turn. It checks everything before its first write, since a failure undoes nothing.
     * What it sets in the op counts only if err.code is RC_OK when `done` runs. */
    enum rc (*apply)(struct shard_op *op, struct turn *turn);

    /* Calls turn_want for data keys that `apply` is likely to read, so that those of many ops are
     * fetched together. Earlier ops may not have been applied yet. May be NULL. */
    void (*foresee)(struct shard_op *op, struct turn *turn);

    /* Set by `apply` to keep the op waiting. The tenant passes it to turn_finish later. */
    bool parked;

    /* One of its tenant's forms; NULL for an op that cannot go to another node. */
    const struct op_form *form;
    /* The cluster's own. For an op from another node: the term that it was sent to, and whether it
     * is to go back untouched. */
    uint64_t sent_to_term;
    bool is_returned;

    struct err err;
};

struct turn {
    uint64_t now_ms; /* Wall time, the same throughout the turn. */
    void *tenant;
    struct batch batch; /* Write here. */
    struct arena arena; /* Lasts until the turn ends. */

    /* The tenant lowers this to get a turn at that wall time even if no op arrives. */
    uint64_t wake_at_ms;

    /* Memory that the turn has taken outside its batch. With the batch, it limits the turn. */
    size_t other_bytes;

    /* The tenant sets this when it changes what other nodes keep a copy of. */
    bool has_news;

    /* For `unload`: nothing has failed, and the shard is going to another node. */
    bool is_leaving;

    /* Until this wall time the shard has a follower, who should find what it has yet to read. It is
     * 0 if there is none. See journal.h. */
    uint64_t followed_until_ms;

    /* What a node that follows the shard reads. NULL in the owner's turns. */
    struct store_snapshot *snapshot;

    /* The rest is the shard's. */
    struct store *store;
    struct store_lease lease;
    struct buffer wanted; /* Of slices. */
    struct map fetched[FAMILY_COUNT];
    struct list finished;
    struct err failure;
};

/* Reads a value as this turn has left it so far; absent if there is none. It lasts for the turn. */
enum rc turn_get(struct turn *turn, enum family family, struct slice key, struct slice *value,
                 struct err *err);

/* The same, but the value may be in the caller's arena, and last no longer than that. */
enum rc turn_get_into(struct turn *turn, enum family family, struct slice key, struct arena *arena,
                      struct slice *value, struct err *err);

/* For an op's `foresee`. The key lasts for the turn. */
static inline void turn_want(struct turn *turn, struct slice key)
{
    buffer_append(&turn->wanted, slice_of(&key, sizeof key));
}

/* Whether turn_get would answer without the store. */
bool turn_has_at_hand(const struct turn *turn, enum family family, struct slice key);

/* Fetches keys together, so that turn_get finds them at hand; only the first ones if their
 * values are large. The keys last for the turn. */
enum rc turn_prefetch(struct turn *turn, enum family family, const struct slice *keys, size_t count,
                      struct err *err);

/* The same for a buffer of data keys, which it frees. */
enum rc turn_prefetch_listed(struct turn *turn, struct buffer *keys, struct err *err);

/* turn_get for many keys in one trip to the store, with the values in the request's arena. */
enum rc turn_get_many(struct turn *turn, const struct store_get *get, struct err *err);

/* These read what earlier turns committed, and do not see this turn's writes. */
enum rc turn_get_committed(struct turn *turn, const struct store_get *get, struct err *err);
enum rc turn_scan_committed(struct turn *turn, const struct store_scan *scan, struct err *err);

/* Stores the run at once, ahead of this turn's batch and whatever becomes of that. */
enum rc turn_load_draft(struct turn *turn, const struct store_draft *draft, struct err *err);

/* Abandons the turn: nothing is committed, every op fails with this cause, and the shard reloads.
 * The reads above do this by themselves when they fail. Returns the cause's code. */
enum rc turn_fail(struct turn *turn, const struct err *cause);

static inline bool turn_has_failed(const struct turn *turn)
{
    return turn->failure.code != RC_OK;
}

/* turn_fail for a stored record that cannot be decoded. */
enum rc turn_corrupt(struct turn *turn, const char *what, struct err *err);

/* Ends a parked op, whose `done` then runs after this turn's commit. */
void turn_finish(struct turn *turn, struct shard_op *op);

static inline size_t turn_size(const struct turn *turn)
{
    return turn->batch.bytes + turn->other_bytes;
}

static inline void turn_wake_at(struct turn *turn, uint64_t wall_ms)
{
    turn->wake_at_ms = min_u64(turn->wake_at_ms, wall_ms);
}
