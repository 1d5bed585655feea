/* filler.h: puts backups' rows into a store that nothing else is using. One thread makes these
 * calls, which block; long runs of sorted rows are stored on others meanwhile. */
#pragma once

#include "backup/page.h"

struct filler;

/* `run_bytes` is how much the engine likes to get at once. Borrows the store. */
struct filler *filler_new(struct store *store, size_t run_bytes);

enum rc filler_add(struct filler *filler, const struct backup_record *record, struct err *err);

/* Stores what is left if the outcome so far is RC_OK, and frees the filler. Returns that outcome,
 * or its own failure. */
enum rc filler_finish(struct filler *filler, enum rc outcome, struct err *err);
