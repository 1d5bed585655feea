/* documents.h: a region's document database. Any thread may call, unless a function says not. */
#pragma once

#include "documents/catalog/directory.h"

struct documents;

struct documents_config {
    size_t ranges_per_container; /* At least. High throughput gets more. */
};

/* Blocks. Borrows the host. */
enum rc documents_open(const struct shard_host *host, struct documents_config config,
                       struct documents **out, struct err *err);

/* Call once the host's pools have been freed. Accepts NULL. */
void documents_close(struct documents *documents);

const struct shard_host *documents_host(const struct documents *documents);

/* Call before looking anything up. It fails from a failed commit of the catalog until that has
 * loaded again, since the commit may have happened, and revoked a permission, say; and likewise
 * while this node may have missed news of it. */
enum rc documents_check_catalog(const struct documents *documents, struct err *err);

/* These see what has been committed, and never wait for the store. The caller releases what it
 * gets, which is NULL if there is no such resource. */
struct resource *documents_find(struct documents *documents, uint32_t number);
struct resource *documents_find_named(struct documents *documents, uint32_t parent,
                                      enum resource_kind kind, struct slice name);
struct resource_list documents_list(struct documents *documents, uint32_t parent);

enum catalog_action {
    CATALOG_CREATE,
    CATALOG_UPSERT, /* Becomes one of its neighbours when it is applied. */
    CATALOG_REPLACE,
    CATALOG_RENAME, /* Replaces a container by one that differs in name, and sets its throughput. */
    CATALOG_SET_THROUGHPUT,
    CATALOG_SET_OUTBOX,
    CATALOG_DELETE
};

struct catalog_op {
    struct shard_op op;
    enum catalog_action action;
    uint32_t number; /* Of the resource; or, to create or upsert, of its parent. */
    struct precondition precondition;
    struct throughput throughput;  /* To set, or to create with. */
    struct outbox_settings outbox; /* To set. */
    /* Give it from resource_parse, to create or replace. On success it is the resource as it now
     * is. Whatever the outcome, the submitter releases it. */
    struct resource *definition;
};

/* Set op.reply_to and op.done first. Deleting a resource deletes all that is in it. Where there are
 * several regions, the first of them makes the change. */
void documents_change_catalog(struct documents *documents, struct catalog_op *change);

/* The same, but it blocks. It releases the definition. */
enum rc documents_call_catalog(struct documents *documents, struct catalog_op *change,
                               struct err *err);

/* Gets the range ready to be searched, if it is not yet. Blocks. */
enum rc documents_open_range(struct range *range, const struct resource *container,
                             struct err *err);

/* The share of its ranges, in percent, whose index follows its current policy. Blocks. */
enum rc documents_index_progress(const struct resource *container, unsigned *percent,
                                 struct err *err);
