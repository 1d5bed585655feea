#include "broker/autoscale.h"
#include "support/check.h"

/* With 8 units at most, each stands for one core and 1,000 bytes. */
enum {
    MAX_UNITS = 8,
    UNIT_BYTES = 1000
};

/* What a workload takes, in units. */
struct load {
    double cpu;
    double memory;
    double in;
    double out;
};

static struct autoscale_rule rule;
static struct autoscale scale;

static void start(uint64_t min_units, uint64_t units)
{
    rule = AUTOSCALE_DEFAULTS;
    rule.min_units = min_units;
    rule.max_units = MAX_UNITS;
    scale = (struct autoscale){
        units, {.machine_cores = MAX_UNITS, .machine_bytes = (uint64_t)MAX_UNITS * UNIT_BYTES}};
}

/* Returns the units after so many minutes of it. */
static uint64_t run(struct load load, unsigned minutes)
{
    const double minute_us = 60e6;
    for (unsigned i = 0; i < minutes; i++) {
        struct autoscale_reading reading = scale.last;
        reading.now_ms += MINUTE_MS;
        reading.cpu_ns += (uint64_t)(load.cpu * MINUTE_MS * MILLISECOND_NS);
        reading.resident_bytes = (uint64_t)(load.memory * UNIT_BYTES);
        reading.spent_us[DIRECTION_IN] += (uint64_t)(load.in * minute_us / (double)scale.units);
        reading.spent_us[DIRECTION_OUT] += (uint64_t)(load.out * minute_us / (double)scale.units);
        autoscale_step(&scale, &rule, &reading);
    }
    return scale.units;
}

static void each_kind_of_usage_doubles_the_units_until_they_suffice(void **state UNUSED)
{
    const struct load loads[] = {{.cpu = 2}, {.memory = 2}, {.in = 2}, {.out = 2}};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        start(1, 1);
        assert_int_equal(run(loads[i], 1), 2);
        assert_int_equal(run(loads[i], 1), 4);
        assert_int_equal(run(loads[i], 60), 4);
    }
}

static void units_fall_only_after_an_unbroken_calm(void **state UNUSED)
{
    start(1, 8);
    assert_int_equal(run((struct load){0}, 4), 8);
    assert_int_equal(run((struct load){.memory = 3}, 1), 8);
    assert_int_equal(run((struct load){0}, 4), 8);
    assert_int_equal(run((struct load){0}, 1), 4);
    assert_int_equal(run((struct load){0}, 4), 4);
    assert_int_equal(run((struct load){0}, 1), 2);
}

static void units_stay_between_their_bounds(void **state UNUSED)
{
    start(3, 3);
    assert_int_equal(run((struct load){.cpu = 8}, 1), 6);
    assert_int_equal(run((struct load){.cpu = 8}, 10), 8);
    assert_int_equal(run((struct load){0}, 60), 3);
}

static void no_steady_load_makes_them_swing(void **state UNUSED)
{
    for (unsigned hundredths = 0; hundredths <= 100 * MAX_UNITS; hundredths++) {
        for (uint64_t first = 1; first <= MAX_UNITS; first++) {
            struct load load = {.cpu = hundredths / 100.0};
            start(1, first);
            uint64_t settled = run(load, 20);
            for (unsigned minute = 0; minute < 12; minute++) {
                assert_int_equal(run(load, 1), settled);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_usage_doubles_the_units_until_they_suffice),
        cmocka_unit_test(units_fall_only_after_an_unbroken_calm),
        cmocka_unit_test(units_stay_between_their_bounds),
        cmocka_unit_test(no_steady_load_makes_them_swing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
