/* deltas.h: reads what an outside copy of a container lacks. The server keeps nothing for a copy:
 * its cursor says where it is in each range's log, and how far it has come through the items. */
#pragma once

#include "documents/documents.h"

struct delta_request {
    const struct resource *container;
    struct slice cursor; /* Empty for an empty copy. */
    /* Makes the present the moment that the copy is to reach. Otherwise it goes on towards that of
     * an earlier request, so that catching up ends however quickly writes arrive. */
    bool takes_aim;
    size_t max_bytes; /* A page may run over this by one change. With 0 it has no rows. */
};

/* Appends a delta. Blocks. */
enum rc documents_read_delta(struct documents *documents, const struct delta_request *request,
                             struct buffer *out, struct err *err);
