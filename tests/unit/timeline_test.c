/* Histograms, and the points that are made from them. */
#include "monitor/timeline.h"

#include "support/check.h"
#include "json/json.h"

#include <math.h>

enum {
    UP_TO_1_MS = 6,
    UP_TO_100_MS = 12
};

static void a_time_is_counted_in_the_first_bucket_that_holds_it(void **state UNUSED)
{
    struct histogram *histogram = NEW(struct histogram);
    struct distribution read = {0};
    assert_true(isnan(distribution_quantile_seconds(&read, 0.5)));
    histogram_add_since(histogram, clock_steady_ns() - 11 * SECOND_MS * MILLISECOND_NS);
    histogram_add_since(histogram, clock_steady_ns() - 5001 * MILLISECOND_NS);
    histogram_read(histogram, &read);
    assert_int_equal(read.count, 2);
    assert_int_equal(read.buckets[HISTOGRAM_BUCKETS - 1], 1);
    assert_int_equal(read.buckets[HISTOGRAM_BUCKETS - 2], 1);
    assert_true(read.total_seconds > 16);
    assert_true(distribution_quantile_seconds(&read, 0.99) == 10);
    free(histogram);
}

static void points_have_rates_and_only_the_last_are_kept(void **state UNUSED)
{
    struct timeline *timeline = NEW(struct timeline);
    struct vitals vitals = {.taken_ms = 1, .cores = 4};
    struct region_totals totals = {.dead_letters = 3};
    for (size_t second = 0; second < 1000; second++) {
        vitals.taken_ms += SECOND_MS;
        vitals.cpu_seconds += 1;
        vitals.latencies[METERED_READ].buckets[UP_TO_1_MS] += 80;
        vitals.latencies[METERED_QUERY].buckets[UP_TO_100_MS] += 20;
        vitals.latencies[METERED_READ].count += 80;
        vitals.latencies[METERED_QUERY].count += 20;
        vitals.failures[METERED_SEND][FAILURE_SERVER]++;
        totals.messages_in += 7;
        timeline_record(timeline, &vitals, &totals, vitals.taken_ms);
    }
    struct buffer text = {0};
    struct arena arena = {0};
    struct json points;
    timeline_write(timeline, &text, vitals.taken_ms);
    assert_ok(json_parse(buffer_slice(&text), &arena, &points, &test_err));
    assert_int_equal(points.count, TIMELINE_POINTS);
    assert_slice_is(json_get_string(points.items, "time"), "1970-01-01T00:06:41.001Z");
    const struct json *last = &points.items[points.count - 1];
    assert_int_equal(json_get_number(last, "requestsPerSecond"), 100);
    assert_int_equal(json_get_number(last, "messagesInPerSecond"), 7);
    assert_int_equal(json_get_number(last, "deadLetters"), 3);
    assert_int_equal(json_get_number(last, "cpuPercent"), 25);
    assert_float_equal(json_get_number(last, "latencyP50Ms"), 0.8125, 0.001);
    assert_float_equal(json_get_number(last, "latencyP99Ms"), 97.5, 0.001);
    assert_in_range(timeline_server_failures(timeline, &vitals, vitals.taken_ms - MINUTE_MS), 60,
                    62);
    arena_free(&arena);
    buffer_free(&text);
    free(timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_time_is_counted_in_the_first_bucket_that_holds_it),
        cmocka_unit_test(points_have_rates_and_only_the_last_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
