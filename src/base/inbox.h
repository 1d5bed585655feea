/* inbox.h: an executor for a thread that has no event loop and may simply wait. */
#pragma once

#include "base/executor.h"

#include <pthread.h>

struct inbox {
    struct executor executor;
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    struct list tasks;
};

void inbox_init(struct inbox *inbox);

/* Waits until there are tasks, and runs them on the calling thread. */
void inbox_run(struct inbox *inbox);

/* The same, but it waits no longer than until that steady time. */
void inbox_run_until(struct inbox *inbox, uint64_t until_ms);

void inbox_destroy(struct inbox *inbox);
