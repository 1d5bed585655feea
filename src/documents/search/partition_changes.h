/* partition_changes.h: one partition's change feed, for a reader that is far behind. The index
 * lists the changes of a whole range, so it is quicker to read a small partition and sort it. */
#pragma once

#include "documents/search/reading.h"

/* Gives the loader the items of its reading that were last written after a position, oldest first.
 * Or gives it none and leaves *is_listed false, if the index is the quicker way to a page. */
enum rc partition_changes_load(struct loader *loader, uint64_t after, size_t page_rows,
                               bool *is_listed);
