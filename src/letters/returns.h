/* returns.h: takes a consumer group's resubmitted letters back to its hub, each exactly once.
 * No commit spans the two shards. So resubmitting moves a letter to the group's active subqueue,
 * which nobody can receive from. From there it is appended to its partition, together with a
 * receipt for its number, and then deleted. Any number of threads and nodes may do that at once. */
#pragma once

#include "broker/namespace.h"

/* Blocks until those that were waiting have arrived. */
enum rc returns_deliver(const struct namespace *space, struct entity_name group, struct err *err);

/* Delivers what a crash or a failure has left waiting. It lasts as long as the pool. */
struct returns_watch {
    struct alarm alarm;
    struct pool *pool;
    const struct namespaces *namespaces;
    bool is_failing;
};

/* The pool's threads must be free to wait for shards. */
void returns_watch_start(struct returns_watch *watch, struct pool *pool,
                         const struct namespaces *namespaces);
