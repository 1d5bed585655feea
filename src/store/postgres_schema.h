/* postgres_schema.h: the tables of the cluster engine, in the schema "holdfast". */
#pragma once

#include "store/batch.h"
#include "store/postgres_link.h"

/* Creates the schema if there is none, and otherwise checks its format version.
 * It takes a lock that keeps other nodes waiting until the link is closed. */
enum rc pg_schema_prepare(struct pg_link *link, struct err *err);

/* The tables whose rows belong to shards, by a `key` that begins with the shard's number: one for
 * each family, and one of the discarded spans that have yet to be deleted. */
enum {
    PG_KEYED_TABLES = FAMILY_COUNT + 1
};

const char *pg_keyed_table(size_t index);

/* holdfast.commit takes the lease, and then these arrays for each family in turn. Last comes one of
 * all the discarded spans: family's name, first, end, family's name... */
enum pg_commit_array {
    PG_CLEARED_BOUNDS, /* First, end, first, end... */
    PG_DELETED_KEYS,
    PG_PUT_KEYS,
    PG_PUT_VALUES,
    PG_ARRAYS_PER_FAMILY,
};

enum {
    PG_LEASE_PARAMETERS = 3,
    PG_COMMIT_ARRAYS = FAMILY_COUNT * PG_ARRAYS_PER_FAMILY + 1,
    PG_COMMIT_PARAMETERS = PG_LEASE_PARAMETERS + PG_COMMIT_ARRAYS,
};

/* Appends the statement that calls holdfast.commit. */
void pg_schema_write_commit_call(struct buffer *sql);
