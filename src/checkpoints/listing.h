/* listing.h: a page of containers, or of a container's blobs, in the order of their names. */
#pragma once

#include "checkpoints/checkpoints.h"

struct blob_listing {
    struct slice container; /* Empty to list the containers. */
    struct slice prefix;
    struct slice from; /* The lowest name to give. */
    /* If it is not empty, names that are the same up to its first place after the prefix are given
     * once, as that much of them and without a record. */
    struct slice delimiter;
    size_t max_count;

    /* Its arguments last for the call. It returns false to end the page after this one. */
    bool (*visit)(void *context, struct slice name, const struct blob_record *record);
    void *context;
    struct arena *arena;

    struct slice next; /* In the arena: the next page's `from`. Absent after the last page. */
};

/* It blocks. RC_NOT_FOUND if there is no such container. */
enum rc checkpoints_list(struct checkpoints *checkpoints, struct blob_listing *listing,
                         struct err *err);
