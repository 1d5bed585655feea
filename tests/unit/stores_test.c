/* Several PostgreSQL databases as the stores of one region. */
#include "base/clock.h"
#include "store/keeper.h"
#include "store/roster.h"
#include "support/stores.h"

/* A becomes store 1 and the home, with shard 10. B becomes store 2, with shard 11. */
static struct store *open_with_a_shard_in_each(struct store_lease leases[2])
{
    stores_open("A");
    struct store *store = stores_open("AB");
    for (uint32_t i = 0; i < 2; i++) {
        leases[i] = shard_claim(store, 10 + i);
        assert_ok(shard_put(store, &leases[i], "key", 100 + i));
    }
    return store;
}

static void assert_reads(struct store *store, struct store_snapshot *snapshot, uint32_t shard,
                         uint64_t expected)
{
    uint64_t value = 0;
    assert_ok(shard_get(store, snapshot, shard, "key", &value));
    assert_int_equal(value, expected);
}

static void shards_are_spread_and_found_whatever_the_order(void **state UNUSED)
{
    struct store *first = stores_open("ABC");
    for (uint32_t shard = 1; shard <= 6; shard++) {
        struct store_lease lease = shard_claim(first, shard);
        assert_ok(shard_put(first, &lease, "key", shard));
    }
    struct store *second = stores_open("CAB");
    for (uint32_t shard = 1; shard <= 6; shard++) {
        assert_reads(second, NULL, shard, shard);
    }
    for (size_t i = 0; i < SITE_COUNT; i++) {
        assert_int_equal(site_ask_number(sites[i], "SELECT count(*) FROM holdfast.data"), 2);
    }
}

static void wrong_sets_of_stores_are_refused_by_name(void **state UNUSED)
{
    struct store_lease leases[2];
    open_with_a_shard_in_each(leases);
    struct store *store = NULL;
    assert_fails(stores_try_open("A", &store), RC_INVALID, "store 2 of this region");
    assert_contains(slice_from(test_err.text), sites[1]->name);
    assert_fails(stores_try_open("B", &store), RC_INVALID, "home store");
    assert_contains(slice_from(test_err.text), sites[0]->name);
    assert_fails(stores_try_open("BC", &store), RC_INVALID, "home store");
    assert_fails(stores_try_open("ABA", &store), RC_INVALID, "the same store");
    stores_open("C");
    assert_fails(stores_try_open("ABC", &store), RC_INVALID, "different regions");
    assert_contains(slice_from(test_err.text), sites[2]->name);
}

static uint64_t join(struct store *store, const char *identity, enum rc expected)
{
    struct roster *roster = roster_new(store);
    uint64_t node = 0;
    assert_int_equal(roster_join(roster, slice_from(identity), SLICE("address"), &node, &test_err),
                     expected);
    roster_free(roster);
    return node;
}

static void a_new_store_gets_nothing_until_every_node_has_it(void **state UNUSED)
{
    struct store *old = stores_open("A");
    struct store *new = stores_open("AB");
    join(old, "one", RC_OK);
    join(new, "two", RC_OK);
    shard_claim(new, 1);
    assert_int_equal(shard_place(new, 1), 1);

    struct store *late = stores_open("A");
    join(new, "one", RC_OK);
    shard_claim(new, 3);
    assert_int_equal(shard_place(new, 3), 2);

    join(late, "three", RC_INVALID);
    assert_contains(slice_from(test_err.text), sites[1]->name);
    assert_int_equal(site_ask_number(sites[0], "SELECT count(*) FROM holdfast.nodes"), 2);
    uint64_t value = 0;
    assert_fails(shard_get(late, NULL, 3, "key", &value), RC_UNAVAILABLE, "without store 2");
}

static void a_store_that_is_down_stops_only_its_own_shards(void **state UNUSED)
{
    struct store_lease leases[2];
    struct store *store = open_with_a_shard_in_each(leases);
    site_set_reachable(sites[1], false);
    assert_int_equal(shard_put(store, &leases[1], "key", 1), RC_UNAVAILABLE);
    assert_ok(shard_put(store, &leases[0], "key", 1));
    struct store_snapshot *snapshot = NULL;
    assert_ok(store_snapshot_open(store, &leases[0].shard, 1, &snapshot, &test_err));
    assert_reads(store, snapshot, 10, 1);
    store_snapshot_close(store, snapshot);

    site_set_reachable(sites[1], true);
    uint64_t value = 0;
    uint64_t deadline_ms = clock_steady_ms() + MINUTE_MS;
    while (shard_get(store, NULL, 11, "key", &value) != RC_OK) {
        assert_true(clock_steady_ms() < deadline_ms);
    }
    site_set_reachable(sites[0], false);
    assert_reads(store, NULL, 11, 101);
}

static void a_snapshot_holds_every_store_still(void **state UNUSED)
{
    struct store_lease leases[2];
    struct store *store = open_with_a_shard_in_each(leases);
    const uint32_t shards[] = {11, 10, 11};
    struct store_snapshot *snapshot = NULL;
    assert_ok(store_snapshot_open(store, shards, COUNT_OF(shards), &snapshot, &test_err));
    assert_ok(shard_put(store, &leases[0], "key", 1));
    assert_ok(shard_put(store, &leases[1], "key", 1));
    assert_reads(store, snapshot, 10, 100);
    assert_reads(store, snapshot, 11, 101);
    assert_ok(store_snapshot_settle(store, snapshot, &test_err));
    uint64_t value = 0;
    assert_fails(shard_get(store, snapshot, 12, "key", &value), RC_INVALID, "not show shard 12");
    store_snapshot_close(store, snapshot);
}

static void a_get_across_stores_keeps_its_order_and_its_limit(void **state UNUSED)
{
    enum {
        KEYS = 8,
        VALUE_SIZE = 3
    };
    struct store_lease leases[2];
    struct store *store = open_with_a_shard_in_each(leases);
    struct arena arena = {0};
    static const uint32_t shards[KEYS] = {11, 10, 10, 10, 10, 11, 10, 11};
    struct slice keys[KEYS];
    struct slice values[KEYS];
    for (size_t i = 0; i < KEYS; i++) {
        keys[i] = shard_key(&arena, shards[i], "key");
    }
    for (size_t wanted = 1; wanted <= KEYS; wanted++) {
        struct store_get_limit limit = {wanted * VALUE_SIZE};
        struct store_get get = {NULL, FAMILY_DATA, KEYS, keys, values, &arena, &limit};
        assert_ok(store_get(store, &get, &test_err));
        assert_int_equal(limit.keys_read, wanted);
        for (size_t i = 0; i < KEYS; i++) {
            const char *stored = shards[i] == 10 ? "100" : "101";
            assert_slice_is(values[i], i < wanted ? stored : NULL);
        }
    }
    arena_free(&arena);
}

static bool list_value(void *listing, struct slice key UNUSED, struct slice value)
{
    buffer_append(listing, value);
    return true;
}

static bool list_one_value(void *listing, struct slice key, struct slice value)
{
    list_value(listing, key, value);
    return false;
}

static void assert_scans(struct store *store, struct store_scan scan, const char *expected)
{
    struct buffer listing = {0};
    scan.visit = list_value;
    scan.context = &listing;
    assert_ok(store_scan(store, &scan, &test_err));
    assert_slice_is(buffer_slice(&listing), expected);
    buffer_free(&listing);
}

static void a_preview_spares_short_scans_their_round_trips(void **state UNUSED)
{
    struct store_lease leases[2];
    struct store *store = open_with_a_shard_in_each(leases);
    site_execute(sites[0], "INSERT INTO holdfast.index SELECT int4send(10) || chr(c)::bytea,"
                           "  chr(c)::bytea FROM generate_series(ascii('a'), ascii('z')) AS c");
    site_execute(sites[1], "INSERT INTO holdfast.index VALUES (int4send(11) || 'b', 'B')");
    const struct key_span spans[] = {
        {SLICE("\0\0\0\12a"), SLICE("\0\0\0\12d")},
        {SLICE("\0\0\0\13a"), SLICE("\0\0\0\13d")},
        {SLICE("\0\0\0\12e"), SLICE("\0\0\0\12z")},
    };
    const uint32_t shards[] = {10, 11};
    struct store_snapshot *snapshot = NULL;
    assert_ok(store_snapshot_open(store, shards, COUNT_OF(shards), &snapshot, &test_err));
    assert_ok(store_snapshot_preview(store, snapshot,
                                     (struct store_preview){spans, COUNT_OF(spans)}, &test_err));
    struct key_span wider = {spans[0].first, spans[2].first};
    assert_scans(store, (struct store_scan){snapshot, FAMILY_INDEX, wider}, "abcd");
    assert_scans(store, (struct store_scan){snapshot, FAMILY_LOG, spans[0]}, "");
    assert_scans(store, (struct store_scan){snapshot, FAMILY_INDEX, spans[2]},
                 "efghijklmnopqrstuvwxy");
    struct store_scan downwards = {snapshot, FAMILY_INDEX, spans[2], true};
    assert_scans(store, downwards, "yxwvutsrqponmlkjihgfe");
    struct store_preview from_the_end = {spans, COUNT_OF(spans), true};
    assert_ok(store_snapshot_preview(store, snapshot, from_the_end, &test_err));
    assert_scans(store, downwards, "yxwvutsrqponmlkjihgfe");

    site_set_reachable(sites[0], false);
    site_set_reachable(sites[1], false);
    assert_scans(store, (struct store_scan){snapshot, FAMILY_INDEX, spans[0], true}, "cba");
    assert_scans(store, (struct store_scan){snapshot, FAMILY_INDEX, spans[1]}, "B");
    struct buffer last = {0};
    downwards.visit = list_one_value;
    downwards.context = &last;
    assert_ok(store_scan(store, &downwards, &test_err));
    assert_slice_is(buffer_slice(&last), "y");
    buffer_free(&last);
    store_snapshot_close(store, snapshot);
}

static void a_commit_keeps_to_its_shard(void **state UNUSED)
{
    struct store_lease leases[2];
    struct store *store = open_with_a_shard_in_each(leases);
    struct batch batch = {0};
    batch_put(&batch, FAMILY_LOG, shard_key(&batch.arena, 11, "key"), SLICE("astray"));
    assert_fails(store_commit(store, &leases[0], &batch, &test_err), RC_INVALID, "key of shard 11");
    batch_free(&batch);
}

static void a_discarded_span_is_deleted_in_steps_after_its_commit(void **state UNUSED)
{
    struct store_lease leases[2];
    struct store *store = open_with_a_shard_in_each(leases);
    site_execute(
        sites[1],
        "INSERT INTO holdfast.bodies"
        "  SELECT int4send(11) || 'b' || int4send(n), '' FROM generate_series(1, 4500) n;"
        "INSERT INTO holdfast.bodies VALUES (int4send(11) || 'c', '');"
        "CREATE TABLE deleters (transaction xid8 PRIMARY KEY);"
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql"
        "  AS 'BEGIN INSERT INTO deleters VALUES (pg_current_xact_id()); RETURN NULL; END';"
        "CREATE TRIGGER note AFTER DELETE ON holdfast.bodies EXECUTE FUNCTION note()");
    struct batch batch = {0};
    struct key_span span = {shard_key(&batch.arena, 11, "b"), shard_key(&batch.arena, 11, "c")};
    batch_discard_span(&batch, FAMILY_BODIES, span);
    assert_ok(store_commit(store, &leases[1], &batch, &test_err));
    assert_ok(store_commit(store, &leases[1], &batch, &test_err));
    batch_free(&batch);
    assert_int_equal(shard_count_rows(sites[1], 11), 4502);

    struct keeper *keeper = keeper_start(store);
    site_await(sites[1], "NOT EXISTS (TABLE holdfast.discards)");
    keeper_stop(keeper);
    assert_int_equal(shard_count_rows(sites[1], 11), 2);
    assert_int_equal(site_ask_number(sites[1], "SELECT count(*) FROM deleters"), 3);
}

static unsigned hundreds_of(uint32_t shard)
{
    return shard / 100;
}

static void balancing_evens_each_kind_with_the_fewest_moves(void **state UNUSED)
{
    struct layout_store stores[] = {{1, .shard_count = 8}, {2, .shard_count = 2}, {5}};
    struct shard_place places[] = {{0, 1},   {100, 1}, {101, 1}, {102, 1}, {103, 1},
                                   {104, 2}, {300, 1}, {301, 2}, {400, 1}, {401, 1}};
    struct layout layout = {{0}, stores, COUNT_OF(stores), places, COUNT_OF(places)};
    layout_balance(&layout, hundreds_of);
    static const uint32_t expected[COUNT_OF(places)] = {0, 0, 0, 5, 5, 0, 0, 0, 0, 2};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        assert_int_equal(places[i].moving_to, expected[i]);
    }
    arena_free(&layout.arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STORES(shards_are_spread_and_found_whatever_the_order),
        ON_STORES(wrong_sets_of_stores_are_refused_by_name),
        ON_STORES(a_new_store_gets_nothing_until_every_node_has_it),
        ON_STORES(a_store_that_is_down_stops_only_its_own_shards),
        ON_STORES(a_snapshot_holds_every_store_still),
        ON_STORES(a_get_across_stores_keeps_its_order_and_its_limit),
        ON_STORES(a_preview_spares_short_scans_their_round_trips),
        ON_STORES(a_commit_keeps_to_its_shard),
        ON_STORES(a_discarded_span_is_deleted_in_steps_after_its_commit),
        cmocka_unit_test(balancing_evens_each_kind_with_the_fewest_moves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
