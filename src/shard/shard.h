/* shard.h: one key space with one writer.
 * The writer works in turns. A turn applies every waiting op to one batch, commits it with one
 * sync, and only then answers them. If anything goes wrong the tenant forgets what it holds in
 * memory and loads it again from the store. */
#pragma once

#include "base/histogram.h"
#include "base/inbox.h"
#include "base/pool.h"
#include "shard/turn.h"

enum {
    DEFAULT_SPREAD = 4,
    MAX_SPREAD = 64
};

/* Filled as shards are opened, and read only after the last has been. */
struct shard_census {
    struct buffer shards; /* Of pointers. */
    struct histogram commits;
};

/* What all shards of a region share. It outlives them. */
struct shard_host {
    struct store *store;
    struct pool *writers;
    struct pool *readers;    /* For short reads. */
    struct pool *searchers;  /* For reads that may be long, so that the short ones never wait. */
    struct pool *stragglers; /* For readers that are far behind, and so give way to writers. */
    uint64_t (*wall_ms)(void);
    uint32_t spread;             /* How many shards there are for items, and as many for events. */
    struct shard_router *router; /* NULL outside a cluster. */
    struct shard_census *census; /* May be NULL. */
};

/* The domain state that lives on a shard. Hooks run in a turn, find their state in turn->tenant,
 * and may be NULL. */
struct tenant_type {
    /* After the shard is claimed, before any op. */
    enum rc (*load)(struct turn *turn, struct err *err);
    /* Before the ops: the place for what time has made due. Failures go to turn_fail. */
    void (*begin)(struct turn *turn);
    /* After the ops: the place to write counts and log entries. Failures go to turn_fail. */
    void (*seal)(struct turn *turn);
    /* The turn is durable, and its ops have yet to be answered. */
    void (*committed)(struct turn *turn);
    /* Drops all memory of the store, even after a failed load, and finishes every parked op. */
    void (*unload)(struct turn *turn);

    /* The rest is for clusters. */
    /* On the other nodes, after news: brings what `committed` publishes up to date. It cannot
     * write. */
    enum rc (*follow)(struct turn *turn, struct err *err);
    const struct op_form *forms;
    size_t form_count;
};

struct shard;

/* Claims the shard and loads the tenant before it returns; in a cluster, that waits for a lease.
 * The caller owns *out and the tenant. */
enum rc shard_open(const struct shard_host *host, uint32_t number, const struct tenant_type *type,
                   void *tenant, struct shard **out, struct err *err);

/* Call when every op has been answered and the host's pools have been freed. Accepts NULL. */
void shard_close(struct shard *shard);

/* Any thread may call. Ops that one thread submits are applied in that order. */
void shard_submit(struct shard *shard, struct shard_op *op);

/* Gives the tenant a turn soon, even if no op arrives. Any thread may call. */
void shard_wake(struct shard *shard);

/* Answers an op that was served outside any turn. */
void shard_op_answer(struct shard_op *op);

/* Submits, and waits for the answer. Not for event loops or writers. */
enum rc shard_call(struct shard *shard, struct shard_op *op);

/* The same for ops that other functions submit: add each before it is submitted, and then end. */
struct shard_wait {
    struct inbox inbox;
    size_t unanswered;
};

void shard_wait_begin(struct shard_wait *wait);
void shard_wait_add(struct shard_wait *wait, struct shard_op *op);
void shard_wait_end(struct shard_wait *wait);

/* All three for one op, around the call that submits it. */
#define SHARD_AWAIT(op, submission)      \
    do {                                 \
        struct shard_wait one_wait;      \
        shard_wait_begin(&one_wait);     \
        shard_wait_add(&one_wait, (op)); \
        submission;                      \
        shard_wait_end(&one_wait);       \
    } while (0)

/* For readers outside the turns. Any thread may call. */

/* Names the present load of the tenant on this node. It is 0 where there is none: from a failed
 * commit until the next claim, and while another node has the shard. */
uint64_t shard_stamp(struct shard *shard);

/* Call after reading from the tenant's memory or straight from the store, with the stamp from
 * before. It fails unless this node has been the shard's only writer all along. */
enum rc shard_check_stamp(struct shard *shard, uint64_t stamp, struct err *err);

/* Fails if what the tenant has published on this node may lack a change that has been answered. */
enum rc shard_check_copy(struct shard *shard, struct err *err);

typedef enum rc (*snapshot_reader)(void *context, struct store *store,
                                   struct store_snapshot *snapshot, struct err *err);

/* Calls `read` with a snapshot of what is durable, on any node. It blocks. */
enum rc shard_read_snapshot(struct shard *shard, snapshot_reader read, void *context,
                            struct err *err);
