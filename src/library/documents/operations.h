/* operations.h: operations on the items of one partition, sent singly or as a transaction. */
#pragma once

#include "library/documents/container.h"

enum {
    MAX_OPERATIONS = 100
};

struct operation {
    enum hf_verb verb;
    struct slice id;
    struct json body;  /* An item, a patch's changes, or undefined. */
    struct slice etag; /* Absent for any version. */
};

/* Checks it, and copies it into the arena. */
enum hf_code operation_read(const struct hf_operation *given, struct arena *arena,
                            struct operation *out, struct hf_error *error);

static inline bool verb_takes_item(enum hf_verb verb)
{
    return verb == HF_CREATE || verb == HF_UPSERT || verb == HF_REPLACE;
}

struct transaction {
    struct hf_container *container;
    struct slice key;
    const struct operation *operations;
    size_t count;
    bool needs_relay;
    struct hf_item *results; /* NULL, or room for `count`. The caller frees them. */

    size_t culprit; /* After a failure, the operation that was refused; or `count`. */
};

enum hf_code transaction_run(struct transaction *transaction, struct hf_error *error);
