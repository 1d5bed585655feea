/* store.h: ordered keys and values that survive a crash. Knows bytes, not documents or messages.
 * Any thread may call. Event loops call only store_get_cached and store_each_warning; the rest
 * may block.
 * Keys have 1 to STORE_MAX_KEY_SIZE bytes. */
#pragma once

#include "base/error.h"
#include "store/batch.h"

enum {
    /* The version of everything that is stored: these engines' layout and every record above. */
    STORE_FORMAT = 1,
    /* Below what one entry of a PostgreSQL B-tree can hold. */
    STORE_MAX_KEY_SIZE = 2048,
    /* A key in the index family is a stem, and then this many bytes that name an item. */
    STORE_INDEX_SUFFIX_SIZE = 8,
    /* The most that a snapshot's previews take in. */
    STORE_PREVIEWED_SPANS = 4096,
    STORE_PREVIEWED_ROWS = 16, /* Of each span. */
};

struct store;

/* The shard whose number the key begins with. No commit or scan spans shards. */
uint32_t store_shard_of(struct slice key);

/* Each creates an empty store if there is none, and refuses one of a newer format. Only one
 * process can have an embedded store open. The caller owns *out. */
enum rc store_open_rocksdb(const char *directory, struct store **out, struct err *err);

/* The databases of one region, in any order. Empty ones join it. */
enum rc store_open_postgres(const char *const *urls, size_t count, struct store **out,
                            struct err *err);

void store_close(struct store *store); /* Accepts NULL. */

/* Calls `visit` with a sentence for each way in which the store is less safe than it could be,
 * such as a PostgreSQL without a synchronous standby. It never blocks: it tells what was last seen,
 * and has that checked again if it is a few seconds old. */
void store_each_warning(struct store *store, void (*visit)(void *context, const char *warning),
                        void *context);

/* The right to write one shard's keys. Only the newest lease of a shard can commit. */
struct store_lease {
    uint32_t shard;
    uint64_t term;
    uint64_t epoch;
    uint64_t commits;
};

/* On return, every earlier commit to the shard is either durable or never going to happen.
 * The term is that of the node's lease in the roster, or 0 outside a cluster. A claim fails once
 * there has been one in a later term. */
enum rc store_claim(struct store *store, uint32_t shard, uint64_t term, struct store_lease *lease,
                    struct err *err);

/* Atomic, and durable before it is visible or returns. After a failure the batch may or may not
 * have been stored: claim the shard again and read what is there. */
enum rc store_commit(struct store *store, struct store_lease *lease, const struct batch *batch,
                     struct err *err);

/* Many changes to one family, in ascending key order. */
struct store_run {
    enum family family;
    /* Gives the next change, or false at the end. An absent value deletes the key. The slices last
     * until the load returns. */
    bool (*next)(void *context, struct slice *key, struct slice *value);
    void *context;
};

/* Like store_commit. The embedded engine writes a run straight to its final place. */
enum rc store_load_run(struct store *store, struct store_lease *lease, const struct store_run *run,
                       struct err *err);

/* The same in two steps. The first does most of the work, and needs no lease since it changes
 * nothing. A draft is loaded at most once, and freed before its store is closed. */
struct store_draft;
enum rc store_draft_run(struct store *store, const struct store_run *run, struct store_draft **out,
                        struct err *err);
enum rc store_load_draft(struct store *store, struct store_lease *lease,
                         const struct store_draft *draft, struct err *err);
void store_draft_free(struct store_draft *draft); /* Accepts NULL. */

/* Some shards, each as it was at one moment during store_snapshot_open. One thread uses it at a
 * time, and not for long. */
struct store_snapshot;

/* A shard may be listed more than once. */
enum rc store_snapshot_open(struct store *store, const uint32_t *shards, size_t count,
                            struct store_snapshot **out, struct err *err);

/* PostgreSQL shows a commit whose wait for the standby was cut short, and a failover may undo it.
 * After this, all that the snapshot shows is durable. It costs a commit there. */
enum rc store_snapshot_settle(struct store *store, struct store_snapshot *snapshot,
                              struct err *err);

/* A hint that these spans of the index are about to be scanned, and that a few rows of each may
 * well be enough. PostgreSQL fetches those in one round trip. */
struct store_preview {
    const struct key_span *spans;
    size_t count;
    bool descending;
};

/* False if this store would ignore a preview of that many spans. */
bool store_wants_preview(const struct store *store, size_t count);

enum rc store_snapshot_preview(struct store *store, struct store_snapshot *snapshot,
                               struct store_preview wanted, struct err *err);

/* Clears in `out` the spans of a shard that have been discarded, and may still show. */
enum rc store_snapshot_discards(struct store *store, struct store_snapshot *snapshot,
                                uint32_t shard, struct batch *out, struct err *err);

void store_snapshot_close(struct store *store, struct store_snapshot *snapshot);

/* For a caller that cannot know how large the values are. */
struct store_get_limit {
    size_t max_bytes; /* No further key is read once the values add up to this, which is not 0. */
    size_t keys_read; /* The result. */
};

struct store_get {
    struct store_snapshot *snapshot; /* NULL reads the latest values. */
    enum family family;
    size_t count;
    const struct slice *keys;
    struct slice *values; /* Filled in from the arena; absent where there is no such key. */
    struct arena *arena;
    struct store_get_limit *limit; /* NULL to read every key. */
};

enum rc store_get(struct store *store, const struct store_get *get, struct err *err);

/* Reads one latest value if that needs no waiting, and otherwise returns false. */
bool store_get_cached(struct store *store, enum family family, struct slice key,
                      struct arena *arena, struct slice *value);

struct store_scan {
    /* Without a snapshot, commits made during the scan may show in part. */
    struct store_snapshot *snapshot;
    enum family family;
    struct key_span span;
    bool descending;
    /* For ascending scans of the index: span.first is the stem of every key in the span. */
    bool one_stem;
    bool read_once; /* A hint that what it reads is not worth caching. */
    /* Hints for fetching; 0 if unknown. */
    size_t expected_rows;
    size_t expected_bytes;
    /* Called for each key in turn, until it returns false. The slices last for the call. */
    bool (*visit)(void *context, struct slice key, struct slice value);
    void *context;
};

enum rc store_scan(struct store *store, const struct store_scan *scan, struct err *err);
