/* write.h: the one path by which items change, singly, in bulk or in a transaction. */
#pragma once

#include "documents/documents.h"
#include "documents/item.h"
#include "documents/patch.h"

/* A request may nest this much deeper than an item. The most is around a value in a batch's patch:
 * [{"resourceBody": {"operations": [{"value": ...}]}}]. */
enum {
    OPERATION_ENVELOPE_LEVELS = 5
};

enum item_action {
    ITEM_CREATE,
    ITEM_UPSERT,
    ITEM_REPLACE,
    ITEM_DELETE,
    ITEM_PATCH,
    ITEM_READ
};

/* An operation as a client asks for it. */
struct item_request {
    enum item_action action;
    const struct partition *partition; /* NULL to take it from the item. */
    struct slice id;                   /* Absent to take it from the item. */
    const struct json *body;           /* The item, or a patch's operations and condition. */
    struct precondition precondition;
};

enum operation_state {
    OPERATION_NOT_DONE,
    OPERATION_DONE,
    OPERATION_FAILED
};

struct item_operation {
    /* From item_operation_prepare. */
    enum item_action action;
    struct precondition precondition;
    struct item_address address;
    struct item_draft draft;
    const struct json *source; /* The item or the patch, as it was sent. */
    struct patch *patch;
    struct query *condition;
    /* Of the $inbox that it carries, if any. An operation that has failed may have one too, and
     * then has its range: it is worth submitting, to learn whether it is a repeat. */
    struct slice marker;

    /* Results. */
    enum operation_state state;
    struct err err;
    struct version version; /* What was written or read. */
    bool created;
    bool is_repeat; /* It failed because its partition has had its $inbox before. */
    uint64_t charge;

    /* The writer's own. */
    struct slice replaced;
    struct hidden_write *hidden;
    size_t hidden_count;
};

/* Checks all that can be checked without the store. A failure is kept in the operation. It lives in
 * the arena, and borrows the request's parts. */
void item_operation_prepare(const struct resource *container, const struct item_request *request,
                            struct arena *arena, struct item_operation *out);

/* Prepares it again on another node, from its draft's body or its source. It has its action
 * and address already. */
enum rc item_operation_restore(const struct resource *container, struct slice text,
                               struct arena *arena, struct item_operation *operation);

enum write_mode {
    WRITE_ALL_OR_NOTHING,
    WRITE_UNTIL_FAILURE,
    WRITE_EACH,
};

/* Operations on one range, in order. What it points to must last until it is answered. The op
 * itself fails only if the range or the store does, or for want of an outbox. */
struct item_write {
    struct shard_op op;
    const struct resource *container;
    struct range *range;
    enum write_mode mode;
    struct item_operation **operations;
    size_t count;
    bool needs_outbox;  /* The op fails unless the container's is enabled. */
    struct arena arena; /* Holds results. The submitter frees it. */
};

/* Set op.reply_to and op.done first. */
void item_write_submit(struct item_write *write);

/* Submits it, and waits for the answer. Not for event loops or writers. */
enum rc item_write_call(struct item_write *write);
