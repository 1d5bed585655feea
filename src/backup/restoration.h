/* restoration.h: the record that a restore leaves in its store. It is the first thing written, and
 * is marked complete by the last commit. These calls block. */
#pragma once

#include "shard/keys.h"
#include "store/store.h"

struct restoration {
    bool is_complete;
    uint32_t spread;     /* That of the region which was backed up. */
    struct slice shards; /* Of numbers: all that it writes to. */
};

void restoration_store(struct batch *batch, struct restoration restoration);

/* For a server: refuses a store whose restore has not finished. Sets *spread if the store was
 * restored, and refuses another that is not 0. */
enum rc restoration_check(struct store *store, uint32_t *spread, struct err *err);

/* For a restore: refuses a store that has been used, and empties one whose restore has not
 * finished. */
enum rc restoration_make_room(struct store *store, struct err *err);
