/* documents.h: a region's document database. Any thread may call, unless a function says not. */
#pragma once

#include "documents/directory.h"

struct documents;

struct documents_config {
    size_t ranges_per_container;
};

/* Blocks. Borrows the host. */
enum rc documents_open(const struct shard_host *host, struct documents_config config,
                       struct documents **out, struct err *err);

/* Call once the host's pools have been freed. Accepts NULL. */
void documents_close(struct documents *documents);

const struct shard_host *documents_host(const struct documents *documents);

/* This incarnation of this region. */
uint32_t documents_origin(const struct documents *documents);

/* These see what has been committed, and never wait for the store. The caller releases what it
 * gets, which is NULL if there is no such resource. */
struct resource *documents_find(struct documents *documents, uint32_t number);
struct resource *documents_find_named(struct documents *documents, uint32_t parent,
                                      struct slice name);
struct resource_list documents_list(struct documents *documents, uint32_t parent);

enum catalog_action {
    CATALOG_CREATE,
    CATALOG_REPLACE,
    CATALOG_DELETE
};

struct catalog_op {
    struct shard_op op;
    enum catalog_action action;
    uint32_t number; /* Of the resource to replace or delete. */
    struct precondition precondition;
    /* From resource_parse, to create or to replace with. The op completes it, and the submitter
     * still holds its reference. */
    struct resource *definition;
};

/* Set op.reply_to and op.done first. Deleting a database deletes its containers. */
void documents_change_catalog(struct documents *documents, struct catalog_op *change);
