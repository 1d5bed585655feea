#include "store/keeper.h"

#include "base/clock.h"
#include "base/pool.h"
#include "base/report.h"
#include "store/move_strays.h"
#include "store/mover.h"
#include "store/postgres.h"
#include "store/postgres_text.h"

/* One works at a time. The other takes over if a store leaves that one waiting during a switch. */
static const size_t MOVERS = 2;

static const uint64_t ROUND_MS = 500;
static const uint64_t PATROL_REST_MS = 5 * SECOND_MS;

/* After a vacuum it rests this many times as long as that took. */
static const uint64_t VACUUM_REST = 5;
static const uint64_t MIN_VACUUM_REST_MS = 2 * SECOND_MS;

/* Autovacuum comes by once a minute, in which a busy queue leaves gigabytes of dead rows. It is
 * left with the large tables, whose vacuum would hold up a node that is stopping. */
static const char FIND_CHURNED_TABLES[] =
    "SELECT string_agg(oid::regclass::text, ', ') FROM pg_class AS t"
    "  WHERE oid = ANY ('{holdfast.data,holdfast.log,holdfast.bodies}'::regclass[])"
    "  AND EXISTS (SELECT FROM unnest(ARRAY[oid, reltoastrelid]) AS part WHERE"
    "    pg_stat_get_dead_tuples(part) > 20000 + pg_stat_get_live_tuples(part) / 5"
    "    AND pg_relation_size(part) < pg_size_bytes('4GB'))"
    "  AND NOT EXISTS (SELECT FROM pg_stat_progress_vacuum"
    "    WHERE datname = current_database() AND relid IN (t.oid, reltoastrelid))";

/* Each has a thread, so that a long one holds up no other. */
struct job {
    struct keeper *keeper;
    struct pool *pool;
    struct alarm alarm;
    enum rc (*step)(struct job *job, struct err *err);
    uint64_t pause_ms; /* Before the next step. A step may change it. */
    bool is_failing;

    /* For a job that tidies one store. */
    struct pg_store *store;
    uint64_t vacuum_due_ms;
};

struct keeper {
    struct pg_stores *stores;
    atomic_bool must_stop;
    size_t job_count;
    struct job jobs[]; /* The movers come first. */
};

static enum rc move_shards(struct job *job, struct err *err)
{
    struct keeper *keeper = job->keeper;
    bool has_ended = false;
    TRY(mover_work(keeper->stores, &keeper->must_stop, &has_ended, err));
    job->pause_ms = has_ended ? 0 : ROUND_MS;
    return RC_OK;
}

static enum rc patrol_standbys(struct job *job, struct err *err)
{
    (void)err;
    const struct pg_stores *stores = job->keeper->stores;
    for (size_t i = 0; i < stores->count; i++) {
        strays_drop(&stores->items[i]);
    }
    job->pause_ms = PATROL_REST_MS;
    return RC_OK;
}

static enum rc vacuum(struct job *job, struct pg_link *link, struct err *err)
{
    PGresult *tables = NULL;
    TRY(pg_run(link, FIND_CHURNED_TABLES, NULL, 0, &tables, err));
    uint64_t started_ms = clock_steady_ms();
    enum rc rc = RC_OK;
    if (pg_field(tables, 0, 0).ptr) {
        /* Truncating would lock the writers out, to free pages that they are about to need. */
        rc = pg_tell(link, err, "VACUUM (TRUNCATE false, PARALLEL 0) %s", PQgetvalue(tables, 0, 0));
    }
    PQclear(tables);
    uint64_t spent_ms = clock_steady_ms() - started_ms;
    job->vacuum_due_ms = clock_steady_ms() + max_u64(MIN_VACUUM_REST_MS, VACUUM_REST * spent_ms);
    return rc;
}

static enum rc tidy_store(struct job *job, struct err *err)
{
    struct pg_link *link = NULL;
    TRY(pg_pool_take(&job->store->pool, &link, err));
    uint64_t has_swept = 0;
    enum rc rc = pg_ask_number(link, &has_swept, err, "SELECT holdfast.sweep()::int");
    if (rc == RC_OK && clock_steady_ms() >= job->vacuum_due_ms) {
        rc = vacuum(job, link, err);
    }
    pg_pool_give_back(&job->store->pool, link);
    job->pause_ms = has_swept ? 0 : ROUND_MS;
    return rc;
}

static void run_job(struct alarm *alarm)
{
    struct job *job = CONTAINER_OF(alarm, struct job, alarm);
    job->pause_ms = ROUND_MS;
    struct err err;
    bool has_failed = job->step(job, &err) != RC_OK;
    if (has_failed && !job->is_failing && !atomic_load(&job->keeper->must_stop)) {
        report(SEVERITY_WARNING, "upkeep of the stores is held up: %s", err.text);
    }
    job->is_failing = has_failed;
    pool_set_alarm(job->pool, alarm, job->pause_ms);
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
    size_t jobs = MOVERS + 1 + stores->count;
    struct keeper *keeper = mem_zeroed(1, sizeof *keeper + jobs * sizeof *keeper->jobs);
    keeper->stores = stores;
    if (stores->count > 1) {
        for (size_t i = 0; i < MOVERS; i++) {
            start_job(keeper, "mover", (struct job){.step = move_shards});
        }
        start_job(keeper, "patrol", (struct job){.step = patrol_standbys});
    }
    for (size_t i = 0; i < stores->count; i++) {
        start_job(keeper, "tidier", (struct job){.step = tidy_store, .store = &stores->items[i]});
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
