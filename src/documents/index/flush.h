/* flush.h: stores a tail as one sorted run. Sorting it and drafting the run change nothing that
 * anyone sees, so they can go on beside the shard's turns, and be given up at any moment.
 * These calls are for the range's writer. */
#pragma once

#include "base/pool.h"
#include "documents/index/index.h"

struct index_flush;

/* For the index's leaving tail, which holds the log's changes up to `through`, all committed. */
struct index_flush *index_flush_new(const struct index *index, struct store *store,
                                    uint64_t through);

/* Has another thread make the draft. The pool must end before the store does. */
void index_flush_hand_to(struct index_flush *flush, struct pool *pool);
bool index_flush_is_drafted(const struct index_flush *flush);

/* Makes the draft or waits for it, and stores it. Gives the successor of `index`, whose leaving
 * tail it was. A failure fails the turn. */
enum rc index_flush_finish(struct index_flush *flush, struct turn *turn, const struct index *index,
                           struct index **out);

void index_flush_release(struct index_flush *flush); /* Accepts NULL. */
