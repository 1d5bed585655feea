#include "broker/throttle.h"

#include "base/clock.h"
#include "support/check.h"

static const uint64_t START_MS = HOUR_MS;
static const size_t UNIT_SECOND = 4 * MIB; /* What one unit earns in a second. */

static struct traffic transfer_of(size_t bytes)
{
    return (struct traffic){bytes, 1};
}

static void without_units_nothing_is_held_back(void **state UNUSED)
{
    struct throttle throttle = {0};
    for (size_t i = 0; i < 100; i++) {
        assert_ok(throttle_admit(&throttle, transfer_of(UNIT_SECOND), START_MS, &test_err));
    }
    assert_int_equal(throttle_delay_ms(&throttle, DIRECTION_IN, START_MS), 0);
    assert_int_equal(throttle.delays + throttle.refusals, 0);
}

static void a_burst_is_free_and_then_delayed_and_then_refused(void **state UNUSED)
{
    struct throttle throttle = {.units = 2};
    for (uint64_t seconds_ahead = 0; seconds_ahead <= 3; seconds_ahead++) {
        assert_ok(throttle_admit(&throttle, transfer_of(2 * UNIT_SECOND), START_MS, &test_err));
        assert_int_equal(throttle_delay_ms(&throttle, DIRECTION_IN, START_MS),
                         seconds_ahead * SECOND_MS);
    }
    assert_int_equal(throttle_delay_ms(&throttle, DIRECTION_OUT, START_MS), 0);
    assert_fails(
        throttle_admit(&throttle, transfer_of(UNIT_SECOND), START_MS + SECOND_MS - 1, &test_err),
        RC_UNAVAILABLE, "its 2 messaging units");
    assert_int_equal(throttle.delays, 3);
    assert_int_equal(throttle.refusals, 1);
    /* The refused send cost nothing. */
    assert_ok(throttle_admit(&throttle, transfer_of(1), START_MS + SECOND_MS, &test_err));
}

static void quiet_time_earns_no_more_than_the_burst(void **state UNUSED)
{
    struct throttle throttle = {.units = 1};
    throttle_charge(&throttle, DIRECTION_OUT, transfer_of(UNIT_SECOND), START_MS);
    throttle_charge(&throttle, DIRECTION_OUT, transfer_of(3 * UNIT_SECOND), START_MS + DAY_MS);
    assert_int_equal(throttle_delay_ms(&throttle, DIRECTION_OUT, START_MS + DAY_MS), 2 * SECOND_MS);
}

static void a_small_message_costs_a_kilobyte(void **state UNUSED)
{
    for (uint64_t units = 1; units <= 16; units *= 2) {
        struct throttle throttle = {.units = units};
        for (size_t i = 0; i < 2 * units * UNIT_SECOND / KIB; i++) {
            throttle_charge(&throttle, DIRECTION_IN, transfer_of(1), START_MS);
        }
        /* Each cost is rounded down to a microsecond. */
        assert_in_range(throttle_delay_ms(&throttle, DIRECTION_IN, START_MS), 960, SECOND_MS);
    }
}

static void a_throughput_unit_counts_events_as_well_as_bytes(void **state UNUSED)
{
    struct throttle small = {.kind = THROUGHPUT_UNITS, .units = 1};
    throttle_charge(&small, DIRECTION_IN, (struct traffic){KIB, 3000}, START_MS);
    throttle_charge(&small, DIRECTION_OUT, (struct traffic){KIB, 8192}, START_MS);
    assert_int_equal(throttle_delay_ms(&small, DIRECTION_IN, START_MS), 2 * SECOND_MS);
    assert_int_equal(throttle_delay_ms(&small, DIRECTION_OUT, START_MS), SECOND_MS);

    struct throttle large = {.kind = THROUGHPUT_UNITS, .units = 1};
    throttle_charge(&large, DIRECTION_IN, (struct traffic){4 * MIB, 4}, START_MS);
    throttle_charge(&large, DIRECTION_OUT, (struct traffic){4 * MIB, 4}, START_MS);
    assert_int_equal(throttle_delay_ms(&large, DIRECTION_IN, START_MS), 3 * SECOND_MS);
    assert_int_equal(throttle_delay_ms(&large, DIRECTION_OUT, START_MS), SECOND_MS);
}

static uint64_t units_after_a_minute_at(size_t events_per_second)
{
    struct throttle throttle = {.kind = THROUGHPUT_UNITS, .units = 1, .max_units = 5};
    for (uint64_t ms = 0; ms < MINUTE_MS; ms += SECOND_MS / 10) {
        struct traffic tenth = {KIB, events_per_second / 10};
        throttle_charge(&throttle, DIRECTION_IN, tenth, START_MS + ms);
    }
    return throttle.units;
}

static void auto_inflate_adds_what_is_needed_up_to_the_ceiling(void **state UNUSED)
{
    assert_int_equal(units_after_a_minute_at(900), 1);
    assert_int_equal(units_after_a_minute_at(2500), 3);
    assert_int_equal(units_after_a_minute_at(50000), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_units_nothing_is_held_back),
        cmocka_unit_test(a_burst_is_free_and_then_delayed_and_then_refused),
        cmocka_unit_test(quiet_time_earns_no_more_than_the_burst),
        cmocka_unit_test(a_small_message_costs_a_kilobyte),
        cmocka_unit_test(a_throughput_unit_counts_events_as_well_as_bytes),
        cmocka_unit_test(auto_inflate_adds_what_is_needed_up_to_the_ceiling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
