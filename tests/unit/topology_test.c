#include "documents/catalog/topology.h"
#include "support/check.h"
#include "support/dice.h"

#include <stdio.h>

static enum rc admit(struct topology *topology, const char *name, const char *addresses,
                     uint32_t *number)
{
    struct member candidate = {0};
    snprintf(candidate.name, sizeof candidate.name, "%s", name);
    snprintf(candidate.addresses, sizeof candidate.addresses, "%s", addresses);
    return topology_admit(topology, &candidate, 1000, number, &test_err);
}

static void test_a_name_is_admitted_once(void **state UNUSED)
{
    struct topology topology;
    uint32_t number = 0;
    topology_found(&topology, 5000);
    assert_fails(admit(&topology, "", "a:1", &number), RC_INVALID, "a region's name");
    assert_fails(admit(&topology, "west us", "a:1", &number), RC_INVALID, "a region's name");
    assert_fails(admit(&topology, "LOCAL", "a:1", &number), RC_EXISTS, "named 'local'");

    for (size_t attempt = 0; attempt < 2; attempt++) {
        assert_ok(admit(&topology, "west", "a:1", &number));
        assert_int_equal(number, 1);
    }
    assert_fails(admit(&topology, "west", "b:1", &number), RC_EXISTS, "named 'west'");
    topology.members[1].state = MEMBER_ACTIVE;
    assert_fails(admit(&topology, "west", "a:1", &number), RC_EXISTS, "named 'west'");
    /* It comes later in priority, though the clock that admitted it is behind. */
    assert_int_equal(topology_view(&topology).hub, 0);
    assert_int_equal(topology_view(&topology).peers, 1 << 1);
}

static void test_a_number_is_used_again_only_when_all_have_been(void **state UNUSED)
{
    struct topology topology;
    uint32_t number = 0;
    topology_found(&topology, 1);
    for (uint32_t expected = 1; expected < MAX_REGIONS; expected++) {
        char name[] = {(char)('a' + expected), '\0'};
        assert_ok(admit(&topology, name, "a:1", &number));
        assert_int_equal(number, expected);
        topology.members[number].state = number == 3 ? MEMBER_REMOVED : MEMBER_ACTIVE;
    }
    struct topology removed = topology;
    removed.own = 3;
    removed.own_joined_ms = topology.members[3].joined_ms;

    assert_ok(admit(&topology, "heir", "a:1", &number));
    assert_int_equal(number, 3);
    assert_fails(admit(&topology, "surplus", "a:1", &number), RC_QUOTA, "16 regions");
    assert_true(topology_merge(&removed, &topology));
    assert_int_equal(topology_view(&removed).state, MEMBER_REMOVED);
}

/* From few values, so that entries often tie in some of their fields. */
static void draw_topology(struct dice *dice, struct topology *out)
{
    *out = (struct topology){0};
    for (size_t i = 0; i < 3; i++) {
        struct member *member = &out->members[i];
        member->state = dice_one_in(dice, 2) ? MEMBER_ACTIVE : MEMBER_REMOVED;
        member->joined_ms = dice_below(dice, 2);
        member->changed_ms = dice_below(dice, 2);
        member->name[0] = dice_one_in(dice, 2) ? 'a' : 'b';
        member->endpoint[0] = dice_one_in(dice, 2) ? 'a' : 'b';
        member->addresses[0] = dice_one_in(dice, 2) ? 'a' : 'b';
        out->keys[i].changed_ms = dice_below(dice, 2);
        out->keys[i].text[0] = dice_one_in(dice, 2) ? 'a' : 'b';
    }
}

static void assert_same(const struct topology *a, const struct topology *b)
{
    struct buffer a_bytes = {0};
    struct buffer b_bytes = {0};
    topology_put(&a_bytes, a);
    topology_put(&b_bytes, b);
    assert_slice_equal(buffer_slice(&a_bytes), buffer_slice(&b_bytes));
    buffer_free(&a_bytes);
    buffer_free(&b_bytes);
}

static void test_copies_merge_to_the_same_in_any_order(void **state UNUSED)
{
    struct dice dice = dice_new();
    for (size_t round = 0; round < 500; round++) {
        struct topology copies[3];
        for (size_t i = 0; i < COUNT_OF(copies); i++) {
            draw_topology(&dice, &copies[i]);
        }
        struct topology forwards = copies[0];
        topology_merge(&forwards, &copies[1]);
        topology_merge(&forwards, &copies[2]);
        struct topology backwards = copies[2];
        topology_merge(&copies[1], &copies[0]);
        topology_merge(&backwards, &copies[1]);
        assert_same(&forwards, &backwards);

        assert_false(topology_merge(&forwards, &copies[2]));
        assert_false(topology_merge(&forwards, &backwards));
        assert_same(&forwards, &backwards);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_name_is_admitted_once),
        cmocka_unit_test(test_a_number_is_used_again_only_when_all_have_been),
        cmocka_unit_test(test_copies_merge_to_the_same_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
