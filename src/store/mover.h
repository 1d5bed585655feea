/* mover.h: takes moves from their request to their end. Private to this folder.
 *
 *     copy and catch up | seal the source | catch up | decide in the home | open the target | tidy
 *
 * A shard is open in at most one store at any moment. A move that is interrupted before the
 * decision is undone, and one interrupted after it is finished, by whichever mover comes next. */
#pragma once

#include "store/postgres_stores.h"

#include <stdatomic.h>

/* Works on the oldest move that is not over, for as long as that takes. *has_ended says whether it
 * is over now. Any thread may call. */
enum rc mover_work(struct pg_stores *stores, const atomic_bool *must_stop, bool *has_ended,
                   struct err *err);
