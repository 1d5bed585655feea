/* intakes.h: a follower's subscription to each range, and the pieces on their way into it.
 * A range has one op out at a time, and what comes meanwhile goes into its next. After any failure
 * it subscribes again from what the range holds. Private to this folder. */
#pragma once

#include "documents/replica/exchange.h"
#include "replication/frame.h"

/* Zero it, and set the first three. */
struct intakes {
    struct documents *documents;
    struct framer *framer;
    uint32_t member; /* The sender. */

    struct map by_range;
    struct list due; /* With an op to submit. */
    struct list out;
    struct list resting; /* After a failure, the earliest first. */
    uint64_t now_ms;

    size_t unsubscribed;
    uint64_t lapses; /* How often a range has come to be without a subscription. */
    size_t owing;
};

/* Takes up the ranges of new containers, and drops those of deleted ones. */
void intakes_follow_catalog(struct intakes *intakes);

void intakes_take_pieces(struct intakes *intakes, struct stream_name stream, struct slice pieces);
void intakes_take_refusal(struct intakes *intakes, struct stream_name stream);

/* Counts in `owing` each range that has yet to take in what has come, until it has. */
void intakes_take_debts(struct intakes *intakes);

/* Submits ops, and lowers *due_ms if it must try again. */
void intakes_work(struct intakes *intakes, uint64_t now_ms, uint64_t *due_ms);

/* Call once none is out. */
void intakes_free(struct intakes *intakes);
