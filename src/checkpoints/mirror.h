/* mirror.h: keeps the checkpoints of a passive namespace's hubs like those of its partner.
 * They are few and each is rewritten often, so sets are compared, and there is no log. Claims of
 * ownership stay behind. The calls block, and are not for event loops or writers. */
#pragma once

#include "checkpoints/marks.h"

/* A namespace's part of a region's blobs. */
struct own_marks {
    struct checkpoints *checkpoints;
    const struct namespaces *namespaces;
    const struct namespace *space;
};

enum rc own_marks_visit(struct own_marks own, void (*visit)(void *context, const struct mark *mark),
                        void *context, struct err *err);

/* Another after any blob has changed. Once the namespace has stopped serving, none of its own can.
 */
enum rc checkpoints_version(struct checkpoints *checkpoints, uint64_t *out, struct err *err);

/* Appends the set of its checkpoints, with the containers that its consumers use. */
enum rc own_marks_collect(struct own_marks own, struct buffer *set, struct err *err);

/* Appends the changes that make the first set into the second. */
void mark_sets_compare(struct slice before, struct slice after, struct buffer *changes);

/* It leaves alone the checkpoints of a namespace that serves. */
enum rc checkpoints_mirror(struct checkpoints *checkpoints, struct slice changes, struct err *err);

/* Gives the number that follows a mark's partition's last event, or NEVER if there is no such
 * partition. */
typedef uint64_t (*partition_end_finder)(void *context, const struct mark *mark);

/* Moves each checkpoint of the set that is past its partition's last event back to that, unless it
 * has been written since. */
enum rc checkpoints_clamp(struct checkpoints *checkpoints, struct slice set,
                          partition_end_finder find_end, void *context, struct err *err);
