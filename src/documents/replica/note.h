/* note.h: what a range stores beside the end of its log, and at marks along it. */
#pragma once

#include "base/error.h"
#include "documents/vector.h"

struct range_note {
    struct slice held; /* The vector of the writes that it has taken in. */
    /* While an unfinished copy has left it with some later writes and not others, a vector that
     * covers them all. Otherwise empty. */
    struct slice ceiling;
    uint32_t writer;         /* The origin under which the log was last written. */
    uint64_t clock_ms;       /* No later write of this region gets an earlier time. */
    uint64_t shown_ms;       /* The latest that a version has. */
    uint64_t copied_through; /* The last position that a copy took. */
    uint64_t untidy_from;    /* Where the queue of records with siblings starts; NEVER if empty. */
};

void range_note_put(struct buffer *out, const struct range_note *note);

/* An empty slice gives the note of a range that was never written. The note points into it. */
enum rc range_note_decode(struct slice bytes, struct range_note *out, struct err *err);
