/* placement.h: the part of the operations API that shows where shards are, and moves them. */
#pragma once

#include "operations/service.h"
#include "store/keeper.h"

/* Appends a JSON array. It blocks. The store must be on PostgreSQL; the keeper may be NULL. */
enum rc placement_answer(struct buffer *out, struct store *store, struct keeper *keeper,
                         const struct placement_request *request, struct err *err);
