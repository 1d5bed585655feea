/* selection.h: goes through the messages of a subqueue that an operator has picked out. It blocks,
 * and holds only one batch in memory. */
#pragma once

#include "broker/shelves.h"
#include "letters/view.h"

/* Zeroed, it picks every message. */
struct selection {
    uint64_t from_sequence;
    const uint64_t *sequences; /* If not NULL, only these. They rise. */
    size_t sequence_count;
    struct slice reason; /* Absent for any. */
    struct slice search; /* Empty for any. See view_mentions. */
    /* On the steady clock; 0 for none. No further batch is read after this. */
    uint64_t deadline_ms;
};

/* How much its user needs of each message. */
enum need {
    NEEDS_ENTRY,
    NEEDS_REASON,
    NEEDS_BODY
};

/* It must not move. */
struct selector {
    struct selection selection;
    enum need need;
    struct shelf_walk walk;
    struct deliveries batch;
    size_t taken;
    bool has_begun;
    struct buffer folded_search;
    struct message_view view; /* Its user may read any message into this too. */
};

/* Borrows `opened`, and what the selection points to. */
void selector_open(struct selector *selector, struct broker *broker, const struct open_op *opened,
                   struct selection selection, enum need need);
void selector_close(struct selector *selector);

/* Gives NULL at the end, or at the deadline. The message lasts until the next call. */
enum rc selector_next(struct selector *selector, const struct delivery **out, struct err *err);

/* The sequence number from which to go on; NEVER after the last message. */
uint64_t selector_position(const struct selector *selector);
