/* write.h: the one path by which items change. */
#pragma once

#include "documents/documents.h"
#include "documents/item.h"

enum item_action {
    ITEM_CREATE,
    ITEM_UPSERT,
    ITEM_REPLACE,
    ITEM_DELETE
};

/* What it points to, and a reference to the container, must last until it is answered. */
struct item_write {
    struct shard_op op;
    enum item_action action;
    struct item_address address;
    struct slice body; /* A draft's; empty to delete. */
    struct precondition precondition;

    /* Results. The version's body is the one above. */
    struct version written;
    bool created;
};

/* Set op.reply_to and op.done first. */
void item_write_submit(struct documents *documents, struct item_write *write);
