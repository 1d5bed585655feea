/* checkpoints.h: the containers of small blobs in which consumers of events keep their checkpoints.
 * They have a shard of their own, and nothing of them stays in memory. */
#pragma once

#include "checkpoints/conditions.h"
#include "shard/shard.h"

struct checkpoints;
struct namespaces;

/* Blocks. Borrows the host. The caller owns *out. */
enum rc checkpoints_open(const struct shard_host *host, struct checkpoints **out, struct err *err);

/* From then on, the marks of a namespace that does not serve are refused to clients, who would
 * read stale ones and write for nothing. Call it before any op. Borrows the namespaces. */
void checkpoints_guard(struct checkpoints *checkpoints, const struct namespaces *namespaces);

/* Call once the host's pools have been freed. Accepts NULL. */
void checkpoints_close(struct checkpoints *checkpoints);

enum blob_action {
    CONTAINER_CREATE,
    CONTAINER_DESCRIBE,
    CONTAINER_DELETE, /* With its blobs, at once. */
    BLOB_PUT,
    BLOB_SET_METADATA,
    BLOB_DESCRIBE,
    BLOB_READ,
    BLOB_DELETE,
    ACCOUNT_DESCRIBE, /* Gives only the last version. */
};

static inline bool blob_action_reads(enum blob_action action)
{
    return action == CONTAINER_DESCRIBE || action == BLOB_DESCRIBE || action == BLOB_READ;
}

/* Fill in the arguments, op.reply_to and op.done. The names must have passed their checks. What it
 * points to must last until it is answered. */
struct blob_op {
    struct shard_op op;
    enum blob_action action;
    struct slice container;
    struct slice name; /* Empty for an action on the container. */
    struct blob_conditions conditions;
    struct slice metadata;
    struct slice properties;
    struct slice body;   /* To put, or as it was read. */
    bool is_mirrored;    /* It comes from the partner of a passive namespace. */
    struct arena *arena; /* For the results. */

    bool found_container;      /* Tells what RC_NOT_FOUND and RC_EXISTS are about. */
    bool unchanged;            /* A read's conditions say that the caller has this version. */
    struct blob_record record; /* As the op left it. */
};

/* Any thread may call. */
void checkpoints_submit(struct checkpoints *checkpoints, struct blob_op *blob);

/* Calls `read` with a snapshot of what is durable. It blocks. */
enum rc checkpoints_read(struct checkpoints *checkpoints, snapshot_reader read, void *context,
                         struct err *err);

enum rc blob_container_not_found(struct slice container, struct err *err);
