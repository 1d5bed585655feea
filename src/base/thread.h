/* thread.h: what pthreads leave to each caller. */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* Like running out of memory, a failure ends the process. */
void thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* The calling thread keeps its share of a core, but does not take it from another when it wakes. */
void thread_become_unhurried(void);

/* Waits until it is signalled, or until that steady time. */
void condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t until_ms);
