/* version.h: one state of an item, and its stored form.
 * An item's record is a list of versions with the visible one first. Those after it are siblings,
 * written concurrently in other regions. */
#pragma once

#include "base/binary.h"

/* A time to live is one of these, or a number of seconds. */
enum {
    TTL_NEVER = -1,
    TTL_UNSET = 0
};

/* Names a write anywhere in the account. An origin is one incarnation of one region, and numbers
 * rise within an origin and a range. */
struct version_name {
    uint32_t origin;
    uint64_t number;
};

struct version {
    struct version_name name;
    struct version_name created; /* The write that created the item, which gives its _rid. */
    uint64_t position;           /* In this region's log of the range. */
    uint64_t transaction_end;    /* The position of the last write of its transaction. */
    uint64_t written_ms;
    int32_t ttl;
    struct slice seen; /* The other origins' versions that this one replaced; empty if none. */
    /* A JSON object without system properties. Empty for a deletion. */
    struct slice body;
};

void version_put(struct buffer *out, const struct version *version);

/* The version points into what the reader reads. */
struct version version_take(struct reader *reader);

/* When it will expire, if its container keeps this default time to live. */
uint64_t version_expires_ms(const struct version *version, int32_t default_ttl);
