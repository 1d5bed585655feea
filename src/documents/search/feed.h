/* feed.h: a range's change feed. Positions are those of its log, which differs between regions. */
#pragma once

#include "documents/search/reading.h"

/* Where a reader has got to, in a form that any region of the account can go on from. */
struct feed_place {
    uint32_t origin; /* Under which that region's log was last written. */
    uint64_t position;
    /* The vector of what the reader had been through when it last caught up. Another region starts
     * from there. Empty for an account of one region. */
    struct slice passed;
};

enum feed_start {
    FEED_FROM_BEGINNING,
    FEED_FROM_NOW,
    FEED_FROM_PLACE
};

struct feed_page {
    /* Arguments. */
    const struct resource *container;
    struct key_span places; /* Within one range. */
    bool is_one_partition;  /* Or those that share the first levels of a key. */
    /* Every write and deletion, from the log, which is trimmed. Otherwise each live item's latest
     * version, from the index, which never loses one. */
    bool all_versions;
    enum feed_start start;
    uint64_t since_ms; /* Items last written before this are left out. */
    /* A transaction is never split, so a page may run over these. */
    size_t max_rows;
    size_t max_bytes;
    bool (*should_pause)(void *clock);
    void *clock;

    /* Both: where to go on from, and then where the page ended. */
    struct feed_place place;
    struct arena *arena; /* For its vector. */

    /* Results. Rows are appended to `rows`, with json_write_separator before each. */
    struct buffer *rows;
    size_t row_count;
    bool caught_up;
    const struct range *range;
    struct reading_costs costs;
};

/* Blocks. */
enum rc documents_read_feed(struct documents *documents, struct feed_page *page, struct err *err);

/* A position is this log's if the log went that far under that origin. Otherwise it is another
 * region's, or from before this one was restored. The reading must have been opened exactly. */
enum rc feed_is_own_place(struct reading *reading, const struct range_reading *part,
                          struct feed_place place, bool *out, struct err *err);
