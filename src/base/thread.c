#include "base/thread.h"

#include "base/clock.h"
#include "base/report.h"

void thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    if (pthread_create(thread, NULL, run, context) != 0) {
        report(SEVERITY_ERROR, "cannot start a thread");
        abort();
    }
}

void condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t until_ms)
{
    struct timespec until = {
        .tv_sec = (time_t)(until_ms / SECOND_MS),
        .tv_nsec = (long)(until_ms % SECOND_MS * MILLISECOND_NS),
    };
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}

void thread_become_unhurried(void)
{
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
}
