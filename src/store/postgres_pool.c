#include "store/postgres_pool.h"

void pg_pool_init(struct pg_pool *pool, const char *url)
{
    *pool = (struct pg_pool){0};
    pthread_mutex_init(&pool->mutex, NULL);
    pg_primary_new(url, &pool->primary, &pool->refusal);
}

/* The most recently used, whose server process is the likeliest to be in the CPU's caches. */
static struct pg_link *take_idle(struct pg_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    struct list_node *node = pool->idle.last;
    if (node) {
        list_remove(&pool->idle, node);
    }
    pthread_mutex_unlock(&pool->mutex);
    return node ? CONTAINER_OF(node, struct pg_link, node) : NULL;
}

enum rc pg_pool_take(struct pg_pool *pool, struct pg_link **out, struct err *err)
{
    if (!pool->primary) {
        return err_set(err, RC_INVALID, "%s", pool->refusal.text);
    }
    for (struct pg_link *link; (link = take_idle(pool));) {
        if (pg_primary_is_reached_by(pool->primary, link) && pg_link_is_ready(link)) {
            *out = link;
            return RC_OK;
        }
        pg_link_close(link);
    }
    return pg_primary_connect(pool->primary, out, err);
}

void pg_pool_give_back(struct pg_pool *pool, struct pg_link *link)
{
    pthread_mutex_lock(&pool->mutex);
    list_append(&pool->idle, &link->node);
    pthread_mutex_unlock(&pool->mutex);
}

enum rc pg_pool_run(struct pg_pool *pool, const char *sql, const struct slice *parameters,
                    size_t count, PGresult **result, struct err *err)
{
    struct pg_link *link = NULL;
    TRY(pg_pool_take(pool, &link, err));
    enum rc rc = pg_run(link, sql, parameters, count, result, err);
    pg_pool_give_back(pool, link);
    return rc;
}

void pg_pool_destroy(struct pg_pool *pool)
{
    for (struct pg_link *link; (link = take_idle(pool));) {
        pg_link_close(link);
    }
    pg_primary_free(pool->primary);
    pthread_mutex_destroy(&pool->mutex);
}
