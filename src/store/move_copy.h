/* move_copy.h: has PostgreSQL's logical replication copy a move's shards and follow their changes.
 * The source publishes the shards' rows, and the target subscribes. Each call needs the sides that
 * it works on to have been entered. Private to this folder. */
#pragma once

#include "store/move.h"

/* Says by name what either server lacks. Changes nothing. */
enum rc copy_check(struct move *move, struct err *err);

/* Returns when the target has all the old rows, and is taking the changes since. */
enum rc copy_start(struct move *move, struct err *err);

/* Waits until the target has applied every commit that the source made before the call.
 * RC_TIMEOUT if that takes longer than `patience_ms`, which may be NEVER. */
enum rc copy_catch_up(struct move *move, uint64_t patience_ms, struct err *err);

/* These remove whatever copy_start made, however far it came: in the target, and in the source. */
enum rc copy_unsubscribe(struct move *move, struct err *err);
enum rc copy_unpublish(struct move *move, struct err *err);
