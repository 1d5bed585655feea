#include "base/pool.h"

#include "base/clock.h"
#include "base/thread.h"

#include <pthread.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* On a busy core such a thread gets about a quarter of what another does. */
enum {
    BACKGROUND_NICENESS = 6
};

struct pool {
    struct executor executor;
    const char *name;
    size_t max_threads;
    bool unhurried;
    bool yields;

    pthread_mutex_t mutex; /* Guards everything below. */
    pthread_cond_t wake;
    struct list tasks;
    struct heap alarms; /* Keyed by steady milliseconds. */
    bool stopping;
    bool waking; /* A thread has been called, and will call the next if there is more to do. */
    size_t idle_threads;
    size_t thread_count;
    pthread_t threads[];
};

static void wait_for_work(struct pool *pool)
{
    const struct heap_node *next = heap_lowest(&pool->alarms);
    pool->idle_threads++;
    if (next) {
        condition_wait(&pool->wake, &pool->mutex, next->key);
    } else {
        pthread_cond_wait(&pool->wake, &pool->mutex);
    }
    pool->idle_threads--;
    pool->waking = false;
}

static struct alarm *take_due_alarm(struct pool *pool)
{
    struct heap_node *next = heap_lowest(&pool->alarms);
    if (!next || pool->stopping || next->key > clock_steady_ms()) {
        return NULL;
    }
    heap_remove(&pool->alarms, next);
    return CONTAINER_OF(next, struct alarm, due);
}

static void ensure_idle_threads(struct pool *pool);

/* Threads wake one after another, so that one which can do all the tasks alone is left to. */
static void unlock_and_wake(struct pool *pool)
{
    bool wakes = pool->tasks.count > 0 && pool->idle_threads > 0 && !pool->waking;
    pool->waking |= wakes;
    pthread_mutex_unlock(&pool->mutex);
    if (wakes) {
        pthread_cond_signal(&pool->wake);
    }
}

static void *work(void *argument)
{
    struct pool *pool = argument;
    pthread_setname_np(pthread_self(), pool->name);
    if (pool->unhurried) {
        thread_become_unhurried();
    }
    if (pool->yields) {
        setpriority(PRIO_PROCESS, (id_t)gettid(),
                    getpriority(PRIO_PROCESS, 0) + BACKGROUND_NICENESS);
    }
    pthread_mutex_lock(&pool->mutex);
    while (!pool->stopping || pool->tasks.count > 0) {
        struct alarm *alarm = take_due_alarm(pool);
        struct list_node *node = alarm ? NULL : list_shift(&pool->tasks);
        if (!alarm && !node) {
            wait_for_work(pool);
            continue;
        }
        if (alarm) {
            ensure_idle_threads(pool); /* This one was watching the other alarms too. */
        }
        unlock_and_wake(pool);
        if (alarm) {
            alarm->ring(alarm);
        } else {
            struct task *task = CONTAINER_OF(node, struct task, node);
            task->run(task);
        }
        pthread_mutex_lock(&pool->mutex);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

/* One for each waiting task, and one to watch the alarms. Call with the mutex held. If the system
 * refuses a thread, those that exist do the work. */
static void ensure_idle_threads(struct pool *pool)
{
    size_t wanted = pool->tasks.count + (pool->alarms.count > 0);
    for (size_t coming = pool->idle_threads; coming < wanted; coming++) {
        if (pool->stopping || pool->thread_count == pool->max_threads ||
            thread_try_start(&pool->threads[pool->thread_count], work, pool) != 0) {
            break;
        }
        pool->thread_count++;
    }
    if (pool->thread_count == 0) {
        abort();
    }
}

static void post(struct executor *executor, struct list *tasks)
{
    struct pool *pool = CONTAINER_OF(executor, struct pool, executor);
    pthread_mutex_lock(&pool->mutex);
    list_splice(&pool->tasks, tasks);
    ensure_idle_threads(pool);
    unlock_and_wake(pool);
}

struct pool *pool_new(const char *name, size_t max_threads)
{
    struct pool *pool = mem_zeroed(1, sizeof *pool + max_threads * sizeof(pthread_t));
    pool->executor.post = post;
    pool->name = name;
    pool->max_threads = max_threads;
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);
    return pool;
}

struct pool *pool_new_unhurried(const char *name, size_t max_threads)
{
    struct pool *pool = pool_new(name, max_threads);
    pool->unhurried = true;
    return pool;
}

struct pool *pool_new_background(const char *name, size_t max_threads)
{
    struct pool *pool = pool_new_unhurried(name, max_threads);
    pool->yields = true;
    return pool;
}

struct executor *pool_executor(struct pool *pool)
{
    return &pool->executor;
}

void pool_set_alarm(struct pool *pool, struct alarm *alarm, uint64_t delay_ms)
{
    uint64_t now_ms = clock_steady_ms();
    uint64_t due_ms = now_ms + min_u64(delay_ms, NEVER - now_ms);
    pthread_mutex_lock(&pool->mutex);
    if (alarm->due.place == 0 || due_ms < alarm->due.key) {
        heap_set(&pool->alarms, &alarm->due, due_ms);
        ensure_idle_threads(pool);
        /* Every idle thread learns the time, since any of them may be given a long task. */
        pthread_cond_broadcast(&pool->wake);
    }
    pthread_mutex_unlock(&pool->mutex);
}

void pool_free(struct pool *pool)
{
    if (!pool) {
        return;
    }
    pthread_mutex_lock(&pool->mutex);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->mutex);
    for (size_t i = 0; i < pool->thread_count; i++) {
        pthread_join(pool->threads[i], NULL);
    }
    heap_free(&pool->alarms);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}
