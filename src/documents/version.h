/* version.h: one state of an item, and its stored form. */
#pragma once

#include "base/binary.h"

/* A time to live is one of these, or a number of seconds. */
enum {
    TTL_NEVER = -1,
    TTL_UNSET = 0
};

/* Each region is a member of the account, with a number below MAX_REGIONS. */
enum {
    MEMBER_BITS = 4,
    MAX_REGIONS = 1 << MEMBER_BITS,
    INCARNATION_BITS = 32 - MEMBER_BITS,
};

/* Names a write anywhere in the account. An origin is a member, and an incarnation that lasts for
 * one load of one shard; so a store that has gone back in time never repeats a name. Numbers follow
 * the clock, and rise within a member and a range. No name has the origin 0. */
struct version_name {
    uint32_t origin;
    uint64_t number;
};

uint32_t incarnation_draw(void); /* The number below it is never drawn, and is not 0. */

static inline uint32_t origin_of(uint32_t member, uint32_t incarnation)
{
    return member << INCARNATION_BITS | incarnation;
}

static inline uint32_t origin_member(uint32_t origin)
{
    return origin >> INCARNATION_BITS;
}

/* The lowest number for a write at this time. */
uint64_t version_number_at(uint64_t wall_ms);

/* Orders by number, and then by origin. */
int version_name_compare(struct version_name a, struct version_name b);

void version_name_put(struct buffer *out, struct version_name name);
struct version_name version_name_take(struct reader *reader);

struct version {
    /* The same in every region. */
    struct version_name name;
    struct version_name created; /* The write that created the item, which gives its _rid. */
    uint64_t written_ms;
    int32_t ttl;
    /* It only takes away the versions in `seen`, and leaves not even a tombstone. */
    bool forgets;
    /* It forgets versions that its region had only from an unfinished copy, or never. Those may
     * reach a region after it, so it stays among the siblings until it is collected. */
    bool lingers;
    /* A vector of the versions that it replaces. Unless it forgets, its own origin's go unsaid. */
    struct slice seen;
    /* A JSON object without system properties. Empty for a deletion. */
    struct slice body;

    /* This region's own. */
    uint64_t position;        /* In the range's log, where it last came into view. */
    uint64_t transaction_end; /* The position of the last write of its transaction. */
    uint64_t shown_ms;        /* No earlier than written_ms, and rising with the position. */
    bool is_kept;             /* It has lost to another version, and is kept as a conflict. */
};

void version_put(struct buffer *out, const struct version *version);

/* The version points into what the reader reads. */
struct version version_take(struct reader *reader);

/* When it will expire, if its container keeps this default time to live. */
uint64_t version_expires_ms(const struct version *version, int32_t default_ttl);
