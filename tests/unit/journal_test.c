#include "shard/journal.h"
#include "support/dice.h"
#include "support/rig.h"

enum {
    SHARD = 200,
    KEYS = 3000,
    TURNS = 60,
    /* Enough for several fetches, and for the keys to be read in several runs. */
    MOST_CHANGES = 2500,
    KEY_PADDING = 30,
    LARGE_VALUE = 300 * 1024
};

static struct rig *rig;
static struct shard *shard;
static struct dice dice;
static struct batch copy;

static void start(void **state)
{
    static const struct tenant_type tenant;
    rig = rig_new(*state);
    assert_ok(shard_open(&rig->host, SHARD, &tenant, NULL, &shard, &test_err));
}

static void stop(void)
{
    rig_free(rig);
    shard_close(shard);
}

static struct short_key key_at(size_t number)
{
    struct short_key key = key_of_range((struct range_id){SHARD, (uint32_t)number});
    key.len += KEY_PADDING;
    return key;
}

static void change_one(struct turn *turn)
{
    enum family family = dice_one_in(&dice, 2) ? FAMILY_DATA : FAMILY_BODIES;
    size_t number = dice_below(&dice, KEYS);
    struct short_key key = key_at(number);
    struct short_key end = key_at(number + dice_below(&dice, KEYS / 10));
    struct buffer value = {0};
    if (dice_one_in(&dice, KEYS)) {
        batch_clear_span(&turn->batch, family, (struct key_span){key_slice(&key), key_slice(&end)});
    } else if (dice_one_in(&dice, 3)) {
        batch_delete(&turn->batch, family, key_slice(&key));
    } else {
        dice_bytes(&dice, &value, dice_one_in(&dice, KEYS) ? LARGE_VALUE : dice_below(&dice, 4));
        batch_put(&turn->batch, family, key_slice(&key), buffer_slice(&value));
    }
    buffer_free(&value);
}

static enum rc change_some(struct shard_op *op UNUSED, struct turn *turn)
{
    for (size_t left = 1 + dice_below(&dice, MOST_CHANGES); left > 0; left--) {
        change_one(turn);
    }
    return RC_OK;
}

static enum rc change(void)
{
    struct shard_op op = {.apply = change_some};
    rig_prepare(rig, &op);
    shard_submit(shard, &op);
    return rig_outcome(rig, &op);
}

static void follow(void)
{
    struct shard_op op = {0};
    rig_prepare(rig, &op);
    shard_submit_follow(shard, &op);
    assert_ok(rig_outcome(rig, &op));
}

static struct log_cursor journal_end(void)
{
    struct arena arena = {0};
    struct slice state;
    assert_ok(
        log_fetch_state(rig->faults.real, NULL, journal_range(SHARD), &arena, &state, &test_err));
    struct log_cursor end = log_cursor_in(state);
    arena_free(&arena);
    return end;
}

static bool goes_on_from(struct log_cursor cursor)
{
    bool goes_on = false;
    assert_ok(log_goes_on_from(rig->faults.real, NULL, journal_range(SHARD), cursor, &goes_on,
                               &test_err));
    return goes_on;
}

static enum rc apply_to_copy(void *context UNUSED, const struct batch *changes,
                             struct err *err UNUSED)
{
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        LIST_EACH (node, &changes->cleared[family]) {
            batch_clear_span(&copy, family,
                             CONTAINER_OF(node, struct batch_cleared_span, node)->span);
        }
        batch_add_changes(&copy, changes, family);
    }
    return RC_OK;
}

static void assert_copy_is_equal(enum family family)
{
    static struct short_key room[KEYS];
    static struct slice keys[KEYS];
    static struct slice values[KEYS];
    struct arena arena = {0};
    for (size_t i = 0; i < KEYS; i++) {
        room[i] = key_at(i);
        keys[i] = key_slice(&room[i]);
    }
    struct store_get get = {NULL, family, KEYS, keys, values, &arena};
    assert_ok(store_get(rig->faults.real, &get, &test_err));
    for (size_t i = 0; i < KEYS; i++) {
        struct slice copied = SLICE_NONE;
        batch_find(&copy, family, keys[i], &copied);
        assert_slice_equal(copied, values[i]);
    }
    arena_free(&arena);
}

static struct log_cursor catch_up(struct log_cursor cursor)
{
    assert_true(goes_on_from(cursor));
    struct journal_scan scan = {NULL, SHARD, cursor.position, apply_to_copy};
    assert_ok(journal_read(rig->faults.real, &scan, &test_err));
    assert_copy_is_equal(FAMILY_DATA);
    assert_copy_is_equal(FAMILY_BODIES);
    return journal_end();
}

static void a_follower_ends_up_with_the_same_rows(void **state)
{
    dice = dice_new();
    start(state);
    follow();
    struct log_cursor cursor = journal_end();
    for (size_t turn = 0; turn < TURNS; turn++) {
        rig_now_ms++;
        if (dice_one_in(&dice, 8)) {
            rig->faults.next_commit = dice_one_in(&dice, 2) ? COMMIT_IS_LOST : COMMIT_IS_UNCERTAIN;
            assert_fails(change(), RC_UNAVAILABLE, "injected");
        }
        assert_ok(change());
        if (turn < TURNS / 3 && dice_one_in(&dice, 3)) {
            cursor = catch_up(cursor);
        }
    }
    catch_up(cursor);
    batch_free(&copy);
    stop();
}

static void it_is_written_only_while_someone_follows(void **state)
{
    dice = dice_new();
    start(state);
    assert_ok(change());
    assert_int_equal(rig_count_keys(rig, FAMILY_LOG), 0);
    follow();
    struct log_cursor cursor = journal_end();
    stop();

    start(state);
    rig_now_ms += FOLLOWER_PATIENCE_MS;
    assert_ok(change());
    assert_true(goes_on_from(cursor));
    assert_int_equal(journal_end().position, cursor.position + 1);

    rig_now_ms += DAY_MS;
    assert_ok(change());
    assert_int_equal(rig_count_keys(rig, FAMILY_LOG), 0);
    follow();
    assert_ok(change());
    assert_false(goes_on_from(cursor));
    stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(a_follower_ends_up_with_the_same_rows),
        ON_BOTH_ENGINES(it_is_written_only_while_someone_follows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
