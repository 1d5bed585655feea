/* search.h: finds a query's items in a container, by whichever way is cheapest.
 * Every way gives the same items in the same order: that of ORDER BY, and then that of their
 * creation. So a continuation does not depend on the plan, and each page may choose its own. */
#pragma once

#include "documents/search/reading.h"

/* The part of a container that a request is about. */
struct scope {
    struct key_span places;
    /* The partition key that the request gave, or its first levels. It narrows `places` further. */
    const struct json *key;
    size_t key_levels;
};

/* Where a client that merges ranges itself wants an ordered query to go on from. */
struct resume_point {
    const struct json *values; /* One for each ORDER BY path; NULL if there is no such point. */
    size_t count;
    bool has_number;
    uint64_t number;
    bool exclusive;
};

struct search_request {
    const struct resource *container;
    struct scope scope;
    struct query *query;
    struct resume_point resume;
};

struct search_report {
    struct reading_costs costs;
    /* The specifications of the indexes that were used, each on a line. The caller frees them. */
    struct buffer path_indexes;
    struct buffer composite_indexes;
    bool descending;           /* Items that tie came newest first. */
    const struct range *range; /* The first that was read. */
    size_t range_count;
    uint64_t position; /* In the first one's log. */
};

/* Blocks, perhaps for long. */
enum rc documents_search(struct documents *documents, const struct search_request *request,
                         struct query_page *page, struct search_report *report, struct err *err);

/* The scope's places, narrowed by what the query's condition says of the partition key. They live
 * in the arena. */
enum rc search_places(const struct search_request *request, struct arena *arena,
                      struct key_span *out, struct err *err);

/* The id of the item that has this number and is in the partition. It lives in the arena. Blocks.
 */
enum rc documents_find_id(struct documents *documents, const struct resource *container,
                          const struct partition *partition, uint64_t number, struct arena *arena,
                          struct slice *id, struct err *err);
