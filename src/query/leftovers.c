#include "query/leftovers.h"

#include "base/clock.h"
#include "base/random.h"

#include <pthread.h>

enum {
    /* A buffer may take twice what it holds, so at least half this many fit. */
    SHARES = 8
};

static const uint64_t MAX_AGE_MS = MINUTE_MS;

struct leftovers {
    size_t max_bytes;
    pthread_mutex_t mutex; /* Guards the rest. */
    struct map all;
    size_t bytes;
};

struct leftover *leftover_new(uint64_t question, uint64_t passed, uint64_t now_ms)
{
    struct leftover *leftover = NEW(struct leftover);
    uint64_t name = 0;
    random_fill(&name, sizeof name);
    leftover->key = (struct leftover_key){name | 1, question, passed};
    leftover->gathered_ms = now_ms;
    return leftover;
}

void leftover_free(struct leftover *leftover)
{
    if (leftover) {
        buffer_free(&leftover->rows);
        free(leftover);
    }
}

static size_t size_of(const struct leftover *leftover)
{
    return sizeof *leftover + leftover->rows.capacity;
}

static struct leftover *take_out(struct leftovers *leftovers, struct map_node *node)
{
    struct leftover *leftover = CONTAINER_OF(node, struct leftover, node);
    map_remove(&leftovers->all, node);
    leftovers->bytes -= size_of(leftover);
    return leftover;
}

static void shrink(struct leftovers *leftovers, size_t max_bytes)
{
    while (leftovers->bytes > max_bytes) {
        leftover_free(take_out(leftovers, map_first(&leftovers->all)));
    }
}

struct leftovers *leftovers_new(size_t max_bytes)
{
    struct leftovers *leftovers = NEW(struct leftovers);
    leftovers->max_bytes = max_bytes;
    pthread_mutex_init(&leftovers->mutex, NULL);
    return leftovers;
}

void leftovers_free(struct leftovers *leftovers)
{
    if (!leftovers) {
        return;
    }
    shrink(leftovers, 0);
    pthread_mutex_destroy(&leftovers->mutex);
    free(leftovers);
}

bool leftovers_is_full(const struct leftovers *leftovers, const struct leftover *leftover)
{
    return leftover->rows.len > leftovers->max_bytes / SHARES;
}

void leftovers_put(struct leftovers *leftovers, struct leftover *leftover)
{
    pthread_mutex_lock(&leftovers->mutex);
    map_add(&leftovers->all, &leftover->node, KEY_OF(leftover->key));
    leftovers->bytes += size_of(leftover);
    shrink(leftovers, leftovers->max_bytes);
    pthread_mutex_unlock(&leftovers->mutex);
}

struct leftover *leftovers_take(struct leftovers *leftovers, struct leftover_key key,
                                uint64_t now_ms)
{
    pthread_mutex_lock(&leftovers->mutex);
    struct map_node *node = map_find(&leftovers->all, KEY_OF(key));
    struct leftover *leftover = node ? take_out(leftovers, node) : NULL;
    pthread_mutex_unlock(&leftovers->mutex);
    if (leftover && now_ms > leftover->gathered_ms + MAX_AGE_MS) {
        leftover_free(leftover);
        return NULL;
    }
    return leftover;
}
