#include "backup/filler.h"

#include "base/inbox.h"
#include "base/pool.h"

/* A shorter run is not worth a file of its own. */
static const size_t MIN_RUN_BYTES = MIB;
static const size_t MAX_BATCHED_BYTES = 16 * MIB;

enum {
    RUNS = 3 /* One is being filled while the others are stored. */
};

/* Its thread has the lease while it stores a run. */
struct shard_load {
    struct map_node node;
    struct store_lease lease;
    bool is_busy;
    struct batch batch;
};

struct run {
    struct task task;
    struct filler *filler;
    bool is_out;
    struct shard_load *shard;
    enum family family;
    struct buffer rows; /* Keys and values, each with its length. */
    struct reader unread;
    struct err outcome;
};

struct filler {
    struct store *store;
    size_t run_bytes;
    struct map shards;
    struct shard_load *shard; /* Of the present part. */
    size_t batched_bytes;

    struct run runs[RUNS];
    struct run *filling;
    struct pool *threads;
    struct inbox inbox;
    struct err failure; /* Of a run that has come back. */
};

struct filler *filler_new(struct store *store, size_t run_bytes)
{
    struct filler *filler = NEW(struct filler);
    filler->store = store;
    filler->run_bytes = run_bytes;
    filler->filling = filler->runs;
    filler->threads = pool_new("filler", RUNS);
    inbox_init(&filler->inbox);
    for (size_t i = 0; i < RUNS; i++) {
        filler->runs[i].filler = filler;
    }
    return filler;
}

static struct shard_load *shard_at(struct map_node *node)
{
    return node ? CONTAINER_OF(node, struct shard_load, node) : NULL;
}

static bool next_row(void *context, struct slice *key, struct slice *value)
{
    struct reader *unread = context;
    *key = take_sized(unread);
    *value = take_sized(unread);
    return !unread->failed;
}

static void come_back(struct task *task)
{
    struct run *run = CONTAINER_OF(task, struct run, task);
    run->is_out = false;
    run->shard->is_busy = false;
    run->rows.len = 0;
    if (run->outcome.code != RC_OK) {
        run->filler->failure = run->outcome;
    }
}

static void store_run(struct task *task)
{
    struct run *run = CONTAINER_OF(task, struct run, task);
    struct store_run rows = {run->family, next_row, &run->unread};
    run->outcome.code =
        store_load_run(run->filler->store, &run->shard->lease, &rows, &run->outcome);
    executor_post(&run->filler->inbox.executor, task, come_back);
}

static enum rc wait_while(struct filler *filler, const bool *condition, struct err *err)
{
    while (*condition) {
        inbox_run(&filler->inbox);
    }
    if (filler->failure.code != RC_OK) {
        *err = filler->failure;
    }
    return filler->failure.code;
}

static enum rc commit_batches(struct filler *filler, struct err *err)
{
    filler->batched_bytes = 0;
    for (struct map_node *node = map_first(&filler->shards); node; node = map_next(node)) {
        struct shard_load *shard = shard_at(node);
        TRY(wait_while(filler, &shard->is_busy, err));
        if (shard->batch.bytes > 0) {
            TRY(store_commit(filler->store, &shard->lease, &shard->batch, err));
            batch_free(&shard->batch);
        }
    }
    return RC_OK;
}

static enum rc note_batched(struct filler *filler, size_t bytes, struct err *err)
{
    filler->batched_bytes += bytes;
    return filler->batched_bytes < MAX_BATCHED_BYTES ? RC_OK : commit_batches(filler, err);
}

static enum rc end_run(struct filler *filler, struct err *err)
{
    struct run *run = filler->filling;
    size_t bytes = run->rows.len;
    if (bytes == 0) {
        return RC_OK;
    }
    run->shard = filler->shard;
    run->unread = (struct reader){buffer_slice(&run->rows)};
    if (bytes < MIN_RUN_BYTES) {
        for (struct slice key, value; next_row(&run->unread, &key, &value);) {
            batch_put(&run->shard->batch, run->family, key, value);
        }
        run->rows.len = 0;
        return note_batched(filler, bytes, err);
    }
    TRY(wait_while(filler, &run->shard->is_busy, err));
    run->shard->is_busy = true;
    run->is_out = true;
    executor_post(pool_executor(filler->threads), &run->task, store_run);
    filler->filling = &filler->runs[(size_t)(run - filler->runs + 1) % RUNS];
    return wait_while(filler, &filler->filling->is_out, err);
}

static enum rc begin_part(struct filler *filler, uint32_t number, struct err *err)
{
    filler->shard = shard_at(map_find(&filler->shards, KEY_OF(number)));
    if (filler->shard) {
        return RC_OK;
    }
    struct store_lease lease;
    TRY(store_claim(filler->store, number, 0, &lease, err));
    filler->shard = NEW(struct shard_load);
    filler->shard->lease = lease;
    map_add(&filler->shards, &filler->shard->node, KEY_OF(filler->shard->lease.shard));
    return RC_OK;
}

enum rc filler_add(struct filler *filler, const struct backup_record *record, struct err *err)
{
    bool is_sorted = record->kind == RECORD_ROW && part_is_whole(record->part_kind);
    if (!is_sorted || record->family != filler->filling->family ||
        filler->filling->rows.len >= filler->run_bytes) {
        TRY(end_run(filler, err));
    }
    if (record->kind == RECORD_PART) {
        return begin_part(filler, record->id.shard, err);
    }
    if (!is_sorted) {
        record_apply(record, &filler->shard->batch);
        return note_batched(filler, record->key.len + record->value.len, err);
    }
    filler->filling->family = record->family;
    put_sized(&filler->filling->rows, record->key);
    put_sized(&filler->filling->rows, record->value);
    return RC_OK;
}

enum rc filler_finish(struct filler *filler, enum rc outcome, struct err *err)
{
    if (outcome == RC_OK) {
        outcome = end_run(filler, err);
    }
    if (outcome == RC_OK) {
        outcome = commit_batches(filler, err);
    }
    pool_free(filler->threads);
    for (size_t i = 0; i < RUNS; i++) {
        buffer_free(&filler->runs[i].rows);
    }
    for (struct shard_load *shard; (shard = shard_at(map_first(&filler->shards)));) {
        map_remove(&filler->shards, &shard->node);
        batch_free(&shard->batch);
        free(shard);
    }
    inbox_destroy(&filler->inbox);
    free(filler);
    return outcome;
}
