/* reading.h: part of a container as it was at one moment: a snapshot of the store, with each
 * range's index as of that snapshot. One thread uses it, and every call may block. */
#pragma once

#include "documents/documents.h"
#include "documents/item.h"

/* Narrows a span of places to what it shares with another. An absent end is no limit. */
void places_narrow(struct key_span *places, struct key_span within);
bool places_hold(struct key_span places, struct slice place);

struct range_reading {
    struct range *range;
    uint64_t stamp; /* Of its shard. 0 if it is read through a mirror. */
    struct index_view view;
    struct slice log_state; /* In the snapshot, if `has_log_states`. */
};

/* What a request has cost so far. */
struct reading_costs {
    uint64_t index_rows;
    uint64_t items;
    uint64_t bytes;
};

struct reading {
    const struct resource *container;
    struct key_span places;
    struct store *store;
    struct store_snapshot *snapshot;
    struct horizon horizon;
    struct range_reading *ranges; /* Those that the places fall in. */
    size_t range_count;
    struct reading_costs costs;
    bool has_log_states;
    struct arena arena;

    /* The owner may set these once it is open. Reading fails when `must_stop` says so. */
    bool (*must_stop)(void *clock);
    void *clock;
    uint64_t steps;
    bool reads_once; /* What it scans is not worth caching. */
};

/* Borrows the places. Call reading_close whatever the result. */
enum rc reading_open(struct reading *reading, struct documents *documents,
                     const struct resource *container, struct key_span places, struct err *err);

/* The same, but each range's position is just that of its log_state. */
enum rc reading_open_exactly(struct reading *reading, struct documents *documents,
                             const struct resource *container, struct key_span places,
                             struct err *err);

/* Takes the outcome so far, and fails too if the container has been deleted meanwhile. */
enum rc reading_close(struct reading *reading, enum rc outcome, struct err *err);

/* Call for each seek, index row and item, wanted or not. Fails once time has run out. */
enum rc reading_step(struct reading *reading, struct err *err);

/* Every item took a position in its range's log, so there are no more than this. */
uint64_t reading_most_items(const struct reading *reading);

/* An item that the index points to. */
struct posting {
    struct range *range;
    struct slice place;    /* Absent in a milestone, which only says how far a merge has come. */
    struct slice position; /* What it is ordered by. */
};

/* It lasts for the visit. */
struct found_item {
    const struct range *range;
    struct slice place;
    struct slice position; /* Its posting's. */
    struct version version;
};

/* Both functions return false to stop. */
struct item_visitor {
    bool (*visit)(void *context, const struct found_item *item);
    void *context;
    /* Called instead for an expired item or a milestone. May be NULL. */
    bool (*pass)(void *context, struct slice position);
};

/* Visits the items in the reading's places, in the order of their places. */
enum rc reading_scan(struct reading *reading, struct item_visitor visitor, struct err *err);

/* Fetches postings' items several at a time, and visits them in order. Zero it, and set the first
 * four members. */
struct loader {
    struct reading *reading;
    struct item_visitor visitor;
    size_t batch_size; /* The first; it then follows the items' sizes. */
    struct err *err;

    bool stopped; /* By the visitor, or by a failure. */
    enum rc rc;
    struct buffer waiting;
    struct arena arena;   /* For those that are waiting. */
    struct arena records; /* For those being visited. */
};

/* Copies the posting. Returns false once the loader has stopped. */
bool loader_add(struct loader *loader, const struct posting *posting);

/* Visits what is waiting, and frees the loader's memory. It can then be used again. */
enum rc loader_finish(struct loader *loader);
