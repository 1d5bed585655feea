/* state.h: what the shards for events keep in memory. Private to this folder.
 * Memory follows the number of partitions and readers, never the length of a log. */
#pragma once

#include "shard/courier.h"
#include "streams/mirror.h"

#include <pthread.h>
#include <stdatomic.h>

/* It and what it points to are for its shard's turns. */
struct partition {
    struct partition_id id;
    struct map_node by_id;
    struct log log; /* An event's sequence number is its position less one. */

    /* Until its namespace has published its hubs, it is left alone and cannot be found. */
    bool is_defined;
    uint64_t seen_version; /* The last publication that had it. */
    struct shard *definer;
    bool takes_sends;
    bool takes_readers;
    bool is_passive;
    uint64_t era;
    bool has_stint; /* Since it was loaded, or was last passive. */
    uint64_t ledger_version;

    struct list watches;
    struct list members;
    uint64_t producers_swept_ms;
    struct heap_node trim_due;
    bool touched;
    struct list_node touched_node;
};

struct stream_shard {
    struct streams *streams;
    struct shard *shard;
    uint32_t index;

    /* For its turns. */
    uint64_t applied_version; /* Of the publications. */
    uint32_t last_range;
    struct map partitions;
    struct heap trims;
    struct list touched;
};

/* One namespace's hubs. */
struct publication {
    struct list_node node;
    uint64_t version;
    struct arena arena;
    struct hub_list list;
};

struct streams {
    const struct shard_host *host;
    struct stream_shard shards[MAX_SPREAD];

    pthread_mutex_t mutex; /* Guards `publications`. */
    struct list publications;
    _Atomic uint64_t version;
};

static inline uint32_t shard_index_of(const struct streams *streams, struct partition_id id)
{
    return (uint32_t)((id.hub + id.index) % streams->host->spread);
}

enum stream_form {
    FORM_APPEND,
    FORM_ENTER_PRODUCER,
    FORM_WATCH,
    FORM_JOIN,
    FORM_LEAVE,
    FORM_LIST,
    FORM_MIRROR,
    STREAM_FORMS
};

extern const struct op_form stream_forms[STREAM_FORMS];

static inline void partition_submit(struct streams *streams, struct partition_id id,
                                    struct shard_op *op, enum stream_form form,
                                    enum rc (*apply)(struct shard_op *, struct turn *))
{
    op->form = &stream_forms[form];
    op->apply = apply;
    shard_submit(streams->shards[shard_index_of(streams, id)].shard, op);
}

/* partitions.c */
enum rc partitions_load(struct turn *turn, struct err *err);
void partitions_unload(struct turn *turn);

/* Creates, changes and deletes partitions to match what has been published. */
void partitions_catch_up(struct turn *turn);

/* The same, until it is known to have every change to that namespace that has been answered. */
enum rc partitions_catch_up_with(struct turn *turn, uint32_t space, struct err *err);

/* NULL if there is none. Its definition may be out of date. */
struct partition *partition_look_up(const struct stream_shard *home, struct partition_id id);

/* Whether its definition is known to have every change that has been answered. */
bool partition_is_current(const struct partition *partition, const struct stream_shard *home);

/* Each gives one whose definition is current. The first refuses one that is passive. */
enum rc partition_find(struct turn *turn, struct partition_id id, struct partition **out,
                       struct err *err);
enum rc partition_find_in_any_role(struct turn *turn, struct partition_id id,
                                   struct partition **out, struct err *err);

/* Empties it, and gives it a new range. */
void partition_start_afresh(struct partition *partition, struct turn *turn);

/* Has it sealed with this turn. */
void partition_touch(struct partition *partition, struct turn *turn);

/* reading.c */
void readers_wake(struct partition *partition, struct turn *turn);
void readers_fail(struct partition *partition, struct turn *turn, const struct err *cause);

/* Ends the memberships that the hub no longer allows. */
void readers_review(struct partition *partition, struct turn *turn,
                    const struct hub_definition *hub);

/* mirror.c: one shard's part of streams_list. */
struct listing_op {
    struct shard_op op;
    uint32_t space;
    bool with_stints;

    struct partition_list list;
};

void listing_submit(struct stream_shard *home, struct listing_op *listing);

/* writing.c */
void producers_forget_idle(struct partition *partition, struct turn *turn);
