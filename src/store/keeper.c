#include "store/keeper.h"

#include "base/clock.h"
#include "base/pool.h"
#include "base/report.h"
#include "store/mover.h"
#include "store/postgres.h"
#include "store/postgres_text.h"

static const uint64_t ROUND_MS = 500;

/* Each has a thread, so that a long one holds up no other. */
struct job {
    struct keeper *keeper;
    struct pool *pool;
    struct alarm alarm;
    /* Sets *has_more if it should be called again at once. */
    enum rc (*step)(struct job *job, bool *has_more, struct err *err);
    struct pg_store *store; /* For a job that keeps to one. */
    bool is_failing;
};

struct keeper {
    struct pg_stores *stores;
    atomic_bool must_stop;
    size_t job_count;
    struct job jobs[]; /* The first is for moves. */
};

static enum rc move_shards(struct job *job, bool *has_more, struct err *err)
{
    struct keeper *keeper = job->keeper;
    if (keeper->stores->count == 1) {
        return RC_OK;
    }
    return mover_work(keeper->stores, &keeper->must_stop, has_more, err);
}

static enum rc sweep(struct job *job, bool *has_more, struct err *err)
{
    struct pg_link *link = NULL;
    TRY(pg_store_take(job->store, &link, err));
    uint64_t has_swept = 0;
    enum rc rc = pg_ask_number(link, &has_swept, err, "SELECT holdfast.sweep()::int");
    pg_pool_give_back(&job->store->pool, link);
    *has_more = has_swept != 0;
    return rc;
}

static void run_job(struct alarm *alarm)
{
    struct job *job = CONTAINER_OF(alarm, struct job, alarm);
    bool has_more = false;
    struct err err;
    bool has_failed = job->step(job, &has_more, &err) != RC_OK;
    if (has_failed && !job->is_failing && !atomic_load(&job->keeper->must_stop)) {
        report(SEVERITY_WARNING, "upkeep of the stores is held up: %s", err.text);
    }
    job->is_failing = has_failed;
    pool_set_alarm(job->pool, alarm, has_more ? 0 : ROUND_MS);
}

static void start_job(struct keeper *keeper, const char *name, struct job what)
{
    struct job *job = &keeper->jobs[keeper->job_count++];
    *job = what;
    job->keeper = keeper;
    job->pool = pool_new(name, 1);
    job->alarm.ring = run_job;
    pool_set_alarm(job->pool, &job->alarm, 0);
}

struct keeper *keeper_start(struct store *store)
{
    struct pg_stores *stores = postgres_stores(store);
    size_t jobs = 1 + stores->count;
    struct keeper *keeper = mem_zeroed(1, sizeof *keeper + jobs * sizeof *keeper->jobs);
    keeper->stores = stores;
    start_job(keeper, "mover", (struct job){.step = move_shards});
    for (size_t i = 0; i < stores->count; i++) {
        start_job(keeper, "sweeper", (struct job){.step = sweep, .store = &stores->items[i]});
    }
    return keeper;
}

void keeper_wake(struct keeper *keeper)
{
    pool_set_alarm(keeper->jobs->pool, &keeper->jobs->alarm, 0);
}

void keeper_stop(struct keeper *keeper)
{
    if (!keeper) {
        return;
    }
    atomic_store(&keeper->must_stop, true);
    for (size_t i = 0; i < keeper->job_count; i++) {
        pool_free(keeper->jobs[i].pool);
    }
    free(keeper);
}
