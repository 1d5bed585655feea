/* postgres_stores.h: the databases of a region, and which is which.
 * Each has an identity and knows its region. The home gives each a number, and records where the
 * shards are. Private to this folder. Any thread may call. */
#pragma once

#include "store/postgres_pool.h"

/* Held to the end of a transaction that places shards or adds a node, so that each sees the other.
 * The number spells "holdplac". */
#define PG_LOCK_PLACES "pg_advisory_xact_lock(x'686f6c64706c6163'::bigint)"

enum {
    PG_MAX_STORES = 64,
    PG_IDENTITY_SIZE = sizeof "00112233-4455-6677-8899-aabbccddeeff",
};

struct pg_store {
    uint32_t number; /* Above 0. */
    char *url;       /* Never to be printed. */
    char *name;      /* "host:port/database", from this node's URL. */
    char identity[PG_IDENTITY_SIZE];
    struct pg_pool pool;
};

struct pg_stores {
    struct pg_store *items;
    size_t count;
    struct pg_store *home;
    char *numbers; /* Of them all, as an SQL array. */
};

/* Call pg_stores_close whatever the result. */
enum rc pg_stores_open(struct pg_stores *stores, const char *const *urls, size_t count,
                       struct err *err);
void pg_stores_close(struct pg_stores *stores);

/* Fails if a store that this node lacks has shards, or is about to. */
enum rc pg_stores_check_complete(struct pg_stores *stores, struct err *err);

enum rc pg_stores_find(const struct pg_stores *stores, uint64_t number, struct pg_store **out,
                       struct err *err);
