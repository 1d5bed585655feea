/* postgres_schema.h: the tables of the cluster engine, in the schema "holdfast". */
#pragma once

#include "store/postgres_link.h"

/* Creates the schema if there is none, and otherwise checks its format version.
 * It takes a lock that keeps other nodes waiting until the link is closed. */
enum rc pg_schema_prepare(struct pg_link *link, struct err *err);

/* holdfast.commit takes the lease, and then these arrays for each family in turn. */
enum pg_commit_array {
    PG_CLEARED_BOUNDS, /* First, end, first, end... */
    PG_DELETED_KEYS,
    PG_PUT_KEYS,
    PG_PUT_VALUES,
    PG_ARRAYS_PER_FAMILY,
};

enum {
    PG_LEASE_PARAMETERS = 3
};

/* Appends the statement that calls holdfast.commit. */
void pg_schema_write_commit_call(struct buffer *sql);
