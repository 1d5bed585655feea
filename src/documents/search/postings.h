/* postings.h: reads spans of the index across a reading's ranges. Items outside the reading's
 * places are left out. */
#pragma once

#include "documents/search/access.h"

/* Returns false to stop. The posting lasts for the call. */
struct posting_visitor {
    bool (*visit)(void *context, const struct posting *posting);
    void *context;
};

/* Visits each span of each range in turn. A position is just the item's number. */
enum rc postings_visit(struct reading *reading, const struct access *access, size_t expected,
                       struct posting_visitor visitor, struct err *err);

/* In the arena, in the order of their numbers and without repeats. */
struct posting_list {
    struct posting *postings;
    size_t count;
    bool complete; /* False, with no postings, if there were too many. */
};

enum rc postings_collect(struct reading *reading, const struct access *access, size_t limit,
                         struct arena *arena, struct posting_list *out, struct err *err);

struct posting_stream {
    const struct term_span *spans;
    size_t span_count;
    bool descending;
    struct slice from; /* The first position; empty for the start. */
    size_t expected;
};

/* Merges all spans of all ranges in the order of their positions, without repeats. A position is
 * what follows the span's shared bytes. Where it leaves many items out, it gives milestones. Memory
 * follows the number of spans and ranges, not their length. */
enum rc postings_merge(struct reading *reading, const struct posting_stream *stream,
                       struct posting_visitor visitor, struct err *err);
