/* postgres_pool.h: idle links to a store's primary. It grows to the number of threads that use the
 * store at once. Any thread may call. */
#pragma once

#include "store/postgres_primary.h"

#include <pthread.h>

struct pg_pool {
    struct pg_primary *primary; /* NULL if the URL is refused. */
    struct err refusal;
    pthread_mutex_t mutex;
    struct list idle;
};

/* What is wrong with the URL shows when a link is first taken. */
void pg_pool_init(struct pg_pool *pool, const char *url);

/* The caller gives the link back or closes it, before the pool is destroyed. */
enum rc pg_pool_take(struct pg_pool *pool, struct pg_link **out, struct err *err);
void pg_pool_give_back(struct pg_pool *pool, struct pg_link *link);

/* pg_run on any of its links. It never tries twice, since the first try may have committed. */
enum rc pg_pool_run(struct pg_pool *pool, const char *sql, const struct slice *parameters,
                    size_t count, PGresult **result, struct err *err);

void pg_pool_destroy(struct pg_pool *pool);
