/* listing.h: a range's stored records with their siblings, a bounded part at a time.
 * Private to this folder. It blocks; any thread may call. */
#pragma once

#include "documents/item.h"

struct listed_record {
    struct slice name;
    struct slice shown;    /* A version, or absent. */
    struct slice siblings; /* Any number of versions. */
};

struct listing {
    /* Of names. An empty first and an empty end are no limit. The end is lowered to what fits. */
    struct key_span span;
    struct listed_record *records; /* In the order of their names. */
    size_t count;
};

/* Takes out->span. All else lives in the arena. The snapshot may be NULL in a turn. */
enum rc listing_read(struct range *range, struct store_snapshot *snapshot, struct arena *arena,
                     struct listing *out, struct err *err);
