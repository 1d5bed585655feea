/* prober.h: finds out whether this node can do its work, by doing some.
 * A probe commits on every shard, writes and reads an item, and sends and receives a message in
 * every namespace. It runs only when someone asks, and its diagnosis is reused for a moment. */
#pragma once

#include "broker/namespace.h"
#include "documents/documents.h"

struct diagnosis {
    const char *failing; /* The part that does not work, such as "messages"; NULL if all do. */
    struct err cause;
};

struct diagnosis_request {
    /* The asker sets `done`, which is then run on `reply_to`, by the probe's deadline. */
    struct task task;
    struct executor *reply_to;
    void (*done)(struct task *task);

    struct diagnosis diagnosis;
};

struct prober;

/* Borrows all that it is given. The pool needs a thread for a probe and one for its deadline. */
struct prober *prober_new(struct documents *documents, const struct namespaces *namespaces,
                          struct pool *pool);

/* Any thread may call. It never blocks. */
void prober_ask(struct prober *prober, struct diagnosis_request *request);

/* Call the first before the pool is freed, and the second after. */
void prober_stop(struct prober *prober);
void prober_free(struct prober *prober);
