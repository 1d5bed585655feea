/* delta.h: a page of what an outside copy of a container lacks, and the form in which it travels.
 *
 * A copy is a set of rows, one for each stored version. A row's key is never used again, so an
 * update is a removal and an addition, and a copy may make all additions before any removal. */
#pragma once

#include "base/error.h"
#include "documents/horizon.h"

struct delta_row {
    bool is_removed;
    uint64_t key;
    uint64_t written_second;
    int32_t ttl;
    struct slice body;
};

struct delta {
    bool starts_over; /* The cursor was of no use, and the rows are for an empty copy. */
    /* With these rows the copy is the container as it was at one moment, no earlier than the last
     * request that took aim. Until then it may hold parts of transactions. */
    bool is_whole;
    uint64_t changes_left; /* In the ranges' logs, after these rows. */
    /* That moment's. The rows include items that are behind it and have yet to be removed. */
    struct horizon horizon;
    struct slice cursor; /* To commit with the rows, and to send with the next request. */
    struct slice rows;   /* Each as delta_row_put gives it. */
};

void delta_row_put(struct buffer *out, const struct delta_row *row);
void delta_put(struct buffer *out, const struct delta *delta);

/* The results point into what they were read from. Taking a row moves *rows past it. */
enum rc delta_row_take(struct slice *rows, struct delta_row *out, struct err *err);
enum rc delta_decode(struct slice bytes, struct delta *out, struct err *err);
