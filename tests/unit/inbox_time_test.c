/* Markers of $inbox and the clock: each holds for 7 days, and is deleted after 14. */
#include "support/account.h"

static const uint64_t WEEK_MS = 7 * DAY_MS;

static struct account account;

/* Starts that long into a week. */
static void start_at(void **state, uint64_t into_week_ms)
{
    account_now_ms += WEEK_MS - account_now_ms % WEEK_MS + into_week_ms;
    account_start(&account, *state, 1,
                  SLICE("{\"id\":\"c\",\"partitionKey\":{\"paths\":[\"/pk\"],\"version\":2}}"));
    account_enable_outbox(&account, "queue");
}

static enum rc handle_message(void)
{
    return account_apply(&account, ITEM_UPSERT, "{\"id\":\"a\",\"pk\":\"p\",\"$inbox\":\"m\"}");
}

static void move_clock_to(uint64_t ms)
{
    account_now_ms = ms;
    for (size_t turn = 0; turn < 4; turn++) {
        account_await_index(&account);
    }
}

static void a_marker_from_the_end_of_a_week_holds_for_seven_days(void **state)
{
    start_at(state, WEEK_MS - 1);
    assert_ok(handle_message());
    move_clock_to(account_now_ms + WEEK_MS);
    account_restart(&account);
    assert_int_equal(handle_message(), RC_EXISTS);
    account_stop(&account);
}

static void a_marker_from_the_start_of_a_week_is_deleted_after_fourteen_days(void **state)
{
    start_at(state, 0);
    uint64_t made_ms = account_now_ms;
    assert_ok(handle_message());
    move_clock_to(made_ms + 2 * WEEK_MS - 1);
    assert_int_equal(handle_message(), RC_EXISTS);

    /* Back in its own week it would count again, if it were still stored. */
    move_clock_to(made_ms + 2 * WEEK_MS + 2 * HOUR_MS);
    site_sweep(*state);
    account_now_ms = made_ms;
    account_restart(&account);
    assert_ok(handle_message());
    account_stop(&account);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(a_marker_from_the_end_of_a_week_holds_for_seven_days),
        ON_BOTH_ENGINES(a_marker_from_the_start_of_a_week_is_deleted_after_fourteen_days),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
