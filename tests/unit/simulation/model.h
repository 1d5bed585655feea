/* model.h: what clients wrote, who knew of what, and so what a region may show.
 * It has no vectors, logs or siblings, and calls nothing of the product: each write simply lists
 * the writes to its key that its region had when it was made. */
#pragma once

#include "documents/version.h"

enum {
    MAX_CONTAINERS = 6,
    MAX_RANGES = 3,
    MAX_WRITES_PER_KEY = 64,
    /* Anyone writes the first keys. The rest are a pair that one region writes in batches. */
    SHARED_KEYS = 4,
    KEYS_PER_CONTAINER = SHARED_KEYS + 2,
    MAX_KEYS = MAX_CONTAINERS * KEYS_PER_CONTAINER,
    MAX_RECORD_NAME_SIZE = 64,
    ABSENT = -1 /* In place of a write's index. */
};

/* Of one key: a bit for each index. */
typedef uint64_t write_set;

static inline write_set only(int write)
{
    return write == ABSENT ? 0 : (write_set)1 << write;
}

#define WRITE_SET_EACH(index, set)                              \
    for (int(index) = first_write((set), 0); (index) != ABSENT; \
         (index) = first_write((set), (index) + 1))

static inline int first_write(write_set set, int from)
{
    write_set rest = from < MAX_WRITES_PER_KEY ? set >> from : 0;
    return rest != 0 ? from + __builtin_ctzll(rest) : ABSENT;
}

/* Writes to any keys. */
struct knowledge {
    write_set of[MAX_KEYS];
};

struct write {
    /* As the product gave them out. */
    struct version_name name;
    struct version_name created;
    uint64_t written_ms;

    bool deletes;
    int serial; /* These four are in its body. The writes of a batch share a serial. */
    int rank;
    int unique_value;
    int32_t ttl;

    size_t region;
    write_set knew;
    int replaced; /* What clients could see when it was made. */
};

struct key {
    size_t index; /* In a knowledge. */
    struct container *container;
    char id[2];
    char partition[2];
    uint32_t range; /* Its ordinal. */
    char record_name[MAX_RECORD_NAME_SIZE];
    size_t record_name_size;

    struct write writes[MAX_WRITES_PER_KEY];
    int write_count;
    write_set acknowledged;
    write_set dismissed; /* A client may have dismissed the conflict that kept it. */
    write_set waived;    /* Its own region was removed, or restored to before it. */
    /* It may have been collected too soon, and so need not win. As a rule that is because a region
     * had it, lost it by being restored, and then wrote to the key. */
    write_set pardoned;
    /* It came by a copy that was cut short, and its sender was lost. Its receiver writes it again
     * if it has won, and otherwise forgets it. */
    write_set orphaned;
    write_set collected;   /* Some region has let it go, though nothing had replaced it. */
    write_set rolled_back; /* Some region had it, and was restored to before it. */
    write_set skipped;     /* A region in mid-copy has had a later write, and never this one. */
    /* A collected write was skipped, and met one that was made later. Nothing then
     * says that they are not concurrent, so the later may lose, and be kept as a conflict. */
    bool has_false_rivals;
};

enum policy {
    BY_TIME,
    BY_RANK,
    CUSTOM,
    POLICIES
};

struct container {
    size_t index;
    uint32_t number;
    struct version_name created;
    char name[2];
    enum policy policy;
    bool has_unique_key;
    size_t range_count;
    size_t pair_writer; /* A region. */

    bool uses_ttl;
    bool has_had_ttl;
    uint64_t defined_ms;          /* The latest time that a hub has had when it defined it. */
    int32_t shortest_default_ttl; /* TTL_UNSET until it has had one in seconds. */
    size_t creator;
    bool may_be_deleted;
    unsigned deleters; /* A bit for each region that has acknowledged its deletion. */
    struct key *keys;  /* There are KEYS_PER_CONTAINER. */
};

/* ABSENT if the key has no such write. */
int model_find(const struct key *key, struct version_name name);

/* All that the writes knew; and that with the writes themselves. */
write_set model_past(const struct key *key, write_set writes);
write_set model_with_past(const struct key *key, write_set writes);

/* What a lost write replaced may be gone, though no region that is left has had that write. */
write_set model_gone_without_cause(const struct key *key);

bool model_has_expired(const struct write *write, int32_t default_ttl, uint64_t wall_ms);

/* By some time to live that its container has had. `latest_ms` is as far as any clock has got. */
bool model_may_have_expired(const struct key *key, int write, uint64_t latest_ms);

/* An item that was created earlier has had the same value. */
bool model_may_lose_unique_key(const struct key *key, int write);

bool model_has_concurrent(const struct key *key, int write);

/* Whether a region that has had these writes may show that one, or nothing. */
bool model_allows(const struct key *key, write_set known, int shown, uint64_t latest_ms);
