/* streams.h: the partitions of a region's event hubs. Each is a log, on one of a few shards.
 * A namespace's broker defines the hubs and publishes them here. Requests are ops, as the broker's
 * are: fill in the arguments, op.reply_to and op.done, and hand it over from any thread. */
#pragma once

#include "shard/log.h"
#include "shard/receipts.h"
#include "shard/shard.h"

struct streams;

/* Blocks. Borrows the host. Call streams_close whatever the result. */
enum rc streams_open(const struct shard_host *host, struct streams **out, struct err *err);

/* Call once the host's pools have been freed. Accepts NULL. */
void streams_close(struct streams *streams);

struct hub_definition {
    uint64_t number;
    uint32_t partition_count;
    struct log_retention retention; /* Of each partition. */
    bool takes_sends;
    bool takes_readers;
    const uint64_t *groups; /* Its consumer groups' numbers. */
    size_t group_count;
    uint64_t era; /* In which its next events are numbered; see shard/lineage.h. */
};

/* All of a namespace's hubs. */
struct hub_list {
    uint32_t space;
    struct shard *definer; /* Its own, which says whether this node's list is up to date. */
    uint64_t last_number;  /* A hub with a higher one is newer than the list. */
    const struct hub_definition *hubs;
    size_t count;
    bool is_passive; /* Its partitions take no clients, and follow those of its partner. */
};

/* The events of hubs that have left the list are deleted. Ops that are submitted afterwards see the
 * change. It copies the list. Any thread may call. */
void streams_publish(struct streams *streams, const struct hub_list *list);

struct partition_id {
    uint64_t hub;
    uint32_t space; /* The number of its namespace's shard. */
    uint32_t index;
};

/* What clients are told by a namespace that its partner serves. */
enum rc refuse_passive(struct err *err);

/* The partition for a key, as the SDKs' buffered producers work it out. */
uint32_t partition_for_key(struct slice key, uint32_t partition_count);

/* Writing */

enum {
    PRODUCER_SEQUENCE_MASK = INT32_MAX
};

/* Who numbers the events that it sends, so that a repeat can be told. */
struct producer_mark {
    bool is_numbered; /* The rest counts only if so. */
    uint64_t id;
    int64_t epoch;
    uint32_t sequence; /* It has 31 bits, and wraps. */
};

/* Stores all of the events or none. A numbered batch that is stored already succeeds. */
struct append_op {
    struct shard_op op;
    struct partition_id partition;
    struct slice key; /* Absent for none. */
    const struct slice *events;
    size_t count;
    struct producer_mark producer; /* With the first event's number. */
    uint64_t digest;               /* Of a numbered batch's bodies. */

    /* If they are an outbox's records, which each have a key of their own. */
    struct consignment consignment;
    const struct slice *keys;
};

void streams_append(struct streams *streams, struct append_op *append);

/* Raises a producer's epoch, or fails if it is higher already. */
struct producer_op {
    struct shard_op op;
    struct partition_id partition;
    struct producer_mark producer;

    bool has_sent; /* If so, the mark now has the number of its last event. */
};

void streams_enter_producer(struct streams *streams, struct producer_op *entry);

/* Reading */

/* Sequence numbers count from 0, and have a gap wherever a new era begins. */
struct partition_state {
    struct range_id range;
    uint64_t first;            /* Those before it have been trimmed. */
    uint64_t next;             /* Equal to `first` if it is empty. */
    uint64_t last_enqueued_ms; /* 0 if it has never had an event. */
    uint64_t resumes_at;       /* The next event's number: `next`, unless a gap comes first. */
};

struct watch_op {
    struct shard_op op;
    struct partition_id partition;
    uint64_t until_next; /* It waits until state.next is at least this. */

    struct partition_state state;
};

void streams_watch(struct streams *streams, struct watch_op *watch);

/* A reader's place among those of its consumer group. It waits for as long as the reader may read,
 * and then fails with the reason. If it is refused, that is told before any later op is answered.
 */
struct membership_op {
    struct shard_op op;
    struct partition_id partition;
    uint64_t group;
    bool is_owner; /* It shuts out the others, but for those of a higher level. */
    int64_t owner_level;
};

void streams_join(struct streams *streams, struct membership_op *membership);

/* Makes whichever of the two are waiting fail with RC_TIMEOUT. Either may be NULL. */
struct leave_op {
    struct shard_op op;
    struct partition_id partition;
    const struct membership_op *membership;
    const struct watch_op *watch;
};

void streams_leave(struct streams *streams, struct leave_op *leave);

struct event {
    uint64_t sequence;
    uint64_t enqueued_ms;
    struct slice key; /* Absent for none. */
    struct slice message;
};

/* Reads events that a watch has told of, without troubling the shard. */
struct fetch_op {
    struct shard_op op;
    struct partition_state state;
    uint64_t from;          /* Afterwards, where to go on from. Trimmed events are stepped over. */
    uint64_t not_before_ms; /* So are those enqueued before this. */
    size_t max_bytes;       /* It stops a little after this many. */

    struct buffer events;    /* For event_take. The submitter frees it. */
    struct streams *streams; /* The streams' own. */
};

void streams_fetch(struct streams *streams, struct fetch_op *fetch);

/* The event points into the reader's bytes. */
struct event event_take(struct reader *reader);
