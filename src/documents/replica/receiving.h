/* receiving.h: pieces from another region on their way into a range. Private to this folder. */
#pragma once

#include "documents/replica/exchange.h"
#include "documents/replica/holding.h"

struct receipt {
    struct range_merge *merge;
    struct replica *replica;
    struct workspace space;
    size_t turn_bytes_before;
    struct err *err;
};

/* The rest of the turn is for the region's own writes. */
bool receipt_is_full(const struct receipt *receipt);

enum rc receipt_refuse_malformed(struct receipt *receipt);
bool record_name_is_valid(struct slice name);

/* Checks a version that is about to be merged, and moves the range's clock up to it. Gives an
 * item's body as a tree. */
enum rc receipt_admit(struct receipt *receipt, struct slice name, const struct version *version,
                      struct json *body);

/* copying.c: merges a PIECE_COPY from merge->resume on, and leaves that empty if it got through. */
enum rc receipt_take_copy(struct receipt *receipt, struct slice body);
