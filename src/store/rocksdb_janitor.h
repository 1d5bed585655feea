/* rocksdb_janitor.h: gives back the disk that cleared spans of logs and bodies took.
 * RocksDB would do so only as later writes happen to merge the same files. Any thread may call. */
#pragma once

#include "store/batch.h"

#include <rocksdb/c.h>

struct janitor;

/* Borrows both. */
struct janitor *janitor_new(rocksdb_t *db, rocksdb_column_family_handle_t **families);

/* Abandons what is left to do. Accepts NULL. */
void janitor_free(struct janitor *janitor);

/* Call once the batch is committed. Its spans are dealt with in a few seconds. */
void janitor_note(struct janitor *janitor, const struct batch *batch);
