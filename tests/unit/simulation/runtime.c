#include "simulation/runtime.h"

#include "base/clock.h"
#include "base/inbox.h"
#include "base/map.h"
#include "base/random.h"
#include "base/report.h"
#include "support/check.h"
#include "support/dice.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* An alarm's key is its time, and below that a draw that settles ties. */
    TIE_BITS = 8,
    MAX_STEPS_IN_AN_INSTANT = 200000,
    MAX_ALARMS_PER_POOL = 16
};

struct pool {
    struct alarm *alarms[MAX_ALARMS_PER_POOL];
    size_t alarm_count;
};

static struct {
    struct dice dice;
    bool traces;
    uint64_t now_ms;
    size_t steps_now;
    struct list tasks;
    struct heap alarms;
} runtime;

/* Maps draw their seed when one is first used. That must not be a draw of the first history. */
static void seed_maps(void)
{
    struct map map = {0};
    struct map_node node;
    map_add(&map, &node, SLICE("any"));
    map_clear(&map);
}

void runtime_begin(uint64_t seed, bool traces)
{
    seed_maps();
    runtime.dice = (struct dice){.seed = seed};
    runtime.traces = traces;
    runtime.now_ms = 1;
    runtime.steps_now = 0;
}

void runtime_end(void)
{
    require(runtime.tasks.count == 0 && runtime.alarms.count == 0, "work is left over");
    heap_free(&runtime.alarms);
}

uint64_t runtime_now_ms(void)
{
    return runtime.now_ms;
}

size_t any_below(size_t bound)
{
    return dice_below(&runtime.dice, bound);
}

bool one_in(size_t chances)
{
    return dice_one_in(&runtime.dice, chances);
}

void random_fill(void *out, size_t len)
{
    for (uint8_t *next = out; len > 0; len--) {
        *next++ = (uint8_t)dice_roll(&runtime.dice);
    }
}

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list arguments)
{
    fprintf(stderr, "%6" PRIu64 " ms: ", runtime.now_ms);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void trace(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (runtime.traces) {
        print_line(format, arguments);
    }
    va_end(arguments);
}

void report(enum severity severity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (runtime.traces && severity != SEVERITY_INFO) {
        print_line(format, arguments);
    }
    va_end(arguments);
}

void violation(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    fail();
    abort();
}

static void post(struct executor *executor UNUSED, struct list *tasks)
{
    list_splice(&runtime.tasks, tasks);
}

struct executor *runtime_executor(void)
{
    static struct executor executor = {post};
    return &executor;
}

static void count_step(void)
{
    require(++runtime.steps_now < MAX_STEPS_IN_AN_INSTANT, "something spins without time passing");
}

static void run_any_task(void)
{
    struct list_node *node = runtime.tasks.first;
    for (size_t skipped = any_below(runtime.tasks.count); skipped > 0; skipped--) {
        node = node->next;
    }
    list_remove(&runtime.tasks, node);
    count_step();
    struct task *task = CONTAINER_OF(node, struct task, node);
    task->run(task);
}

void runtime_set_alarm(struct alarm *alarm, uint64_t delay_ms)
{
    uint64_t due_ms = runtime.now_ms + min_u64(delay_ms, DAY_MS);
    if (alarm->due.place == 0 || due_ms < alarm->due.key >> TIE_BITS) {
        heap_set(&runtime.alarms, &alarm->due, due_ms << TIE_BITS | any_below(1 << TIE_BITS));
    }
}

void runtime_cancel_alarm(struct alarm *alarm)
{
    heap_remove(&runtime.alarms, &alarm->due);
}

static uint64_t next_alarm_ms(void)
{
    const struct heap_node *next = heap_lowest(&runtime.alarms);
    return next ? next->key >> TIE_BITS : NEVER;
}

bool runtime_step(void)
{
    bool has_alarm = next_alarm_ms() <= runtime.now_ms;
    if (runtime.tasks.count > 0 && (!has_alarm || one_in(2))) {
        run_any_task();
        return true;
    }
    if (has_alarm) {
        struct alarm *alarm = CONTAINER_OF(heap_lowest(&runtime.alarms), struct alarm, due);
        runtime_cancel_alarm(alarm);
        count_step();
        alarm->ring(alarm);
    }
    return has_alarm;
}

void runtime_run_for(uint64_t ms)
{
    uint64_t until_ms = runtime.now_ms + ms;
    while (runtime.now_ms < until_ms) {
        if (!runtime_step()) {
            runtime.now_ms = min_u64(next_alarm_ms(), until_ms);
            runtime.steps_now = 0;
        }
    }
}

struct pool *pool_new(const char *name UNUSED, size_t max_threads UNUSED)
{
    return NEW(struct pool);
}

struct executor *pool_executor(struct pool *pool UNUSED)
{
    return runtime_executor();
}

void pool_set_alarm(struct pool *pool, struct alarm *alarm, uint64_t delay_ms)
{
    size_t place = 0;
    while (place < pool->alarm_count && pool->alarms[place] != alarm) {
        place++;
    }
    require(place < MAX_ALARMS_PER_POOL, "a pool has too many alarms");
    pool->alarms[place] = alarm;
    pool->alarm_count = max_u64(pool->alarm_count, place + 1);
    runtime_set_alarm(alarm, delay_ms);
}

void pool_free(struct pool *pool)
{
    while (runtime.tasks.count > 0) {
        run_any_task();
    }
    for (size_t i = 0; i < pool->alarm_count; i++) {
        runtime_cancel_alarm(pool->alarms[i]);
    }
    free(pool);
}

static void post_to_inbox(struct executor *executor, struct list *tasks)
{
    list_splice(&CONTAINER_OF(executor, struct inbox, executor)->tasks, tasks);
}

void inbox_init(struct inbox *inbox)
{
    *inbox = (struct inbox){.executor.post = post_to_inbox};
}

void inbox_run(struct inbox *inbox)
{
    while (inbox->tasks.count == 0) {
        require(runtime.tasks.count > 0, "a call waits for an answer that nothing will give");
        run_any_task();
    }
    tasks_run(&inbox->tasks);
}

void inbox_destroy(struct inbox *inbox)
{
    require(inbox->tasks.count == 0, "an inbox is destroyed with tasks in it");
}
