#include "shard/shard.h"

#include "base/report.h"
#include "shard/state.h"

#include <inttypes.h>

/* Ops beyond these wait for the next turn, which bounds a turn's memory and its statement. */
static const size_t MAX_TURN_BYTES = 16 * MIB;
enum {
    MAX_TURN_OPS = 8192,
    PREFETCH_KEYS = 64 /* And the rest of the last op's. */
};

static const size_t KEPT_TURN_MEMORY = MIB;
static const uint64_t RELOAD_RETRY_MS = 250;

static struct shard_op *op_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct shard_op, task.node);
}

static void call_hook(struct shard *shard, void (*hook)(struct turn *))
{
    if (hook && !turn_has_failed(&shard->turn)) {
        hook(&shard->turn);
    }
}

static void load(struct shard *shard, uint64_t term)
{
    struct turn *turn = &shard->turn;
    struct err err;
    if (store_claim(turn->store, shard->number, term, &turn->lease, &err) != RC_OK ||
        journal_load(&shard->journal, turn, &err) != RC_OK ||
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
    turn_prefetch(turn, FAMILY_DATA, (const struct slice *)(void *)turn->wanted.data,
                  turn->wanted.len / sizeof(struct slice), &err);
    return covered;
}

/* Leaves in `ops` those that did not fit in the turn. */
static void apply_ops(struct turn *turn, struct list *ops)
{
    size_t prefetched = 0;
    for (size_t count = 0; ops->count > 0 && count < MAX_TURN_OPS; count++) {
        if (count == prefetched && !turn_has_failed(turn)) {
            prefetched += prefetch(turn, ops);
        }
        /* At least one, so that a tenant's upkeep cannot shut its ops out. */
        bool is_full = count > 0 && turn_size(turn) >= MAX_TURN_BYTES;
        if (turn_has_failed(turn) || is_full) {
            return;
        }
        struct shard_op *op = op_of(list_shift(ops));
        op->err.code = op->apply(op, turn);
        if (!op->parked) {
            turn_finish(turn, op);
        }
    }
}

static enum rc store_batch(struct shard *shard, struct err *err)
{
    struct turn *turn = &shard->turn;
    uint64_t started_ns = clock_steady_ns();
    enum rc rc = store_commit(turn->store, &turn->lease, &turn->batch, err);
    if (shard->host->census) {
        histogram_add_since(&shard->host->census->commits, started_ns);
    }
    return rc;
}

static void commit(struct shard *shard)
{
    struct turn *turn = &shard->turn;
    struct err err;
    if (turn_has_failed(turn)) {
        return;
    }
    /* The store fences a commit. A turn that only read has nothing but the clock to go by. */
    if (shard_check_lease(shard, &err) != RC_OK ||
        (turn->batch.bytes > 0 && store_batch(shard, &err) != RC_OK)) {
        turn_fail(turn, &err);
    }
}

static void unload(struct shard *shard)
{
    atomic_store(&shard->stamp, 0);
    if (shard->type->unload) {
        shard->type->unload(&shard->turn);
    }
}

/* Even an op that failed by itself gets the turn's failure: its reason, such as "already exists",
 * may rest on a write that has just been lost. */
static void fail_everything(struct shard *shard, struct list *unapplied)
{
    struct turn *turn = &shard->turn;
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

static void open_turn(struct shard *shard)
{
    struct turn *turn = &shard->turn;
    turn->now_ms = shard->host->wall_ms();
    turn->wake_at_ms = NEVER;
    turn->other_bytes = 0;
    turn->has_news = false;
    turn->failure.code = RC_OK;
}

static void close_turn(struct turn *turn)
{
    /* Before the answers, which free the ops whose keys the map points to. */
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        map_clear(&turn->fetched[family]);
    }
    batch_reset(&turn->batch);
    arena_reset(&turn->arena, KEPT_TURN_MEMORY);
    answer(&turn->finished);
}

/* The last owner may have died between a commit and its news, so a load is news too. */
static void spread_news(struct shard *shard, bool has_loaded)
{
    struct turn *turn = &shard->turn;
    if (!shard->route || !shard->type->follow || !(turn->has_news || has_loaded)) {
        return;
    }
    uint64_t news = 0;
    if (!turn_has_failed(turn) &&
        shard->route->raise_news(shard->route, &news, &turn->failure) == RC_OK) {
        shard_note_news(shard, news);
        shard->route->spread_news(shard->route, news);
    }
}

/* Leaves its outcome in turn.failure, and in `ops` those that must wait for the next turn. */
static void take_turn(struct shard *shard, uint64_t term, struct list *ops)
{
    struct turn *turn = &shard->turn;
    bool loads = shard_stamp(shard) == 0;
    if (shard_check_lease(shard, &turn->failure) == RC_OK && loads) {
        load(shard, term);
    }
    call_hook(shard, shard->type->begin);
    apply_ops(turn, ops);
    call_hook(shard, shard->type->seal);
    journal_seal(&shard->journal, turn);
    commit(shard);
    if (!turn_has_failed(turn)) {
        atomic_store(&shard->stamp, loads ? ++shard->last_stamp : shard->last_stamp);
        call_hook(shard, shard->type->committed);
        spread_news(shard, loads);
    }
    if (turn_has_failed(turn)) {
        unload(shard);
        fail_everything(shard, ops);
    }
}

/* Parked ops have done nothing yet, so they go back with those that never had their turn. */
static void stand_down(struct shard *shard, struct list *ops)
{
    struct turn *turn = &shard->turn;
    struct list untouched = {0};
    turn->is_leaving = true;
    err_set(&turn->failure, RC_UNAVAILABLE, "shard %" PRIu32 " is moving", shard->number);
    unload(shard);
    turn->failure.code = RC_OK;
    turn->is_leaving = false;
    shard_note_news(shard, 0);
    list_splice(&untouched, &turn->finished);
    list_splice(&untouched, ops);
    shard->route->stood_down(shard->route, &untouched);
}

static enum rc follow_in(void *context, struct store *store, struct store_snapshot *snapshot,
                         struct err *err)
{
    (void)store;
    struct shard *shard = context;
    shard->turn.snapshot = snapshot;
    enum rc rc = shard->type->follow(&shard->turn, err);
    shard->turn.snapshot = NULL;
    return rc;
}

static void follow(struct shard *shard, uint64_t news)
{
    struct turn *turn = &shard->turn;
    struct err err;
    if (shard_read_snapshot(shard, follow_in, shard, &err) == RC_OK) {
        shard_note_news(shard, news);
    } else {
        turn_fail(turn, &err);
    }
    turn->wake_at_ms = NEVER; /* The next orders wake it if it is still behind. */
}

/* Call with the mutex held. */
static void note_outcome(struct shard *shard)
{
    const struct err *failure = &shard->turn.failure;
    bool was_failing = shard->last_failure.code != RC_OK;
    if (failure->code != RC_OK && !was_failing) {
        report(SEVERITY_ERROR, "shard %" PRIu32 " stopped and will reload: %s", shard->number,
               failure->text);
    } else if (failure->code == RC_OK && was_failing) {
        report(SEVERITY_INFO, "shard %" PRIu32 " has reloaded", shard->number);
    }
    if (failure->code != RC_OK || was_failing) {
        shard->last_failure = *failure;
    }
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
    struct shard_orders orders = shard->orders;
    bool stands_down = shard->must_stand_down;
    bool is_behind = shard->type->follow && shard->known_news < orders.news;
    shard->must_stand_down = false;
    pthread_mutex_unlock(&shard->mutex);

    open_turn(shard);
    if (stands_down) {
        stand_down(shard, &ops);
    } else if (orders.term > 0 || !shard->route) {
        take_turn(shard, orders.term, &ops);
    } else if (is_behind) {
        follow(shard, orders.news);
    }
    close_turn(&shard->turn);
    set_alarm(shard);

    pthread_mutex_lock(&shard->mutex);
    note_outcome(shard);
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
    if (shard->route) {
        shard->route->submit(shard->route, op);
    } else {
        shard_enqueue(shard, op);
    }
}

void shard_enqueue(struct shard *shard, struct shard_op *op)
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
    CONTAINER_OF(op->reply_to, struct shard_wait, inbox.executor)->unanswered--;
}

void shard_wait_begin(struct shard_wait *wait)
{
    inbox_init(&wait->inbox);
    wait->unanswered = 0;
}

void shard_wait_add(struct shard_wait *wait, struct shard_op *op)
{
    op->reply_to = &wait->inbox.executor;
    op->done = note_answered;
    wait->unanswered++;
}

void shard_wait_end(struct shard_wait *wait)
{
    while (wait->unanswered > 0) {
        inbox_run(&wait->inbox);
    }
    inbox_destroy(&wait->inbox);
}

enum rc shard_call(struct shard *shard, struct shard_op *op)
{
    struct shard_wait wait;
    shard_wait_begin(&wait);
    shard_wait_add(&wait, op);
    shard_submit(shard, op);
    shard_wait_end(&wait);
    return op->err.code;
}

static void free_shard(struct shard *shard)
{
    journal_free(&shard->journal);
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
    *out = shard; /* The tenant's hooks may want it. */
    if (host->census) {
        buffer_append(&host->census->shards, slice_of(&shard, sizeof(void *)));
    }
    if (host->router) {
        shard->route = host->router->adopt(host->router, shard);
        return RC_OK;
    }
    shard->lease_until_ms = NEVER;
    shard->copy_until_ms = NEVER;
    struct list no_ops = {0};
    open_turn(shard);
    take_turn(shard, 0, &no_ops);
    close_turn(&shard->turn);
    if (turn_has_failed(&shard->turn)) {
        *err = shard->turn.failure;
        free_shard(shard);
        *out = NULL;
        return err_wrap(err, "load shard %" PRIu32, number);
    }
    set_alarm(shard);
    return RC_OK;
}

void shard_close(struct shard *shard)
{
    if (!shard) {
        return;
    }
    unload(shard);
    free_shard(shard);
}
