#include "base/thread.h"

#include "base/clock.h"
#include "base/report.h"

#include <sys/resource.h>

enum {
    COMMAND_NICENESS = 10
};

struct launch {
    void *(*run)(void *context);
    void *context;
    struct report_source *source;
};

static void *begin(void *argument)
{
    struct launch launch = *(struct launch *)argument;
    free(argument);
    report_set_source(launch.source);
    return launch.run(launch.context);
}

int thread_try_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    struct launch *launch = NEW(struct launch);
    *launch = (struct launch){run, context, report_source()};
    int failure = pthread_create(thread, NULL, begin, launch);
    if (failure != 0) {
        free(launch);
    }
    return failure;
}

void thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    if (thread_try_start(thread, run, context) != 0) {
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

void thread_give_way(void)
{
    thread_become_unhurried();
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + COMMAND_NICENESS);
}
