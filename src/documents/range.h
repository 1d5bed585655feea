/* range.h: a container's key ranges, and the shards that they live on. */
#pragma once

#include "documents/horizon.h"
#include "documents/identity.h"
#include "documents/index/flush.h"
#include "documents/outbox/backlog.h"
#include "documents/progress.h"
#include "documents/replica/note.h"
#include "shard/log.h"
#include "shard/shard.h"

/* What a shard has heard of one peer's clock. Reports are numbered within the shard. */
struct peer_time {
    uint64_t wall_ms;
    uint64_t last_report;
    uint64_t report_before;
    uint16_t peers; /* Its own, at the last report. */
};

/* A shard whose tenant is any number of ranges. */
struct range_shard {
    struct shard *shard;
    struct documents *documents;
    struct item_cache *cache;

    /* For its turns only. */
    uint64_t generation; /* Rises at each load. */
    struct map known;    /* Ranges that have been opened, each with a reference to its set. */
    struct heap chores;  /* The same, by when they next need upkeep. */
    struct list changed; /* Those that this turn has touched. */
    bool has_announced;  /* Its ranges have been told of their settings since it was loaded. */
    size_t tail_bytes;
    size_t flush_count; /* Of its ranges' flushes that are under way. */
    struct buffer scratch;
    struct index_scratch index_scratch;

    uint32_t incarnation; /* Drawn at each load. */
    uint64_t loaded_ms;
    uint64_t change_count;
    struct list by_last_change; /* Ranges whose logs have grown since the load, the latest last. */
    struct list watches;
    uint64_t report_count;
    struct peer_time peer_times[MAX_REGIONS];
};

/* An index for a new policy, filled item by item while the old one serves. */
struct index_build {
    struct index *index;      /* NULL if there is no build. */
    struct buffer next_place; /* Items before it are in the index. */
    bool slot_is_clear;       /* Durably. Until then nothing may be stored there. */
    bool complete;            /* It takes over once this turn is durable. */
};

/* A copy of the range that is coming from another region. */
struct incoming_copy {
    uint64_t subscription; /* 0 if there is none. */
    uint32_t member;
    uint64_t heard_ms;
    uint64_t report_count; /* The shard's, when the last part came. It outlasts the copy. */
};

/* What a range keeps in order to replicate. */
struct replica {
    struct progress progress;
    struct buffer ceiling;
    struct range_note note; /* But for its vectors, which are above. */
    uint64_t last_number;   /* Given out, perhaps to a transaction that failed. */
    uint64_t
        subscribed_count; /* The shard's count of reports when a link last took the range up. */
    struct incoming_copy copy;
    struct buffer adopt_from; /* The name of the next record to search for orphans. */

    bool has_passed_lost_writes;
    uint64_t pass_lost_writes_at_ms;

    uint64_t marked_ms;
    uint64_t marked_bytes;
    uint64_t tidy_at_ms;
    uint64_t expire_conflicts_at_ms;
    uint64_t expire_inbox_at_ms;

    struct list_node change_node;
    uint64_t last_change; /* The shard's count then; 0 while it is not in that list. */
};

/* What a range's shard keeps about it, for its turns only. */
struct range_state {
    uint64_t generation; /* Of the shard, when this was loaded; 0 if it never was. */
    struct map_node known_node;
    struct heap_node chore_node;
    struct list_node changed_node;
    bool changed;

    struct log log;
    struct replica replica;
    struct backlog backlog;

    /* The newest version of the container's settings that has come this way. */
    uint64_t settings_version;
    struct settings settings;
    struct arena settings_arena;
    struct horizon settings_horizon;
    bool may_have_inbox;
    uint64_t created_number; /* The container's. */

    struct index_flush *flush; /* Of the index's leaving tail; NULL if there is none. */
    struct index_build build;
    bool spare_slot_is_used;
    size_t counted_tail_bytes;  /* Its share of the shard's. */
    uint64_t flushed_log_bytes; /* The log's size when the tail was begun. */
    uint64_t flush_at_ms;
    uint64_t expire_at_ms;
    uint64_t expired_before[2]; /* The seconds at which the two expiry indexes now start. */
};

enum {
    WRITE_STRIPES = 128
};

struct range {
    /* Fixed. */
    struct range_id id;
    uint32_t ordinal;       /* Its place in the container, which clients know as its id. */
    struct partition first; /* It ends where the next range starts. */
    struct range_set *set;
    struct range_shard *home;

    /* The last durable position in its log, once the range has been opened; until then 0. */
    atomic_uint_fast64_t committed_position;

    /* For sessions: the highest number of each member. These only rise, on any node. */
    _Atomic uint64_t held_numbers[MAX_REGIONS];     /* Durably, with all before them. */
    _Atomic uint64_t shown_numbers[MAX_REGIONS];    /* The same, or more during a copy. */
    _Atomic uint64_t given_up_numbers[MAX_REGIONS]; /* That a write has waited for in vain. */
    atomic_bool is_whole; /* It is open on this node, and no copy has left it in parts. */

    /* For the cache: the latest write, committed or not, to the keys with each hash. */
    atomic_uint_fast64_t last_writes[WRITE_STRIPES];

    /* NULL until the range has been opened. Only the writer replaces it, under the set's mutex. */
    struct index *index;

    struct mirror *mirror; /* NULL unless queries need one. See mirror.h. */

    struct range_state state;
};

/* What this node has counted of a container. Any thread may add to it. */
struct container_usage {
    _Atomic uint64_t charge;
    _Atomic uint64_t throttled;
    _Atomic uint64_t last_throttled_ms; /* Steady time; 0 if it never was. */
    _Atomic uint64_t conflicts;
};

/* A container's ranges, in key order. It outlives changes to the container's settings. */
struct range_set {
    atomic_size_t references;
    atomic_bool dropped;
    struct container_usage usage;

    pthread_mutex_t mutex; /* Guards these two, and each range's `index`. */
    int32_t default_ttl;   /* As last committed; unset while a change to it is in doubt. */
    struct horizon horizon;

    size_t count;
    struct range ranges[];
};

/* A range's number is the same in every region: its container's, and then its ordinal. */
static inline uint32_t range_number(uint32_t container, uint32_t ordinal)
{
    return container << ORDINAL_BITS | ordinal;
}

/* The catalog gives no container this number. See probe.h. */
enum {
    PROBE_CONTAINER = 0
};

static inline bool range_is_for_probes(const struct range *range)
{
    return range->id.range == range_number(PROBE_CONTAINER, 0);
}

/* Ranges that know only their set, number and ordinal; and one reference. */
struct range_set *range_set_new(uint32_t container, size_t count);
struct range_set *range_set_share(struct range_set *set);
void range_set_release(struct range_set *set); /* Accepts NULL. */

/* Moves the horizon up to this time, and returns it. For the catalog; others use range_horizon. */
struct horizon range_set_horizon(struct range_set *set, uint64_t now_ms);

/* Moves the horizon up to one that another node has stored. That node may have changed the default
 * long ago, so the horizon then stands still until range_set_use_ttl. */
void range_set_pass(struct range_set *set, struct horizon stored);

/* The old default applies up to this time, and the new one from it on. For the catalog. */
void range_set_use_ttl(struct range_set *set, int32_t default_ttl, uint64_t now_ms);

/* Like range_set_use_ttl, but from the horizon that all regions have. That may be a step back,
 * where this one went on by a default that had been changed. Items are not gone until all agree. */
void range_set_agree(struct range_set *set, struct horizon stored, int32_t default_ttl,
                     uint64_t now_ms);

/* The same as range_set_horizon, but nothing more expires while this node may have missed a change
 * of the default. Read the time first. Any thread may call. */
struct horizon range_horizon(const struct range *range, uint64_t now_ms);

/* A place is an item's effective partition key and its id, or the start of those. */
struct range *range_set_find(struct range_set *set, struct slice place);

/* The places that the range holds. The last range's end is absent. */
struct key_span range_places(const struct range *range);

/* Raises its numbers for sessions to a durable note's. Any thread may call. */
void range_learn(struct range *range, const struct range_note *note);

/* Fails for a range that a copy has left in parts. */
enum rc range_check_whole(struct slice ceiling, struct err *err);

/* A reference to the range's index, or NULL. Any thread may call. */
struct index *range_share_index(struct range *range);

/* Whether the index is the one that the range should have under these settings. */
bool range_wants_index(const struct range *range, const struct index *index,
                       const struct settings *settings);

/* Whether its index must list items by their expiry. Once it must, it always will. */
bool range_may_expire(const struct range *range);

/* Takes over the caller's reference. For the writer. */
void range_replace_index(struct range *range, struct index *index);
