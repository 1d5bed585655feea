#include "base/inbox.h"

#include "base/thread.h"

static void post(struct executor *executor, struct list *tasks)
{
    struct inbox *inbox = CONTAINER_OF(executor, struct inbox, executor);
    pthread_mutex_lock(&inbox->mutex);
    list_splice(&inbox->tasks, tasks);
    /* Signalled under the lock: the waiter may destroy the inbox as soon as it has the tasks. */
    pthread_cond_signal(&inbox->filled);
    pthread_mutex_unlock(&inbox->mutex);
}

void inbox_init(struct inbox *inbox)
{
    *inbox = (struct inbox){.executor.post = post};
    pthread_mutex_init(&inbox->mutex, NULL);
    pthread_cond_init(&inbox->filled, NULL);
}

void inbox_run(struct inbox *inbox)
{
    struct list tasks = {0};
    pthread_mutex_lock(&inbox->mutex);
    while (inbox->tasks.count == 0) {
        pthread_cond_wait(&inbox->filled, &inbox->mutex);
    }
    list_splice(&tasks, &inbox->tasks);
    pthread_mutex_unlock(&inbox->mutex);
    tasks_run(&tasks);
}

void inbox_run_until(struct inbox *inbox, uint64_t until_ms)
{
    struct list tasks = {0};
    pthread_mutex_lock(&inbox->mutex);
    if (inbox->tasks.count == 0) {
        condition_wait(&inbox->filled, &inbox->mutex, until_ms);
    }
    list_splice(&tasks, &inbox->tasks);
    pthread_mutex_unlock(&inbox->mutex);
    tasks_run(&tasks);
}

void inbox_destroy(struct inbox *inbox)
{
    pthread_cond_destroy(&inbox->filled);
    pthread_mutex_destroy(&inbox->mutex);
}
