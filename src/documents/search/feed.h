/* feed.h: a range's change feed. Positions are those of its log. */
#pragma once

#include "documents/search/reading.h"

enum feed_start {
    FEED_FROM_BEGINNING,
    FEED_FROM_NOW,
    FEED_FROM_POSITION
};

struct feed_page {
    /* Arguments. */
    const struct resource *container;
    struct key_span places; /* Within one range. */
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
    uint64_t position;

    /* Results. Rows are appended to `rows`, with json_write_separator before each. */
    struct buffer *rows;
    size_t row_count;
    bool caught_up;
    const struct range *range;
    struct reading_costs costs;
};

/* Blocks. */
enum rc documents_read_feed(struct documents *documents, struct feed_page *page, struct err *err);
