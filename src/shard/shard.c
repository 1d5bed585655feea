#include "shard/shard.h"

#include "base/inbox.h"
#include "base/report.h"

#include <inttypes.h>
#include <stdatomic.h>

/* Ops beyond these wait for the next turn, which bounds a turn's memory and its statement. */
static const size_t MAX_TURN_BYTES = 16 * MIB;
enum {
    MAX_TURN_OPS = 8192,
    PREFETCH_KEYS = 64 /* And the rest of the last op's. */
};

static const size_t KEPT_TURN_MEMORY = MIB;
static const uint64_t RELOAD_RETRY_MS = 250;

struct shard {
    const struct shard_host *host;
    const struct tenant_type *type;
    uint32_t number;
    atomic_bool loaded;

    pthread_mutex_t mutex; /* Guards these three. */
    struct list waiting;
    bool running; /* A turn is under way, or `task` is on its way to start one. */
    bool woken;   /* The alarm has rung since the last turn began. */

    struct task task;
    struct alarm alarm;

    /* For the running turn only. */
    struct turn turn;
    bool failing; /* The failure has been reported, and the recovery has not. */
};

static struct shard_op *op_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct shard_op, task.node);
}

static void call_hook(struct shard *shard, void (*hook)(struct turn *))
{
    if (hook && shard->turn.failure.code == RC_OK) {
        hook(&shard->turn);
    }
}

static void load(struct shard *shard)
{
    struct turn *turn = &shard->turn;
    struct err err;
    if (store_claim(turn->store, shard->number, 0, &turn->lease, &err) != RC_OK ||
        (shard->type->load && shard->type->load(turn, &err) != RC_OK)) {
        turn_fail(turn, &err);
    }
}

/* Fetches the keys that the first few ops want, and returns how many ops that covers. */
static size_t prefetch(struct turn *turn, const struct list *ops)
{
    size_t covered = 0;
    turn->wanted.len = 0;
    for (struct list_node *node = ops->first;
         node && covered < MAX_TURN_OPS && turn->wanted.len / sizeof(struct slice) < PREFETCH_KEYS;
         node = node->next, covered++) {
        if (op_of(node)->foresee) {
            op_of(node)->foresee(op_of(node), turn);
        }
    }
    struct err err;
    turn_prefetch(turn, (const struct slice *)(void *)turn->wanted.data,
                  turn->wanted.len / sizeof(struct slice), &err);
    return covered;
}

/* Leaves in `ops` those that did not fit in the turn. */
static void apply_ops(struct turn *turn, struct list *ops)
{
    size_t prefetched = 0;
    for (size_t count = 0; ops->count > 0 && count < MAX_TURN_OPS; count++) {
        if (count == prefetched && turn->failure.code == RC_OK) {
            prefetched += prefetch(turn, ops);
        }
        /* At least one, so that a tenant's upkeep cannot shut its ops out. */
        bool is_full = count > 0 && turn_size(turn) >= MAX_TURN_BYTES;
        if (turn->failure.code != RC_OK || is_full) {
            return;
        }
        struct shard_op *op = op_of(list_shift(ops));
        op->err.code = op->apply(op, turn);
        if (!op->parked) {
            turn_finish(turn, op);
        }
    }
}

static void commit(struct shard *shard)
{
    struct turn *turn = &shard->turn;
    struct err err;
    if (turn->failure.code == RC_OK && turn->batch.bytes > 0 &&
        store_commit(turn->store, &turn->lease, &turn->batch, &err) != RC_OK) {
        turn_fail(turn, &err);
    }
}

/* Even an op that failed by itself gets the turn's failure: its reason, such as "already exists",
 * may rest on a write that has just been lost. */
static void fail_everything(struct shard *shard, struct list *unapplied)
{
    struct turn *turn = &shard->turn;
    atomic_store(&shard->loaded, false);
    if (shard->type->unload) {
        shard->type->unload(turn);
    }
    list_splice(&turn->finished, unapplied);
    LIST_EACH (node, &turn->finished) {
        op_of(node)->err = turn->failure;
    }
    turn->wake_at_ms = turn->now_ms + RELOAD_RETRY_MS;
}

static void run_done(struct task *task)
{
    struct shard_op *op = CONTAINER_OF(task, struct shard_op, task);
    op->done(op);
}

/* Each executor gets its ops in one go and in order, and so wakes once. */
static void answer(struct list *finished)
{
    while (finished->count > 0) {
        struct executor *executor = op_of(finished->first)->reply_to;
        struct list answers = {0};
        LIST_EACH (node, finished) {
            if (op_of(node)->reply_to == executor) {
                op_of(node)->task.run = run_done;
                list_remove(finished, node);
                list_append(&answers, node);
            }
        }
        executor->post(executor, &answers);
    }
}

/* Leaves its outcome in turn.failure, and in `ops` those that must wait for the next turn. */
static void take_turn(struct shard *shard, struct list *ops)
{
    struct turn *turn = &shard->turn;
    turn->now_ms = shard->host->wall_ms();
    turn->wake_at_ms = NEVER;
    turn->other_bytes = 0;
    turn->failure.code = RC_OK;

    if (!atomic_load(&shard->loaded)) {
        load(shard);
    }
    call_hook(shard, shard->type->begin);
    apply_ops(turn, ops);
    call_hook(shard, shard->type->seal);
    commit(shard);
    if (turn->failure.code == RC_OK) {
        atomic_store(&shard->loaded, true);
        call_hook(shard, shard->type->committed);
    } else {
        fail_everything(shard, ops);
    }

    /* Before the answers, which free the ops whose keys the map points to. */
    map_clear(&turn->fetched);
    batch_reset(&turn->batch);
    arena_reset(&turn->arena, KEPT_TURN_MEMORY);
    answer(&turn->finished);
}

static void report_changes_of_health(struct shard *shard)
{
    const struct err *failure = &shard->turn.failure;
    bool failing = failure->code != RC_OK;
    if (failing && !shard->failing) {
        report(SEVERITY_ERROR, "shard %" PRIu32 " stopped and will reload: %s", shard->number,
               failure->text);
    } else if (!failing && shard->failing) {
        report(SEVERITY_INFO, "shard %" PRIu32 " has reloaded", shard->number);
    }
    shard->failing = failing;
}

static void set_alarm(struct shard *shard)
{
    const struct turn *turn = &shard->turn;
    if (turn->wake_at_ms != NEVER) {
        uint64_t delay_ms = max_u64(turn->wake_at_ms, turn->now_ms) - turn->now_ms;
        pool_set_alarm(shard->host->writers, &shard->alarm, delay_ms);
    }
}

static void run_turn(struct task *task);

static void post_to_writers(struct task *task)
{
    struct shard *shard = CONTAINER_OF(task, struct shard, task);
    executor_post(pool_executor(shard->host->writers), task, run_turn);
}

static void run_turn(struct task *task)
{
    struct shard *shard = CONTAINER_OF(task, struct shard, task);
    struct list ops = {0};
    pthread_mutex_lock(&shard->mutex);
    list_splice(&ops, &shard->waiting);
    shard->woken = false;
    pthread_mutex_unlock(&shard->mutex);

    take_turn(shard, &ops);
    report_changes_of_health(shard);
    set_alarm(shard);

    pthread_mutex_lock(&shard->mutex);
    list_splice(&ops, &shard->waiting);
    shard->waiting = ops;
    bool again = ops.count > 0 || shard->woken;
    shard->running = again;
    pthread_mutex_unlock(&shard->mutex);
    if (again) {
        /* Through the queue, so that busy shards take turns at the threads. */
        post_to_writers(task);
    }
}

static void ring(struct alarm *alarm)
{
    struct shard *shard = CONTAINER_OF(alarm, struct shard, alarm);
    pthread_mutex_lock(&shard->mutex);
    bool was_running = shard->running;
    shard->woken = true;
    shard->running = true;
    pthread_mutex_unlock(&shard->mutex);
    if (!was_running) {
        run_turn(&shard->task);
    }
}

void shard_submit(struct shard *shard, struct shard_op *op)
{
    struct executor *submitter = op->reply_to;
    op->parked = false;
    pthread_mutex_lock(&shard->mutex);
    list_append(&shard->waiting, &op->task.node);
    bool was_running = shard->running;
    shard->running = true;
    pthread_mutex_unlock(&shard->mutex);
    if (!was_running) {
        /* By way of the submitter, so that an event loop first submits all that it has just read,
         * and one sync covers the lot. */
        executor_post(submitter, &shard->task, post_to_writers);
    }
}

void shard_wake(struct shard *shard)
{
    pool_set_alarm(shard->host->writers, &shard->alarm, 0);
}

void shard_op_answer(struct shard_op *op)
{
    executor_post(op->reply_to, &op->task, run_done);
}

static void note_answered(struct shard_op *op)
{
    op->reply_to = NULL;
}

enum rc shard_call(struct shard *shard, struct shard_op *op)
{
    struct inbox inbox;
    inbox_init(&inbox);
    op->reply_to = &inbox.executor;
    op->done = note_answered;
    shard_submit(shard, op);
    while (op->reply_to) {
        inbox_run(&inbox);
    }
    inbox_destroy(&inbox);
    return op->err.code;
}

enum rc shard_check_readable(struct shard *shard, struct err *err)
{
    if (!atomic_load(&shard->loaded)) {
        return err_set(err, RC_UNAVAILABLE, "shard %" PRIu32 " is reloading after a store failure",
                       shard->number);
    }
    return RC_OK;
}

static void free_shard(struct shard *shard)
{
    batch_free(&shard->turn.batch);
    buffer_free(&shard->turn.wanted);
    arena_free(&shard->turn.arena);
    pthread_mutex_destroy(&shard->mutex);
    free(shard);
}

enum rc shard_open(const struct shard_host *host, uint32_t number, const struct tenant_type *type,
                   void *tenant, struct shard **out, struct err *err)
{
    struct shard *shard = NEW(struct shard);
    shard->host = host;
    shard->type = type;
    shard->number = number;
    shard->alarm.ring = ring;
    shard->turn.store = host->store;
    shard->turn.tenant = tenant;
    pthread_mutex_init(&shard->mutex, NULL);

    struct list no_ops = {0};
    take_turn(shard, &no_ops);
    if (shard->turn.failure.code != RC_OK) {
        *err = shard->turn.failure;
        free_shard(shard);
        return err_wrap(err, "load shard %" PRIu32, number);
    }
    *out = shard;
    set_alarm(shard);
    return RC_OK;
}

void shard_close(struct shard *shard)
{
    if (!shard) {
        return;
    }
    if (shard->type->unload) {
        shard->type->unload(&shard->turn);
    }
    free_shard(shard);
}
