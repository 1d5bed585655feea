/* read.h: reads one item straight from the store, on the node that writes it.
 * RC_UNAVAILABLE means that only its shard can tell, through an ITEM_READ.
 * Any thread may call, while it holds a reference to the container. */
#pragma once

#include "documents/documents.h"
#include "documents/item.h"

/* Blocks. The version lives in the arena. */
enum rc item_read(struct documents *documents, struct item_address address, struct arena *arena,
                  struct version *out, struct err *err);

/* Like item_read with its outcome in err->code, but returns false instead of blocking. */
bool item_read_cached(struct documents *documents, struct item_address address, struct arena *arena,
                      struct version *out, struct err *err);

enum rc range_check_exists(const struct range *range, struct err *err);
