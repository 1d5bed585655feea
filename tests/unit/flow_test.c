/* Worker counts, against a simulated queue and a scaler that does as it is told. */
#include "monitor/flow.h"

#include "support/check.h"

#include <math.h>

static const uint64_t STEP_MS = 2 * SECOND_MS;

struct workload {
    double arrivals_per_second;
    double seconds_each;
    uint64_t partitions; /* 0 for a queue. */
    uint64_t workers;

    double arrived;
    double completed;
    uint64_t now_ms;
    struct flow flow;
};

static void step(struct workload *load)
{
    double seconds = seconds_of(STEP_MS);
    load->now_ms += STEP_MS;
    load->arrived += load->arrivals_per_second * seconds;
    /* What has come within one handling time is still in hand. */
    double in_hand = fmin(load->arrivals_per_second * load->seconds_each, (double)load->workers);
    double can = load->completed + (double)load->workers * seconds / load->seconds_each;
    load->completed = fmax(load->completed, fmin(can, load->arrived - in_hand));
    uint64_t backlog = (uint64_t)load->arrived - (uint64_t)load->completed;
    double oldest_seconds = (double)backlog / fmax(load->arrivals_per_second, 1);
    struct flow_reading reading = {
        .arrived = (uint64_t)load->arrived,
        .completed = (uint64_t)load->completed,
        .backlog = backlog,
        .oldest_ms = (uint64_t)(oldest_seconds * (double)SECOND_MS),
        .workers = load->partitions > 0 ? load->workers : min_u64(backlog, load->workers),
        .partitions = load->partitions,
    };
    flow_advance(&load->flow, reading, load->now_ms);
}

static void run_for(struct workload *load, uint64_t ms)
{
    for (uint64_t passed_ms = 0; passed_ms < ms; passed_ms += STEP_MS) {
        step(load);
    }
}

static uint64_t recommended(const struct workload *load)
{
    return flow_recommend_workers(&load->flow, DEFAULT_CATCH_UP_MS);
}

static void scale_for_minutes(struct workload *load, unsigned minutes)
{
    for (unsigned i = 0; i < 2 * minutes; i++) {
        run_for(load, MINUTE_MS / 2);
        load->workers = recommended(load);
    }
}

static void it_counts_workers_for_arrivals_and_for_the_backlog(void **state UNUSED)
{
    struct workload load = {.arrivals_per_second = 100, .seconds_each = 0.1, .workers = 4};
    run_for(&load, 2 * MINUTE_MS);
    assert_in_range(load.flow.last.backlog, 7199, 7201);
    assert_int_equal(recommended(&load), 10 + 12);
    assert_int_equal(flow_recommend_workers(&load.flow, 2 * MINUTE_MS), 10 + 6);
    assert_true(flow_growing_ms(&load.flow) >= MINUTE_MS);
    assert_int_equal(flow_stalled_ms(&load.flow), 0);
}

static void a_queue_scales_from_nothing_up_and_down_to_nothing(void **state UNUSED)
{
    struct workload load = {.arrivals_per_second = 200, .seconds_each = 0.1};
    run_for(&load, MINUTE_MS);
    assert_int_equal(recommended(&load), 1);
    scale_for_minutes(&load, 10);
    assert_in_range(load.workers, 20, 21);
    assert_true(load.flow.last.oldest_ms < SECOND_MS);
    assert_int_equal(flow_growing_ms(&load.flow), 0);

    load.arrivals_per_second = 50;
    scale_for_minutes(&load, 10);
    assert_in_range(load.workers, 5, 6);

    load.arrivals_per_second = 0;
    scale_for_minutes(&load, 3);
    assert_int_equal(load.workers, 0);
}

static void work_that_takes_minutes_is_measured_whole(void **state UNUSED)
{
    struct workload load = {.arrivals_per_second = 0.05, .seconds_each = 300, .workers = 1};
    run_for(&load, HOUR_MS);
    assert_in_range(load.flow.seconds_each, 280, 320);
}

static void a_group_grows_while_it_is_behind_and_never_past_its_partitions(void **state UNUSED)
{
    struct workload load = {.arrivals_per_second = 500, .seconds_each = 0.01, .partitions = 8};
    scale_for_minutes(&load, 15);
    assert_in_range(load.workers, 5, 6);

    load.arrivals_per_second = 5000;
    scale_for_minutes(&load, 5);
    assert_int_equal(load.workers, 8);
}

static void a_group_that_keeps_up_shrinks_with_its_load(void **state UNUSED)
{
    struct workload load = {
        .arrivals_per_second = 300, .seconds_each = 0.01, .partitions = 32, .workers = 6};
    scale_for_minutes(&load, 10);
    assert_int_equal(load.workers, 6);
    load.arrivals_per_second = 100;
    scale_for_minutes(&load, 10);
    assert_int_equal(load.workers, 2);
}

static void stuck_workers_are_a_stall_and_no_reason_for_more(void **state UNUSED)
{
    struct workload load = {.arrivals_per_second = 10, .seconds_each = 1e9, .workers = 3};
    run_for(&load, 5 * MINUTE_MS);
    assert_int_equal(recommended(&load), 3);
    assert_in_range(flow_stalled_ms(&load.flow), 5 * MINUTE_MS - STEP_MS, 5 * MINUTE_MS);
}

static void a_message_after_a_quiet_hour_is_no_stall(void **state UNUSED)
{
    struct workload load = {.seconds_each = 1};
    run_for(&load, HOUR_MS);
    load.arrivals_per_second = 1;
    step(&load);
    assert_int_equal(flow_stalled_ms(&load.flow), STEP_MS);
}

static void counters_that_start_again_are_no_surge(void **state UNUSED)
{
    struct workload load = {.arrivals_per_second = 100, .seconds_each = 0.1, .workers = 10};
    run_for(&load, HOUR_MS);
    load.arrived -= load.completed;
    load.completed = 0;
    run_for(&load, 2 * STEP_MS);
    assert_in_range(recommended(&load), 9, 11);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_counts_workers_for_arrivals_and_for_the_backlog),
        cmocka_unit_test(a_queue_scales_from_nothing_up_and_down_to_nothing),
        cmocka_unit_test(work_that_takes_minutes_is_measured_whole),
        cmocka_unit_test(a_group_grows_while_it_is_behind_and_never_past_its_partitions),
        cmocka_unit_test(a_group_that_keeps_up_shrinks_with_its_load),
        cmocka_unit_test(stuck_workers_are_a_stall_and_no_reason_for_more),
        cmocka_unit_test(a_message_after_a_quiet_hour_is_no_stall),
        cmocka_unit_test(counters_that_start_again_are_no_surge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
