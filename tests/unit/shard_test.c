/* Turns, answers and recovery, with a tenant that keeps one total in memory and in the store. */
#include "base/binary.h"
#include "support/rig.h"

static const struct slice TOTAL_KEY = SLICE_INIT("total");

static struct tally {
    uint64_t total;
    uint64_t confirmed_total;
    uint64_t wake_at_ms;
    size_t loads;
    size_t turns;
    struct list parked;
} tally;

static struct rig *rig;
static struct shard *shard;

static enum rc load(struct turn *turn, struct err *err)
{
    struct reader record = {0};
    TRY(turn_get(turn, FAMILY_DATA, TOTAL_KEY, &record.rest, err));
    tally.total = take_fixed(&record, sizeof tally.total);
    tally.loads++;
    return RC_OK;
}

static void begin(struct turn *turn)
{
    tally.turns++;
    turn_wake_at(turn, tally.wake_at_ms);
    tally.wake_at_ms = NEVER;
}

static void committed(struct turn *turn UNUSED)
{
    tally.confirmed_total = tally.total;
}

static enum rc unpark(struct shard_op *op UNUSED, struct turn *turn)
{
    for (struct list_node *node; (node = list_shift(&tally.parked));) {
        turn_finish(turn, CONTAINER_OF(node, struct shard_op, task.node));
    }
    return RC_OK;
}

static void unload(struct turn *turn)
{
    unpark(NULL, turn);
    tally.total = 0;
}

static const struct tenant_type tenant = {
    .load = load, .begin = begin, .committed = committed, .unload = unload};

struct request {
    struct shard_op op;
    struct slice wanted_key;
    struct slice padding;
    uint64_t total;
    bool found;
};

static struct request *request_of(struct shard_op *op)
{
    return CONTAINER_OF(op, struct request, op);
}

static enum rc add_one(struct shard_op *op, struct turn *turn)
{
    char record[sizeof tally.total];
    binary_store(record, ++tally.total, sizeof record);
    batch_put(&turn->batch, FAMILY_DATA, TOTAL_KEY, slice_of(record, sizeof record));
    batch_put(&turn->batch, FAMILY_BODIES, TOTAL_KEY, request_of(op)->padding);
    request_of(op)->total = tally.total;
    return RC_OK;
}

static enum rc look(struct shard_op *op, struct turn *turn)
{
    struct reader record = {0};
    struct slice key = request_of(op)->wanted_key.ptr ? request_of(op)->wanted_key : TOTAL_KEY;
    TRY(turn_get(turn, FAMILY_DATA, key, &record.rest, &op->err));
    request_of(op)->found = record.rest.ptr != NULL;
    request_of(op)->total = take_fixed(&record, sizeof tally.total);
    return RC_OK;
}

static enum rc refuse(struct shard_op *op, struct turn *turn UNUSED)
{
    return err_set(&op->err, RC_EXISTS, "refused");
}

static enum rc park(struct shard_op *op, struct turn *turn UNUSED)
{
    op->parked = true;
    list_append(&tally.parked, &op->task.node);
    return RC_OK;
}

static void foresee(struct shard_op *op, struct turn *turn)
{
    if (request_of(op)->wanted_key.ptr) {
        turn_want(turn, request_of(op)->wanted_key);
    }
}

static void submit(struct request *request, enum rc (*apply)(struct shard_op *, struct turn *))
{
    request->op.apply = apply;
    request->op.foresee = foresee;
    rig_prepare(rig, &request->op);
    shard_submit(shard, &request->op);
}

static enum rc outcome(const struct request *request)
{
    return rig_outcome(rig, &request->op);
}

static uint64_t total_after(enum rc (*apply)(struct shard_op *, struct turn *))
{
    struct request request = {0};
    submit(&request, apply);
    assert_ok(outcome(&request));
    return request.total;
}

static void start(void **state)
{
    tally = (struct tally){.wake_at_ms = NEVER};
    rig = rig_new(*state);
    assert_ok(shard_open(&rig->host, 3, &tenant, &tally, &shard, &test_err));
}

static void stop(void)
{
    rig_free(rig);
    shard_close(shard);
}

static struct request latecomers[3];
static size_t answers_during_commit;
static uint64_t confirmed_during_commit;

static void submit_latecomers(void)
{
    answers_during_commit = rig->posted.count;
    confirmed_during_commit = tally.confirmed_total;
    for (size_t i = 0; i < COUNT_OF(latecomers); i++) {
        submit(&latecomers[i], add_one);
    }
}

static void ops_that_arrive_during_a_commit_share_the_next(void **state)
{
    start(state);
    rig->faults.during_commit = submit_latecomers;
    assert_int_equal(total_after(add_one), 1);
    assert_int_equal(answers_during_commit, 0);
    assert_int_equal(confirmed_during_commit, 0);
    for (size_t i = 0; i < COUNT_OF(latecomers); i++) {
        assert_ok(outcome(&latecomers[i]));
        assert_int_equal(latecomers[i].total, i + 2);
    }
    assert_int_equal(rig->faults.commits, 2);
    assert_int_equal(tally.confirmed_total, 4);
    stop();
}

static void answers_keep_their_order_and_their_own_outcomes(void **state)
{
    start(state);
    struct request requests[4] = {0};
    submit(&requests[0], look);
    submit(&requests[1], add_one);
    submit(&requests[2], refuse);
    submit(&requests[3], look);
    rig_step(rig);
    assert_int_equal(rig->posted.count, COUNT_OF(requests));
    size_t place = 0;
    LIST_EACH (node, &rig->posted) {
        assert_ptr_equal(node, &requests[place++].op.task.node);
    }
    assert_ok(outcome(&requests[0]));
    assert_false(requests[0].found);
    assert_fails(outcome(&requests[2]), RC_EXISTS, "refused");
    assert_ok(outcome(&requests[3]));
    assert_int_equal(requests[3].total, 1);
    stop();
}

static void a_turn_that_only_reads_fetches_together_and_commits_nothing(void **state)
{
    start(state);
    total_after(add_one);
    size_t gets_before = rig->faults.gets;
    struct request requests[10] = {0};
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        requests[i].wanted_key = i % 2 == 0 ? TOTAL_KEY : SLICE("absent");
        submit(&requests[i], look);
    }
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        assert_ok(outcome(&requests[i]));
        assert_int_equal(requests[i].found, i % 2 == 0);
    }
    assert_int_equal(rig->faults.gets, gets_before + 1);
    assert_int_equal(rig->faults.commits, 1);
    stop();
}

static void a_write_hides_what_was_fetched_before_it(void **state)
{
    start(state);
    total_after(add_one);
    struct request writer = {0};
    struct request reader = {.wanted_key = TOTAL_KEY};
    submit(&writer, add_one);
    submit(&reader, look);
    assert_ok(outcome(&reader));
    assert_int_equal(reader.total, 2);
    stop();
}

static void a_parked_op_waits_for_a_later_turn(void **state)
{
    start(state);
    struct request waiter = {0};
    submit(&waiter, park);
    total_after(add_one);
    assert_false(rig_is_answered(&waiter.op));
    total_after(unpark);
    assert_ok(outcome(&waiter));
    stop();
}

static void check_failed_commit(enum commit_fate fate, uint64_t stored_total)
{
    total_after(add_one);
    struct request requests[4] = {0};
    submit(&requests[0], park);
    rig_run(rig);

    rig->faults.next_commit = fate;
    rig->faults.claims_fail = true;
    submit(&requests[1], add_one);
    submit(&requests[2], refuse);
    submit(&requests[3], look);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        assert_fails(outcome(&requests[i]), RC_UNAVAILABLE, "injected fault");
    }
    assert_int_equal(tally.confirmed_total, 1);

    submit(&requests[0], look);
    assert_fails(outcome(&requests[0]), RC_UNAVAILABLE, "injected fault");
    assert_fails(shard_check_stamp(shard, shard_stamp(shard), &test_err), RC_UNAVAILABLE,
                 "shard 3 is reloading");

    rig->faults.claims_fail = false;
    assert_int_equal(total_after(add_one), stored_total + 1);
    assert_int_equal(tally.loads, 2);
    assert_ok(shard_check_stamp(shard, shard_stamp(shard), &test_err));
}

static void a_lost_commit_fails_every_op_and_is_forgotten(void **state)
{
    start(state);
    check_failed_commit(COMMIT_IS_LOST, 1);
    stop();
}

static void an_uncertain_commit_fails_every_op_and_is_found_in_the_store(void **state)
{
    start(state);
    check_failed_commit(COMMIT_IS_UNCERTAIN, 2);
    stop();
}

static void a_failed_read_abandons_the_turn(void **state)
{
    start(state);
    struct request requests[3] = {0};
    submit(&requests[0], add_one);
    submit(&requests[1], look);
    submit(&requests[2], add_one);
    requests[1].wanted_key = SLICE("unreadable");
    rig->faults.reads_fail = true;
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        assert_fails(outcome(&requests[i]), RC_UNAVAILABLE, "injected fault");
    }
    rig->faults.reads_fail = false;
    assert_int_equal(total_after(add_one), 1);
    stop();
}

static void a_shard_that_cannot_load_does_not_open(void **state)
{
    rig = rig_new(*state);
    rig->faults.reads_fail = true;
    assert_fails(shard_open(&rig->host, 3, &tenant, &tally, &shard, &test_err), RC_UNAVAILABLE,
                 "load shard 3: injected fault");
    rig_free(rig);
}

static void check_turn_limit(size_t count, struct slice padding, size_t first_turn_ops)
{
    struct request *requests = mem_zeroed(count, sizeof *requests);
    for (size_t i = 0; i < count; i++) {
        requests[i].padding = padding;
        submit(&requests[i], add_one);
    }
    rig_step(rig);
    assert_int_equal(tally.confirmed_total, first_turn_ops);
    for (size_t i = 0; i < count; i++) {
        assert_ok(outcome(&requests[i]));
        assert_int_equal(requests[i].total, i + 1);
    }
    assert_int_equal(rig->faults.commits, 2);
    free(requests);
}

static void a_turn_takes_only_so_many_ops(void **state)
{
    start(state);
    check_turn_limit(9000, SLICE(""), 8192);
    stop();
}

static void a_turn_takes_only_so_many_bytes(void **state)
{
    start(state);
    void *padding = mem_zeroed(1, MIB);
    check_turn_limit(20, slice_of(padding, MIB), 16);
    free(padding);
    stop();
}

static void a_tenant_can_ask_for_a_turn(void **state)
{
    start(state);
    size_t turns_before = tally.turns;
    tally.wake_at_ms = rig_now_ms;
    total_after(look);
    rig_step(rig);
    assert_int_equal(tally.turns, turns_before + 2);
    stop();
}

enum {
    CALLERS = 4,
    CALLS_EACH = 200
};

static void call_repeatedly(struct task *task UNUSED)
{
    for (size_t i = 0; i < CALLS_EACH; i++) {
        struct request request = {.op.apply = add_one};
        shard_call(shard, &request.op);
    }
}

static void callers_on_many_threads_lose_nothing(void **state)
{
    const struct site *site = *state;
    tally = (struct tally){.wake_at_ms = NEVER};
    struct shard_host host = {
        .store = site->store, .writers = pool_new("writer", 3), .wall_ms = clock_wall_ms};
    assert_ok(shard_open(&host, 3, &tenant, &tally, &shard, &test_err));
    struct pool *callers = pool_new("caller", CALLERS);
    struct task tasks[CALLERS];
    for (size_t i = 0; i < CALLERS; i++) {
        executor_post(pool_executor(callers), &tasks[i], call_repeatedly);
    }
    pool_free(callers);
    pool_free(host.writers);
    shard_close(shard);

    start(state);
    assert_int_equal(total_after(look), CALLERS * CALLS_EACH);
    stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ROCKSDB(ops_that_arrive_during_a_commit_share_the_next),
        ON_ROCKSDB(answers_keep_their_order_and_their_own_outcomes),
        ON_ROCKSDB(a_turn_that_only_reads_fetches_together_and_commits_nothing),
        ON_ROCKSDB(a_write_hides_what_was_fetched_before_it),
        ON_ROCKSDB(a_parked_op_waits_for_a_later_turn),
        ON_BOTH_ENGINES(a_lost_commit_fails_every_op_and_is_forgotten),
        ON_BOTH_ENGINES(an_uncertain_commit_fails_every_op_and_is_found_in_the_store),
        ON_ROCKSDB(a_failed_read_abandons_the_turn),
        ON_ROCKSDB(a_shard_that_cannot_load_does_not_open),
        ON_ROCKSDB(a_turn_takes_only_so_many_ops),
        ON_ROCKSDB(a_turn_takes_only_so_many_bytes),
        ON_ROCKSDB(a_tenant_can_ask_for_a_turn),
        ON_BOTH_ENGINES(callers_on_many_threads_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
