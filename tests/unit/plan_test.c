#include "cluster/plan.h"

#include "shard/keys.h"
#include "support/check.h"
#include "support/dice.h"

enum {
    MAX_NODES = 7,
    SPREAD = 10,
    SHARDS = 2 + 2 * SPREAD,
    TRIALS = 2000
};

static uint32_t shards[SHARDS];
static struct roster_node nodes[MAX_NODES];
static struct roster_lease leases[SHARDS];
static bool is_silent[MAX_NODES];
static struct roster_view view = {.nodes = nodes, .leases = leases};

static void start(size_t node_count)
{
    for (uint32_t i = 0; i < SHARDS; i++) {
        shards[i] = i < 2 + SPREAD ? i : SHARD_FIRST_FOR_EVENTS + i - (2 + SPREAD);
    }
    for (size_t i = 0; i < MAX_NODES; i++) {
        nodes[i] = (struct roster_node){.number = i + 1, .offers = shards, .offer_count = SHARDS};
        is_silent[i] = false;
    }
    memset(leases, 0, sizeof leases);
    view.node_count = node_count;
    view.lease_count = 0;
}

/* Returns how many shards it took from one node for another. */
static size_t carry_out_plan(void)
{
    struct arena arena = {0};
    size_t count = 0;
    size_t moves = 0;
    const struct roster_lease *planned = plan_leases(&view, is_silent, &arena, &count);
    assert_int_equal(count, SHARDS);
    for (size_t i = 0; i < SHARDS; i++) {
        assert_int_equal(planned[i].shard, shards[i]);
        moves += view_node(&view, leases[i].node) && planned[i].node != leases[i].node ? 1 : 0;
        leases[i] = planned[i];
    }
    view.lease_count = SHARDS;
    arena_free(&arena);
    return moves;
}

static size_t share_of(uint64_t node, enum shard_use use)
{
    size_t share = 0;
    for (size_t i = 0; i < SHARDS; i++) {
        share += leases[i].node == node && shard_use_of(leases[i].shard) == use ? 1 : 0;
    }
    return share;
}

static void a_new_node_gets_its_share_and_no_more_moves(void **state UNUSED)
{
    start(2);
    assert_int_equal(carry_out_plan(), 0);
    assert_int_equal(share_of(1, SHARD_FOR_ITEMS), SPREAD / 2);
    view.node_count = 3;
    assert_int_equal(carry_out_plan(), 2 * (SPREAD / 3));
    assert_int_equal(share_of(3, SHARD_FOR_EVENTS), SPREAD / 3);
    assert_int_equal(carry_out_plan(), 0);
}

static void a_silent_node_keeps_its_shards_and_gets_none(void **state UNUSED)
{
    start(3);
    carry_out_plan();
    size_t share = share_of(2, SHARD_FOR_ITEMS);
    is_silent[1] = true;
    view.node_count = 2;
    assert_int_equal(carry_out_plan(), 0);
    assert_int_equal(share_of(2, SHARD_FOR_ITEMS), share);
    assert_int_equal(share_of(1, SHARD_FOR_ITEMS), SPREAD - share);
}

static void any_roster_settles_evenly_on_the_nodes_that_offer(void **state UNUSED)
{
    struct dice dice = dice_new();
    for (size_t trial = 0; trial < TRIALS; trial++) {
        start(1 + dice_below(&dice, MAX_NODES));
        size_t takers = 1;
        for (size_t i = 1; i < view.node_count; i++) {
            nodes[i].offer_count = dice_one_in(&dice, 3) ? 0 : SHARDS;
            takers += nodes[i].offer_count > 0 ? 1 : 0;
        }
        for (size_t i = 0; i < SHARDS; i++) {
            leases[i] = (struct roster_lease){shards[i], dice_below(&dice, MAX_NODES + 1)};
        }
        view.lease_count = SHARDS;
        for (size_t round = 0; carry_out_plan() > 0; round++) {
            assert_in_range(round, 0, 2);
        }
        for (size_t i = 0; i < SHARDS; i++) {
            assert_true(node_offers(view_node(&view, leases[i].node), shards[i]));
        }
        for (size_t i = 0; i < view.node_count; i++) {
            if (nodes[i].offer_count > 0) {
                assert_in_range(share_of(i + 1, SHARD_FOR_ITEMS), SPREAD / takers,
                                (SPREAD + takers - 1) / takers);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_node_gets_its_share_and_no_more_moves),
        cmocka_unit_test(a_silent_node_keeps_its_shards_and_gets_none),
        cmocka_unit_test(any_roster_settles_evenly_on_the_nodes_that_offer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
