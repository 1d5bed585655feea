/* summary.h: what one backup holds. It is made of parts, each about one shard or one range. */
#pragma once

#include "shard/log.h"

/* These values are stored. */
enum part_kind {
    /* Of a shard that has no items. Its id is that of the shard's journal. */
    WHOLE_SHARD,   /* Its rows, in order. */
    SHARD_CHANGES, /* The rows that differ from the previous backup's. */

    /* Of a container's range. A backup may have both. */
    WHOLE_RANGE,  /* Its rows, in order, with only as much of its log as its index needs. */
    RANGE_WRITES, /* Every write since the previous backup, with its time. */
    PART_KINDS
};

struct backup_part {
    enum part_kind kind;
    struct range_id id;
    /* Where the next backup goes on. Its position is NEVER for a range that has been dropped. */
    struct log_cursor end;
};

static inline bool part_is_whole(enum part_kind kind)
{
    return kind == WHOLE_SHARD || kind == WHOLE_RANGE;
}

static inline bool part_is_of_shard(enum part_kind kind)
{
    return kind == WHOLE_SHARD || kind == SHARD_CHANGES;
}

/* An order for a backup is one too: its parts are the latest of each id in the backups before. */
struct backup_summary {
    uint32_t store_format;
    uint64_t account_id; /* In an order for the first backup, 0. */
    uint32_t member;
    uint32_t spread;
    bool is_full;
    uint64_t taken_ms; /* It holds all that was acknowledged before then. */
    uint64_t bytes;    /* Of its pages, before they were compressed. */

    uint64_t number;
    uint64_t parent_id; /* Of the file that it follows; 0 if it follows none. */

    struct backup_part *parts; /* None for what is unchanged, unless it is full. */
    size_t part_count;
};

void summary_put(struct buffer *out, const struct backup_summary *summary);

/* Its parts live in the arena. Refuses one of a newer store format. */
enum rc summary_take(struct slice bytes, struct arena *arena, struct backup_summary *out,
                     struct err *err);

/* The latest part of each id. A zeroed set is empty. */
struct part_set {
    struct map by_id;
    struct arena arena;
};

void part_set_add(struct part_set *set, const struct backup_summary *summary);

/* NULL if there is none. */
const struct backup_part *part_set_find(const struct part_set *set, struct range_id id);

/* Gives the summary all the set's parts, in the arena. */
void part_set_list(const struct part_set *set, struct arena *arena, struct backup_summary *out);

/* Leaves it empty. */
void part_set_free(struct part_set *set);
