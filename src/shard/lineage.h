/* lineage.h: tells how much two copies of a log have in common, whatever has befallen either.
 * A log is written in stints. Each begins after a load, and has a random name. A follower takes the
 * list of stints along with the changes, so two logs agree as far as their last shared stint goes
 * in both: after a promotion as after a store that went back in time. */
#pragma once

#include "shard/courier.h"
#include "shard/keys.h"

struct lineage {
    struct slice stints; /* As they are stored under the range's KEY_STINTS. */
    uint64_t end;        /* The log's last position. */
};

/* Notes that whoever runs the turn writes the range's log from after `end`. */
enum rc lineage_begin_stint(struct turn *turn, struct range_id range, uint64_t end,
                            struct err *err);

/* Gives the stints, in the arena. It blocks; any thread may call. */
enum rc lineage_fetch(struct store *store, struct store_snapshot *snapshot, struct range_id range,
                      struct arena *arena, struct slice *stints, struct err *err);

/* The last position up to which the two hold the same changes. */
uint64_t lineage_shared(struct lineage a, struct lineage b);

/* The name of the stint that wrote its end; 0 if it is empty. */
uint64_t lineage_last_stint(struct lineage lineage);

void carry_lineage(struct courier *courier, struct lineage *lineage);

/* A side that takes over without all that the other wrote numbers its messages and events in a new
 * era, which the other cannot have reached. Within each era the count goes on where it was. */
static const uint64_t ERA_SPAN = 1000000000000;

static inline uint64_t era_of(uint64_t number)
{
    return number / ERA_SPAN;
}

static inline uint64_t without_gaps(uint64_t number)
{
    return number % ERA_SPAN;
}

/* The number itself, unless it is of an earlier era. */
static inline uint64_t moved_to_era(uint64_t number, uint64_t era)
{
    return max_u64(number, era * ERA_SPAN + without_gaps(number));
}
