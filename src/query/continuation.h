/* continuation.h: where the next page starts, as text that a client holds and sends back. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

struct continuation {
    bool gathered;         /* The position is a rank among gathered rows, not the source's. */
    struct slice position; /* Empty for the beginning. */
    uint64_t skip;         /* Rows from that position that earlier pages have dealt with. */
    uint64_t passed;       /* Rows that have counted towards OFFSET, LIMIT or TOP. */
    uint64_t first_page_ms;
    struct slice last_row; /* Its digest, where DISTINCT needs that; otherwise empty. */
    uint64_t leftover;     /* The name of the rows that were kept for the next page; 0 if none. */
};

void continuation_write(struct buffer *out, const struct continuation *continuation);

/* The slices live in the arena. False if continuation_write did not make the text. */
bool continuation_parse(struct slice text, struct arena *arena, struct continuation *out);
