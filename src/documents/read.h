/* read.h: reads items straight from the store, which shows only what is durable.
 * Any thread may call, while it holds a reference to the container. */
#pragma once

#include "documents/documents.h"
#include "documents/item.h"

/* Blocks. The version lives in the arena. */
enum rc item_read(struct documents *documents, struct item_address address, struct arena *arena,
                  struct version *out, struct err *err);

/* Like item_read with its outcome in err->code, but returns false instead of blocking. */
bool item_read_cached(struct documents *documents, struct item_address address, struct arena *arena,
                      struct version *out, struct err *err);

struct scanned_item {
    const struct range *range;
    struct slice place; /* Its effective partition key and id, by which items are ordered. */
    struct version version;
};

struct item_scan {
    const struct resource *container;
    struct key_span places; /* An absent end stands for the end of the container. */
    size_t expected_items;  /* A hint; 0 if unknown. */
    /* Returns false to stop. The item lasts for the call. */
    bool (*visit)(void *context, const struct scanned_item *item);
    void *context;
};

/* Blocks. */
enum rc items_scan(struct documents *documents, const struct item_scan *scan, struct err *err);

/* Blocks, and takes time in proportion to the partition's size. The id lives in the arena. */
enum rc item_find_id(struct documents *documents, const struct resource *container,
                     const struct partition *partition, uint64_t rid_child, struct arena *arena,
                     struct slice *id, struct err *err);
