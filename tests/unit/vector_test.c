#include "documents/vector.h"
#include "support/check.h"
#include "support/dice.h"

static struct version_name name_of(uint32_t member, uint32_t incarnation, uint64_t number)
{
    return (struct version_name){origin_of(member, incarnation), number};
}

static bool covers(const struct buffer *vector, uint32_t member, uint32_t incarnation,
                   uint64_t number)
{
    return vector_covers(buffer_slice(vector), name_of(member, incarnation, number));
}

static bool is_at_most(const void *limit, struct version_name name)
{
    return name.number <= *(const uint64_t *)limit;
}

static void test_an_entry_covers_its_own_origin_up_to_its_number(void **state UNUSED)
{
    struct buffer vector = {0};
    assert_false(covers(&vector, 1, 1, 1));
    vector_raise(&vector, name_of(1, 1, 10));
    vector_raise(&vector, name_of(2, 1, 5));
    vector_raise(&vector, name_of(1, 1, 20));
    vector_raise(&vector, name_of(1, 1, 15));
    assert_int_equal(vector_count(buffer_slice(&vector)), 2);
    assert_true(covers(&vector, 1, 1, 20));
    assert_false(covers(&vector, 1, 1, 21));
    assert_false(covers(&vector, 1, 3, 1));
    assert_false(covers(&vector, 2, 1, 6));
    assert_int_equal(vector_highest(buffer_slice(&vector), 1), 20);
    assert_int_equal(vector_highest(buffer_slice(&vector), 3), 0);
    buffer_free(&vector);
}

static void test_a_fold_takes_the_oldest_origins_that_are_everywhere(void **state UNUSED)
{
    struct buffer vector = {0};
    vector_raise(&vector, name_of(2, 1, 5));
    for (uint32_t incarnation = 1; incarnation <= 6; incarnation++) {
        vector_raise(&vector, name_of(1, incarnation, 10 * (uint64_t)incarnation));
    }
    vector_fold(&vector, 2, is_at_most, &(uint64_t){20});
    assert_int_equal(vector_count(buffer_slice(&vector)), 6);
    assert_true(covers(&vector, 1, 99, 20));
    assert_false(covers(&vector, 1, 99, 21));

    vector_fold(&vector, 2, is_at_most, &(uint64_t){1000});
    assert_int_equal(vector_count(buffer_slice(&vector)), 4);
    assert_true(covers(&vector, 1, 99, 40));
    assert_false(covers(&vector, 1, 99, 41));
    assert_true(covers(&vector, 1, 6, 60));
    assert_false(covers(&vector, 2, 99, 1));
    buffer_free(&vector);
}

enum {
    MEMBERS = 2,
    INCARNATIONS = 4,
    NUMBERS = 8
};

static struct buffer draw_vector(struct dice *dice)
{
    struct buffer vector = {0};
    for (size_t count = dice_below(dice, 8); count > 0; count--) {
        uint32_t member = (uint32_t)dice_below(dice, MEMBERS);
        uint32_t incarnation = 1 + (uint32_t)dice_below(dice, INCARNATIONS);
        vector_raise(&vector, name_of(member, incarnation, 1 + dice_below(dice, NUMBERS)));
    }
    uint64_t everywhere = dice_below(dice, NUMBERS);
    vector_fold(&vector, dice_below(dice, 3), is_at_most, &everywhere);
    return vector;
}

/* A bit for each name that it covers. */
static uint64_t coverage(const struct buffer *vector)
{
    uint64_t bits = 0;
    for (uint32_t bit = 0; bit < MEMBERS * INCARNATIONS * NUMBERS; bit++) {
        uint32_t origin = bit / NUMBERS;
        bool is_covered =
            covers(vector, origin / INCARNATIONS, 1 + origin % INCARNATIONS, 1 + bit % NUMBERS);
        bits |= (uint64_t)is_covered << bit;
    }
    return bits;
}

static void test_a_join_covers_what_either_did_and_no_more(void **state UNUSED)
{
    struct dice dice = dice_new();
    for (size_t round = 0; round < 2000; round++) {
        struct buffer joined = draw_vector(&dice);
        struct buffer other = draw_vector(&dice);
        uint64_t expected = coverage(&joined) | coverage(&other);
        vector_join(&joined, buffer_slice(&other));
        assert_int_equal(coverage(&joined), expected);
        assert_true(vector_includes(buffer_slice(&joined), buffer_slice(&other)));

        size_t len = joined.len;
        vector_join(&joined, buffer_slice(&other));
        assert_int_equal(joined.len, len);
        assert_int_equal(coverage(&joined), expected);
        buffer_free(&joined);
        buffer_free(&other);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_entry_covers_its_own_origin_up_to_its_number),
        cmocka_unit_test(test_a_fold_takes_the_oldest_origins_that_are_everywhere),
        cmocka_unit_test(test_a_join_covers_what_either_did_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
