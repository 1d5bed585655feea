/* mending.h: the op by which operators send dead letters back, or delete them. */
#pragma once

#include "broker/messaging.h"

/* The property that tells an event's readers which consumer group it was sent again for. */
#define RESUBMITTED_FOR "ResubmittedFor"

/* A message as shelves.h gave it. What is here never changes while it has this number. */
struct chosen_letter {
    uint64_t sequence;
    struct slice session;
    uint64_t time_to_live_ms; /* As its sender gave it, so that the turn need read no body. */
};

enum mending {
    /* Moves each to the end of its entity's active subqueue, under a new number. One that was sent
     * via its queue goes where it was bound. A consumer group's then wait for letters/returns.h. */
    MEND_RESUBMIT,
    MEND_DELETE
};

struct mending_outcome {
    uint64_t count;
    uint64_t missing; /* They have been taken, or mended, since they were chosen. */
    uint64_t refused; /* Such as those that are locked. They stay as they are. */
    struct err first_refusal;
};

/* Each letter is mended whole or not at all. */
struct mend_op {
    struct shard_op op;
    enum mending action;
    struct source source;
    const struct chosen_letter *letters; /* In order of sequence. */
    size_t count;
    /* To resubmit with. The second is absent, or a whole message to store in place of the first. */
    struct slice edits;
    struct slice replacement;

    struct mending_outcome outcome;
};

void broker_mend(struct broker *broker, struct mend_op *mend);

/* True once after any consumer group may have been left with events for its hub, by an op or before
 * a load on this node. Any thread may call. */
bool broker_take_news_of_returns(struct broker *broker);
