/* handback.h: goes through what a passive side holds and its partner never got, as dead letters.
 * The side's store stands still meanwhile, so it finds the same each time, in the same order. That
 * is what lets the partner take each letter once, however often either is interrupted.
 * Private to this folder. One thread uses it, and its calls block. */
#pragma once

#include "pairing/inventory.h"

#define UNSHIPPED_REASON "NeverReplicated"

/* What the partner has. */
struct partners_holdings {
    struct lineage transcript;
    struct partition_list partitions;
};

struct handback;

/* Borrows the side. Call handback_free whatever the result. */
enum rc handback_begin(const struct side *side, const struct partners_holdings *theirs,
                       struct handback **out, struct err *err);

/* Fills in the arguments for the next letters, of which there may be none. They last until the next
 * call. */
enum rc handback_next(struct handback *handback, struct take_back_op *out, struct err *err);

bool handback_is_done(const struct handback *handback);

/* Once the partner has them all: cuts the partitions back to what the two share. */
enum rc handback_finish(struct handback *handback, struct err *err);

/* True unless the namespace can go on from its transcript's position. */
bool handback_needs_copy(const struct handback *handback);

void handback_free(struct handback *handback); /* Accepts NULL. */
