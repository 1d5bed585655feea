/* backlog.h: a range's tally of its waiting and parked outbox records, which is committed with
 * them. It makes counting them, and finding where each lane starts, one read however many there
 * are. */
#pragma once

#include "documents/version.h"
#include "shard/keys.h"
#include "shard/turn.h"

struct range;

/* A lane that has records. */
struct lane_tally {
    uint64_t count;
    /* The name of its first record, and when that began to wait. For a moment after records have
     * left, they may be those of an earlier one. */
    struct short_key head;
    uint64_t oldest_ms;
    bool has_moved;
};

/* Zeroed, it is empty. */
struct backlog {
    struct lane_tally *lanes;
    size_t lane_count;
    uint64_t parked;

    /* The writer's own. */
    bool has_changed;
    uint64_t renewed_ms;
};

/* As it was last committed. Any thread of any node may call; it blocks. Whatever the outcome, the
 * caller frees it. */
enum rc backlog_read(const struct range *range, struct backlog *out, struct err *err);
void backlog_free(struct backlog *backlog);

struct backlog_totals {
    uint64_t waiting;
    uint64_t parked;
    uint64_t oldest_ms; /* When the oldest began to wait; NEVER if none does. */
};

struct range_set;

/* Of all a container's ranges, likewise. */
enum rc backlog_total(const struct range_set *ranges, struct backlog_totals *out, struct err *err);

/* The rest is for the range's writer. */
enum rc backlog_load(struct range *range, struct turn *turn, struct err *err);
void backlog_seal(struct range *range, struct turn *turn);

/* Call for every record that comes into view or leaves it. They ignore other kinds. */
void backlog_add(struct range *range, struct slice name, const struct version *version);
void backlog_remove(struct range *range, struct slice name);

/* Finds lanes' new heads. Call before the turn has written to the range. */
void backlog_do_chores(struct range *range, struct turn *turn);
uint64_t backlog_next_chore_ms(const struct range *range);
