/* repair.h: resubmits or deletes all that a selector gives, in steps that are each a short part of
 * a turn. It blocks. A letter that comes back has a new number, and so is not met again. */
#pragma once

#include "broker/mending.h"
#include "letters/selection.h"

struct repair {
    enum mending action;
    struct slice edits; /* To resubmit with, beside those that remove the cause. */
    struct slice body;  /* Absent, or the corrected content of each letter. */

    struct mending_outcome outcome; /* So far, even after a failure. */
};

static inline enum need repair_need(enum mending action)
{
    return action == MEND_RESUBMIT ? NEEDS_BODY : NEEDS_ENTRY;
}

enum rc repair_selected(struct repair *repair, struct selector *selector, struct err *err);
