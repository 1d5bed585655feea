/* A fault here shows as a wait that never ends, which ctest cuts short. */
#include "base/clock.h"
#include "base/pool.h"
#include "support/check.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

static struct pool *pool;
static atomic_int runs;
static sem_t rung;
static sem_t finished;

static int start(void **state UNUSED)
{
    pool = pool_new("test", 4);
    runs = 0;
    return sem_init(&rung, 0, 0) || sem_init(&finished, 0, 0);
}

struct chain {
    struct task task;
    int links_left;
};

static void run_link(struct task *task)
{
    runs++;
    if (--CONTAINER_OF(task, struct chain, task)->links_left > 0) {
        executor_post(pool_executor(pool), task, run_link);
    }
}

static void freeing_runs_what_is_queued_and_what_that_queues(void **state UNUSED)
{
    struct chain chains[50];
    for (size_t i = 0; i < COUNT_OF(chains); i++) {
        chains[i].links_left = 20;
        executor_post(pool_executor(pool), &chains[i].task, run_link);
    }
    pool_free(pool);
    assert_int_equal(runs, 1000);
}

static pthread_barrier_t meeting;

static void meet(struct task *task UNUSED)
{
    pthread_barrier_wait(&meeting);
    runs++;
}

static void tasks_that_block_get_a_thread_each(void **state UNUSED)
{
    struct task tasks[4];
    pthread_barrier_init(&meeting, NULL, COUNT_OF(tasks));
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        executor_post(pool_executor(pool), &tasks[i], meet);
    }
    pool_free(pool);
    pthread_barrier_destroy(&meeting);
    assert_int_equal(runs, COUNT_OF(tasks));
}

static struct alarm *last_rung;

static void ring(struct alarm *alarm)
{
    runs++;
    last_rung = alarm;
    sem_post(&rung);
}

static void an_alarm_rings_once_at_the_soonest_of_its_times(void **state UNUSED)
{
    struct alarm soon = {.ring = ring};
    struct alarm distant = {.ring = ring};
    pool_set_alarm(pool, &distant, NEVER - 1);
    pool_set_alarm(pool, &soon, DAY_MS);
    pool_set_alarm(pool, &soon, 5);
    pool_set_alarm(pool, &soon, DAY_MS);
    sem_wait(&rung);
    pool_free(pool);
    assert_int_equal(runs, 1);
    assert_ptr_equal(last_rung, &soon);
}

static void wait_for_the_ring(struct task *task UNUSED)
{
    sem_wait(&rung);
    sem_post(&finished);
}

static void a_task_that_blocks_does_not_hold_up_an_alarm(void **state UNUSED)
{
    struct alarm alarm = {.ring = ring};
    struct task task;
    pool_set_alarm(pool, &alarm, 50);
    /* Gives the only thread time to go idle, the hard case. The test passes either way. */
    usleep(10000);
    executor_post(pool_executor(pool), &task, wait_for_the_ring);
    sem_wait(&finished);
    pool_free(pool);
    assert_int_equal(runs, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(freeing_runs_what_is_queued_and_what_that_queues, start),
        cmocka_unit_test_setup(tasks_that_block_get_a_thread_each, start),
        cmocka_unit_test_setup(an_alarm_rings_once_at_the_soonest_of_its_times, start),
        cmocka_unit_test_setup(a_task_that_blocks_does_not_hold_up_an_alarm, start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
