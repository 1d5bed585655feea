#include "shard/log.h"
#include "support/rig.h"

enum {
    CHANGE_SIZE = 100
};

static const struct range_id RANGE = {3, 1};

static struct rig *rig;
static struct shard *shard;
static struct log changes;
static struct log_retention retention;

static enum rc load(struct turn *turn, struct err *err)
{
    return log_load(&changes, turn, RANGE, retention, err);
}

static void seal(struct turn *turn)
{
    log_seal(&changes, turn);
}

static void unload(struct turn *turn UNUSED)
{
    log_free(&changes);
}

static void start(void **state, uint64_t max_age_ms, uint64_t max_bytes)
{
    static const struct tenant_type tenant = {.load = load, .seal = seal, .unload = unload};
    retention = (struct log_retention){.max_age_ms = max_age_ms, .max_bytes = max_bytes};
    rig = rig_new(*state);
    assert_ok(shard_open(&rig->host, RANGE.shard, &tenant, NULL, &shard, &test_err));
}

static void stop(void)
{
    rig_free(rig);
    shard_close(shard);
}

struct append_op {
    struct shard_op op;
    size_t count;
};

/* Each change starts with the position that it should have. */
static enum rc append_changes(struct shard_op *op, struct turn *turn)
{
    static const char filler[CHANGE_SIZE - sizeof(uint64_t)];
    for (size_t i = 0; i < CONTAINER_OF(op, struct append_op, op)->count; i++) {
        char position[sizeof(uint64_t)];
        binary_store(position, changes.last_position + 1, sizeof position);
        struct slice parts[] = {slice_of(position, sizeof position),
                                slice_of(filler, sizeof filler)};
        log_append(&changes, turn, parts, COUNT_OF(parts));
    }
    return RC_OK;
}

static enum rc append(size_t count)
{
    struct append_op request = {.op.apply = append_changes, .count = count};
    rig_prepare(rig, &request.op);
    shard_submit(shard, &request.op);
    return rig_outcome(rig, &request.op);
}

static struct reading {
    uint64_t last;
    uint64_t stop_at;
    uint64_t last_committed_ms;
} reading;

static bool expect_next(void *context UNUSED, const struct log_change *change)
{
    assert_int_equal(change->position, ++reading.last);
    assert_int_equal(change->bytes.len, CHANGE_SIZE);
    assert_int_equal(binary_load(change->bytes.ptr, sizeof(uint64_t)), change->position);
    reading.last_committed_ms = change->committed_ms;
    return change->position != reading.stop_at;
}

static enum rc read_after(uint64_t after, uint64_t stop_at)
{
    reading = (struct reading){.last = after, .stop_at = stop_at};
    return log_read(rig->faults.real, &(struct log_scan){RANGE, after, expect_next}, &test_err);
}

static void reading_can_start_and_stop_at_any_position(void **state)
{
    start(state, DAY_MS, MIB);
    assert_ok(read_after(0, NEVER));
    assert_int_equal(reading.last, 0);

    uint64_t start_ms = rig_now_ms;
    const size_t sizes[] = {3, 1, 0, 2};
    const uint64_t turn_of_position[] = {0, 1, 1, 1, 2, 4, 4};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        rig_now_ms++;
        assert_ok(append(sizes[i]));
    }
    assert_int_equal(rig_count_keys(rig, FAMILY_LOG), 3);
    for (uint64_t after = 0; after < 6; after++) {
        for (uint64_t last = after + 1; last <= 6; last++) {
            assert_ok(read_after(after, last));
            assert_int_equal(reading.last, last);
            assert_int_equal(reading.last_committed_ms, start_ms + turn_of_position[last]);
        }
    }
    assert_ok(read_after(6, NEVER));
    assert_int_equal(reading.last, 6);
    stop();
}

static void positions_have_no_gaps_across_failures_and_restarts(void **state)
{
    start(state, DAY_MS, MIB);
    assert_ok(append(2));
    rig->faults.next_commit = COMMIT_IS_LOST;
    assert_fails(append(100), RC_UNAVAILABLE, "injected");
    rig->faults.next_commit = COMMIT_IS_UNCERTAIN;
    assert_fails(append(3), RC_UNAVAILABLE, "injected");
    assert_ok(append(1));
    stop();
    site_reopen(*state);
    start(state, DAY_MS, MIB);
    assert_ok(append(1));
    assert_ok(read_after(0, NEVER));
    assert_int_equal(reading.last, 7);
    stop();
}

/* Also checks that the log can be read from exactly where it says it can. */
static uint64_t count_kept(void)
{
    assert_true(changes.trimmed_through > 0);
    assert_fails(read_after(changes.trimmed_through - 1, NEVER), RC_NOT_FOUND, "no longer holds");
    assert_ok(read_after(changes.trimmed_through, NEVER));
    assert_int_equal(reading.last, changes.last_position);
    uint64_t kept = changes.last_position - changes.trimmed_through;
    assert_true(rig_count_keys(rig, FAMILY_LOG) <= 2 * kept);
    return kept;
}

static void old_changes_are_trimmed(void **state)
{
    for (int run = 0; run < 2; run++) {
        start(state, HOUR_MS, UINT64_MAX);
        for (int i = 0; i < 150; i++) {
            rig_now_ms += MINUTE_MS / 2;
            assert_ok(append(1));
        }
        assert_in_range(count_kept(), 120, 124);
        stop();
    }
}

static void changes_beyond_the_size_limit_are_trimmed(void **state)
{
    for (int run = 0; run < 2; run++) {
        start(state, NEVER, (uint64_t)200 * CHANGE_SIZE);
        for (int i = 0; i < 250; i++) {
            assert_ok(append(1));
        }
        /* An entry's own numbers take about a tenth more. */
        assert_in_range(count_kept(), 180, 190);
        stop();
    }
}

static void a_damaged_entry_is_reported(void **state)
{
    start(state, DAY_MS, MIB);
    struct store_lease lease;
    struct batch batch = {0};
    struct short_key key = key_numbered(RANGE, KEY_LOG_ENTRY, 1);
    batch_put(&batch, FAMILY_LOG, key_slice(&key), SLICE("\1\1\x7f cut short"));
    assert_ok(store_claim(rig->faults.real, RANGE.shard, 0, &lease, &test_err));
    assert_ok(store_commit(rig->faults.real, &lease, &batch, &test_err));
    batch_free(&batch);
    assert_fails(read_after(0, NEVER), RC_CORRUPT, "damaged");
    stop();
}

static void a_prefix_spans_exactly_its_keys(void **state UNUSED)
{
    struct arena arena = {0};
    assert_slice_is(key_span_of(&arena, SLICE("ab")).end, "ac");
    struct key_span span = key_span_of(&arena, SLICE("a\xff\xff"));
    assert_slice_is(span.first, "a\xff\xff");
    assert_slice_is(span.end, "b");
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(reading_can_start_and_stop_at_any_position),
        ON_BOTH_ENGINES(positions_have_no_gaps_across_failures_and_restarts),
        ON_BOTH_ENGINES(old_changes_are_trimmed),
        ON_ROCKSDB(changes_beyond_the_size_limit_are_trimmed),
        ON_ROCKSDB(a_damaged_entry_is_reported),
        cmocka_unit_test(a_prefix_spans_exactly_its_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
