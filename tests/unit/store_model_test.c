/* Random batches, runs, reads and restarts on each engine, compared with an array. */
#include "support/dice.h"
#include "support/site.h"

enum {
    STEPS = 400
};

/* In ascending order, and close enough to catch a bound that is off by one byte. */
static const struct slice keys[] = {
    SLICE_INIT("\0"),       SLICE_INIT("\0\0"), SLICE_INIT("\0\1"),  SLICE_INIT("a"),
    SLICE_INIT("a\0"),      SLICE_INIT("a\0a"), SLICE_INIT("a\xff"), SLICE_INIT("b"),
    SLICE_INIT("\x7f"),     SLICE_INIT("\x80"), SLICE_INIT("\xff"),  SLICE_INIT("\xff\0"),
    SLICE_INIT("\xff\xff"),
};

struct model {
    struct slice values[FAMILY_COUNT][COUNT_OF(keys)];
};

struct trial {
    struct site *site;
    struct dice dice;
    struct arena arena;
    struct store_lease lease;
    struct model model;
};

static size_t any_key(struct trial *trial)
{
    return dice_below(&trial->dice, COUNT_OF(keys));
}

static enum family any_family(struct trial *trial)
{
    return (enum family)dice_below(&trial->dice, FAMILY_COUNT);
}

/* Sometimes absent. */
static struct slice any_value(struct trial *trial)
{
    uint64_t bytes = dice_roll(&trial->dice);
    if (dice_one_in(&trial->dice, 4)) {
        return SLICE_NONE;
    }
    return arena_copy(&trial->arena, slice_of(&bytes, dice_below(&trial->dice, sizeof bytes)));
}

static void add_change(struct trial *trial, struct batch *batch)
{
    enum family family = any_family(trial);
    struct slice *values = trial->model.values[family];
    size_t key = any_key(trial);
    if (dice_one_in(&trial->dice, 8)) {
        size_t end = any_key(trial);
        batch_clear_span(batch, family, (struct key_span){keys[key], keys[end]});
        for (; key < end; key++) {
            values[key] = SLICE_NONE;
        }
        return;
    }
    values[key] = any_value(trial);
    if (values[key].ptr) {
        batch_put(batch, family, keys[key], values[key]);
    } else {
        batch_delete(batch, family, keys[key]);
    }
}

static void commit_batch(struct trial *trial)
{
    struct model before = trial->model;
    struct batch batch = {0};
    for (size_t left = dice_below(&trial->dice, 24); left > 0; left--) {
        add_change(trial, &batch);
    }
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        for (size_t key = 0; key < COUNT_OF(keys); key++) {
            struct slice value = before.values[family][key];
            batch_find(&batch, family, keys[key], &value);
            assert_slice_equal(value, trial->model.values[family][key]);
        }
    }
    assert_ok(store_commit(trial->site->store, &trial->lease, &batch, &test_err));
    batch_free(&batch);
}

struct random_run {
    struct trial *trial;
    struct slice *values;
    size_t next_key;
};

static bool next_in_run(void *context, struct slice *key, struct slice *value)
{
    struct random_run *run = context;
    size_t chosen = run->next_key + dice_below(&run->trial->dice, 4);
    if (chosen >= COUNT_OF(keys)) {
        return false;
    }
    run->next_key = chosen + 1;
    run->values[chosen] = any_value(run->trial);
    *key = keys[chosen];
    *value = run->values[chosen];
    return true;
}

static void load_run(struct trial *trial)
{
    enum family family = any_family(trial);
    struct random_run source = {trial, trial->model.values[family], any_key(trial)};
    struct store_run run = {family, next_in_run, &source};
    assert_ok(store_load_run(trial->site->store, &trial->lease, &run, &test_err));
}

struct expected_rows {
    struct slice keys[COUNT_OF(keys)];
    struct slice values[COUNT_OF(keys)];
    size_t count;
    size_t seen;
};

static bool expect_row(void *context, struct slice key, struct slice value)
{
    struct expected_rows *rows = context;
    assert_true(rows->seen < rows->count);
    assert_slice_equal(key, rows->keys[rows->seen]);
    assert_slice_equal(value, rows->values[rows->seen]);
    rows->seen++;
    return true;
}

static void compare(struct trial *trial, struct store_snapshot *snapshot, const struct model *model)
{
    enum family family = any_family(trial);
    const struct slice *expected = model->values[family];
    struct slice found[COUNT_OF(keys)];
    struct store_get get = {snapshot, family, COUNT_OF(keys), keys, found, &trial->arena};
    assert_ok(store_get(trial->site->store, &get, &test_err));
    for (size_t key = 0; key < COUNT_OF(keys); key++) {
        assert_slice_equal(found[key], expected[key]);
    }

    size_t first = any_key(trial);
    size_t end = any_key(trial);
    bool descending = dice_one_in(&trial->dice, 2);
    struct expected_rows rows = {0};
    for (size_t step = 0; first + step < end; step++) {
        size_t key = descending ? end - 1 - step : first + step;
        if (expected[key].ptr) {
            rows.keys[rows.count] = keys[key];
            rows.values[rows.count++] = expected[key];
        }
    }
    struct store_scan scan = {
        .snapshot = snapshot,
        .family = family,
        .span = {keys[first], keys[end]},
        .descending = descending,
        .expected_rows = dice_below(&trial->dice, 3),
        .visit = expect_row,
        .context = &rows,
    };
    assert_ok(store_scan(trial->site->store, &scan, &test_err));
    assert_int_equal(rows.seen, rows.count);
}

static void the_store_agrees_with_a_model(void **state)
{
    struct trial trial = {.site = *state, .dice = dice_new()};
    for (size_t step = 0; step < STEPS; step++) {
        if (step % 100 == 0) {
            site_reopen(trial.site);
            assert_ok(store_claim(trial.site->store, 0, 0, &trial.lease, &test_err));
        }
        struct model before = trial.model;
        struct store_snapshot *snapshot = NULL;
        assert_ok(
            store_snapshot_open(trial.site->store, &trial.lease.shard, 1, &snapshot, &test_err));
        if (dice_one_in(&trial.dice, 16)) {
            load_run(&trial);
        } else {
            commit_batch(&trial);
        }
        compare(&trial, snapshot, &before);
        store_snapshot_close(trial.site->store, snapshot);
        compare(&trial, NULL, &trial.model);
    }
    arena_free(&trial.arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_BOTH_ENGINES(the_store_agrees_with_a_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
