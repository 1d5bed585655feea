/* thread.h: what pthreads leave to each caller. */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* The new thread reports for the same region as its starter. Returns 0, or else an errno. */
int thread_try_start(pthread_t *thread, void *(*run)(void *), void *context);

/* The same, but a failure ends the process, as running out of memory does. */
void thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* The calling thread keeps its share of a core, but does not take it from another when it wakes. */
void thread_become_unhurried(void);

/* For a command that may share its cores with a server. The calling thread, and those that it then
 * starts, become unhurried and get a tenth of a busy core. They still have all of an idle one. */
void thread_give_way(void);

/* Waits until it is signalled, or until that steady time. */
void condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t until_ms);
