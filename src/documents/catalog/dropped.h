/* dropped.h: the catalog's note of a deleted container's range, which lasts until that is cleared.
 */
#pragma once

#include "shard/keys.h"

struct dropped_range {
    struct range_id id;
    /* For a backup, its log outlasts the rest until this wall time; 0 if none was being taken. */
    uint64_t log_kept_until_ms;
    bool has_only_log;
};

void dropped_range_store(struct batch *batch, struct dropped_range dropped);
void dropped_range_forget(struct batch *batch, struct range_id id);

/* False if the note is damaged. */
bool dropped_range_decode(struct slice key, struct slice value, struct dropped_range *out);
