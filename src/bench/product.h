/* product.h: the documents of the benchmarks. Each is made from its number, so none is kept. */
#pragma once

#include "base/buffer.h"

/* How many distinct values some of a product's properties have. */
enum {
    PRODUCT_CATEGORIES = 100,
    PRODUCT_PRICES = 100000
};

/* This many consecutive products have the same "group". */
enum {
    PRODUCT_GROUP_SIZE = 10
};

void product_write_id(struct buffer *out, uint64_t number);

/* Appends a product with 15 values in it, padded to `size` bytes. Another revision has the same id,
 * group and category, and new values for the rest. */
void product_write(struct buffer *out, uint64_t number, uint64_t revision, size_t size);
