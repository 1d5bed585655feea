/* random_items.h: items, indexing policies and queries over a few paths and values, so that they
 * often meet. Each function appends JSON or SQL to `out`. */
#pragma once

#include "base/buffer.h"
#include "support/dice.h"

enum {
    RANDOM_IDS = 40,
    RANDOM_PARTITIONS = 5
};

/* Its partition key, /pk, is "p" and the number. */
void random_item(struct buffer *out, struct dice *dice, size_t partition, size_t id);

/* The container "c", with a time to live or without. */
void random_container(struct buffer *out, struct dice *dice, unsigned hash_version, bool expires);

void random_query(struct buffer *out, struct dice *dice);
