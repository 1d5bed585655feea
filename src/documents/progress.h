/* progress.h: the writes to a range, or to the catalog, that this region and the others hold. */
#pragma once

#include "documents/catalog/topology.h"
#include "documents/vector.h"

/* Its members are vectors. A zeroed one holds nothing. */
struct progress {
    struct buffer held;
    /* What each peer held at some time. A report counts only once this region holds it all too. */
    struct buffer reported[MAX_REGIONS];
};

/* True if every region has the write, and this one has all that was concurrent with it. */
bool progress_is_everywhere(const struct progress *progress, struct region_view view,
                            struct version_name name);

void progress_note_report(struct progress *progress, uint32_t member, struct slice vector);
void progress_fold(struct progress *progress, struct region_view view);

/* Shortens the vector of a write that replaces every version that this region holds of its item. */
void progress_fold_seen(const struct progress *progress, struct region_view view,
                        struct buffer *seen);

void progress_free(struct progress *progress);
