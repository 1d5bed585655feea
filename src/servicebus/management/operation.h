/* operation.h: what an entity's $management node can be asked. Private to this folder. */
#pragma once

#include "servicebus/call.h"
#include "servicebus/node.h"

/* What becomes of a request that comes with a transaction. .NET sends every request with the one
 * that is in scope. */
enum participation {
    JOINS_TRANSACTION,
    IGNORES_TRANSACTION, /* Like receiving, it takes effect at once. */
    REFUSES_TRANSACTION, /* A rollback could not undo it. */
};

struct operation {
    const char *name;
    unsigned rights; /* It needs one of these. */
    enum participation participation;

    /* Fills in the call's op from the request's body, and starts it unless it fails. The body lasts
     * only for this. `source` is the link's, or the session's that the request names. */
    enum rc (*start)(struct call *call, const struct amqp_value *body, struct source source);

    /* Puts the keys and values of a successful answer. May be NULL. */
    void (*write)(struct call *call, struct buffer *out);

    void (*free)(struct call *call); /* Frees the op's results, if it has any. */
};

/* Each list ends with an operation without a name. */
extern const struct operation message_operations[];
extern const struct operation session_operations[];
extern const struct operation rule_operations[];

/* Fails unless the body has a whole number of at least `min` under the key. */
enum rc operation_number(struct call *call, const struct amqp_value *body, const char *key,
                         int64_t min, uint64_t *out);
