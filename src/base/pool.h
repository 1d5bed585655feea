/* pool.h: worker threads for tasks that may block. Any thread may call. */
#pragma once

#include "base/executor.h"
#include "base/heap.h"

struct pool;

/* A call at a later time, on one of the pool's threads. Zero it and set `ring`. */
struct alarm {
    struct heap_node due;
    void (*ring)(struct alarm *alarm);
};

/* The name shows in `top -H` and must outlive the pool. Threads start as they are needed. */
struct pool *pool_new(const char *name, size_t max_threads);

/* Its threads get their share of a core, but do not take it from another thread when they wake. */
struct pool *pool_new_unhurried(const char *name, size_t max_threads);

/* Its threads get a small share of a busy core, and all of an idle one. */
struct pool *pool_new_background(const char *name, size_t max_threads);

struct executor *pool_executor(struct pool *pool);

/* Makes the alarm ring after at most delay_ms. One that is set to ring sooner stays as it is. */
void pool_set_alarm(struct pool *pool, struct alarm *alarm, uint64_t delay_ms);

/* Runs what is queued and whatever that queues, drops the alarms and joins the threads.
 * Accepts NULL. */
void pool_free(struct pool *pool);
