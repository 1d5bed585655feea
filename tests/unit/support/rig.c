#include "support/rig.h"

uint64_t rig_now_ms = 20000 * DAY_MS;

static uint64_t tell_time(void)
{
    return rig_now_ms;
}

static void post(struct executor *executor, struct list *tasks)
{
    list_splice(&CONTAINER_OF(executor, struct rig, executor)->posted, tasks);
}

static void wait_for_release(struct task *task)
{
    struct rig *rig = CONTAINER_OF(task, struct rig, hold);
    sem_post(&rig->held);
    sem_wait(&rig->released);
}

static void queue_hold(struct rig *rig)
{
    executor_post(pool_executor(rig->host.writers), &rig->hold, wait_for_release);
}

struct rig *rig_new(const struct site *site)
{
    struct rig *rig = NEW(struct rig);
    rig->site = site;
    faulty_store_init(&rig->faults, site->store);
    struct pool *pool = pool_new("rig", 1);
    rig->host = (struct shard_host){.store = &rig->faults.store,
                                    .writers = pool,
                                    .readers = pool,
                                    .searchers = pool,
                                    .stragglers = pool,
                                    .wall_ms = tell_time,
                                    .spread = DEFAULT_SPREAD};
    rig->executor.post = post;
    sem_init(&rig->held, 0, 0);
    sem_init(&rig->released, 0, 0);
    queue_hold(rig);
    sem_wait(&rig->held);
    return rig;
}

void rig_free(struct rig *rig)
{
    sem_post(&rig->released);
    pool_free(rig->host.writers);
    sem_destroy(&rig->held);
    sem_destroy(&rig->released);
    free(rig);
}

void rig_step(struct rig *rig)
{
    tasks_run(&rig->posted);
    queue_hold(rig);
    sem_post(&rig->released);
    sem_wait(&rig->held);
}

void rig_run(struct rig *rig)
{
    do {
        rig_step(rig);
    } while (rig->posted.count > 0);
}

static void note_answer(struct shard_op *op)
{
    assert_non_null(op->reply_to);
    op->reply_to = NULL;
}

void rig_prepare(struct rig *rig, struct shard_op *op)
{
    op->reply_to = &rig->executor;
    op->done = note_answer;
}

bool rig_is_answered(const struct shard_op *op)
{
    return op->reply_to == NULL;
}

enum rc rig_outcome(struct rig *rig, const struct shard_op *op)
{
    if (!rig_is_answered(op)) {
        rig_run(rig);
    }
    assert_true(rig_is_answered(op));
    test_err = op->err;
    return op->err.code;
}

static bool count_key(void *context, struct slice key UNUSED, struct slice value UNUSED)
{
    ++*(size_t *)context;
    return true;
}

size_t rig_count_keys(const struct rig *rig, enum family family)
{
    site_sweep(rig->site);
    size_t count = 0;
    struct store_scan scan = {.family = family,
                              .span = {SLICE(""), SLICE("\xff")},
                              .visit = count_key,
                              .context = &count};
    assert_ok(store_scan(rig->faults.real, &scan, &test_err));
    return count;
}
