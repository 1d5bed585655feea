/* item_model.h: a container as an array, queried by looking at every item. */
#pragma once

#include "query/query.h"
#include "support/random_items.h"

struct model_item {
    bool exists;
    size_t partition;
    uint64_t number;
    uint64_t expires_ms;
    struct buffer text; /* With its system properties. */
};

struct item_model {
    struct model_item items[RANDOM_PARTITIONS * RANDOM_IDS];
};

enum {
    ANY_PARTITION = RANDOM_PARTITIONS
};

/* Appends the query's rows, as a JSON array that is left open. */
void item_model_query(const struct item_model *model, struct query *query, size_t partition,
                      uint64_t now_ms, struct buffer *rows);

void item_model_free(struct item_model *model);

/* For a query_page that has all the time it wants. */
bool never(void *clock);
