/* What only shows with thousands of items: the work that a plan does, sorts that outgrow their
 * memory, rebuilds that take many turns, readers that race writers, and space that is given back.
 */
#include "documents/cache.h"
#include "documents/state.h"
#include "shard/journal.h"
#include "support/account.h"
#include "support/check.h"

#include <stdatomic.h>

enum {
    ITEMS = 3000,
    BULK = 100,
    PAGE = 1000
};

#define CONTAINER(policy) \
    SLICE("{\"id\":\"c\",\"partitionKey\":{\"paths\":[\"/pk\"],\"version\":2}" policy "}")

static struct account account;

/* Item i has n = i + shift. All but the last ten share one partition. */
static void upsert_items(size_t first, size_t count, size_t shift, int padding)
{
    struct arena arena = {0};
    struct item_operation *operations[BULK];
    for (size_t i = 0; i < count; i++) {
        size_t number = first + i;
        char *text =
            mem_printf("{\"id\":\"%zu\",\"pk\":\"%s\",\"n\":%zu,\"ten\":%zu,\"odd\":%s,"
                       "\"text\":\"%0*zu\"}",
                       number, number + 10 < ITEMS ? "large" : "small", number + shift, number / 10,
                       number % 2 ? "true" : "false", padding, ITEMS - number);
        operations[i] = account_prepare(&account, ITEM_UPSERT, text, &arena);
        free(text);
    }
    struct item_write write = account_write(&account, operations, count, WRITE_ALL_OR_NOTHING);
    assert_ok(write.op.err.code);
    assert_int_equal(operations[count - 1]->state, OPERATION_DONE);
    arena_free(&write.arena);
    arena_free(&arena);
}

static void start_filled(void **state, struct slice container, int padding)
{
    account_start(&account, *state, 1, container);
    for (size_t first = 0; first < ITEMS; first += BULK) {
        upsert_items(first, BULK, 0, padding);
    }
}

/* The caller frees it. */
static char *numbers(long first, long step, size_t count)
{
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&text, "%s%ld", i > 0 ? "," : "", first + (long)i * step);
    }
    buffer_byte(&text, '\0');
    return text.data;
}

static void expect_numbers(const char *text, size_t page_size, long first, long step, size_t count)
{
    char *rows = numbers(first, step, count);
    account_expect(&account, text, page_size, rows);
    free(rows);
}

static void a_plan_reads_little_more_than_it_returns(void **state)
{
    static const struct {
        const char *query;
        const char *rows;
        uint64_t max_items;
        uint64_t max_index_rows;
    } cases[] = {
        {"SELECT VALUE c.n FROM c WHERE c.n = 77", "77", 1, 1},
        {"SELECT VALUE c.n FROM c WHERE c.n IN (9, 2000)", "9,2000", 2, 2},
        {"SELECT VALUE c.n FROM c WHERE c.n > 2997", "2998,2999", 2, 2},
        {"SELECT VALUE c.n FROM c WHERE c.odd AND c.ten = 5", "51,53,55,57,59", 10, 80},
        {"SELECT VALUE c.n FROM c WHERE c.pk = 'large' AND c.id = '5'", "5", 1, 0},
        {"SELECT VALUE c.n FROM c WHERE c.pk = 'large' AND c.n = 5", "5", 1, 1},
        {"SELECT VALUE MAX(c.n) FROM c WHERE c.pk = 'small'", "2999", 10, 0},
        {"SELECT TOP 2 VALUE c.n FROM c ORDER BY c.n", "0,1", 4, 8},
        {"SELECT TOP 2 VALUE c.n FROM c WHERE c.n < 900 ORDER BY c.n DESC", "899,898", 4, 8},
        {"SELECT TOP 2 VALUE c.n FROM c WHERE c.odd ORDER BY c.n DESC", "2999,2997", 12, 200},
        {"SELECT TOP 2 VALUE c.n FROM c WHERE c.ten = 7 ORDER BY c.n DESC", "79,78", 10, 10},
        {"SELECT VALUE COUNT(1) FROM c WHERE c.odd = true", "1500", 0, 1500},
        {"SELECT VALUE COUNT(1) FROM c", "3000", 0, ITEMS},
    };
    start_filled(state, CONTAINER(""), 1);
    /* Once from the tail, and once from the store. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            struct reading_costs costs =
                account_expect(&account, cases[i].query, PAGE, cases[i].rows);
            if (costs.items > cases[i].max_items || costs.index_rows > cases[i].max_index_rows) {
                fail_msg("%s read %zu items and %zu index rows", cases[i].query,
                         (size_t)costs.items, (size_t)costs.index_rows);
            }
        }
        account_now_ms += 2 * MINUTE_MS;
        account_await_index(&account);
        assert_true(account.container->ranges->ranges[0].index->stored_through == ITEMS);
    }
    account_stop(&account);
}

static void a_large_partition_pages_through_its_index(void **state)
{
    start_filled(state, CONTAINER(""), 1);
    expect_numbers("SELECT VALUE c.n FROM c WHERE c.pk = 'large'", 700, 0, 1, ITEMS - 10);
    expect_numbers("SELECT VALUE c.n FROM c WHERE c.pk = 'large' AND c.odd ORDER BY c.n DESC", 70,
                   ITEMS - 11, -2, ITEMS / 2 - 5);
    expect_numbers("SELECT VALUE c.n FROM c WHERE c.n >= 100", 3, 100, 1, ITEMS - 100);
    account_stop(&account);
}

/* The texts differ only in their last digits, and together outgrow the sorter's memory. */
static void long_values_sort_in_several_passes(void **state)
{
    start_filled(state, CONTAINER(""), 7000);
    expect_numbers("SELECT VALUE c.n FROM c ORDER BY c.text", ITEMS, ITEMS - 1, -1, ITEMS);
    expect_numbers("SELECT VALUE c.n FROM c ORDER BY c.text DESC", 1700, 0, 1, ITEMS);

    upsert_items(0, 1, 0, 9000);
    struct buffer rows = {0};
    struct reading_costs costs;
    assert_fails(account_query(&account, "SELECT * FROM c ORDER BY c.text", PAGE, &rows, &costs),
                 RC_INVALID, "up to 8192 bytes");
    buffer_free(&rows);
    account_stop(&account);
}

static void a_rebuild_takes_in_the_writes_that_it_meets(void **state)
{
    start_filled(state, CONTAINER(",\"indexingPolicy\":{\"indexingMode\":\"none\"}"), 2000);
    account_replace_container(&account, CONTAINER(""));
    for (size_t first = 0; first < ITEMS; first += BULK) {
        upsert_items(first, BULK, ITEMS, 2000);
        if (first == BULK) {
            account_restart(&account);
        }
    }
    account_await_index(&account);
    assert_int_equal(
        account_expect(&account, "SELECT VALUE COUNT(1) FROM c WHERE c.n < 3000", PAGE, "0").items,
        0);
    expect_numbers("SELECT VALUE c.n FROM c ORDER BY c.n", PAGE, ITEMS, 1, ITEMS);
    account_stop(&account);
}

static atomic_bool writing;

static void *move_items(void *unused)
{
    for (size_t round = 1; round <= 300; round++) {
        upsert_items(0, 10, round * 100, 1);
        account_now_ms += round % 10 == 0 ? 2 * MINUTE_MS : 0;
    }
    writing = false;
    return unused;
}

/* Ten items move together, so a query that mixed two moments would miss some or see a gap. */
static void a_query_sees_one_moment_while_writes_and_flushes_go_on(void **state)
{
    account_start(&account, *state, 1, CONTAINER(""));
    upsert_items(0, 10, 0, 1);
    writing = true;
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, move_items, NULL), 0);
    do {
        account_expect(&account, "SELECT VALUE c.n % 100 FROM c WHERE c.n >= 0 ORDER BY c.n", PAGE,
                       "0,1,2,3,4,5,6,7,8,9");
    } while (writing);
    pthread_join(writer, NULL);
    account_stop(&account);
}

static struct cache_moment at(uint64_t position)
{
    return (struct cache_moment){.stamp = 1, .position = position};
}

/* A reader that has been overtaken by a write must not leave its old version in the cache. */
static void the_cache_holds_only_newest_versions(void **state)
{
    account_start(&account, *state, 1, CONTAINER(""));
    struct arena arena = {0};
    struct range *range = &account.container->ranges->ranges[0];
    struct item_cache *cache = item_cache_new(MIB);
    struct buffer record = {0};
    version_put(&record, &(struct version){.position = 5, .body = SLICE("{}")});
    struct item_address address = {range, item_key(range, SLICE("place"), &arena)};

    item_cache_forget(cache, address, ITEMS + 1);
    item_cache_add(cache, address, buffer_slice(&record), at(ITEMS));
    assert_null(item_cache_find(cache, address.key, at(UINT64_MAX), &arena).ptr);
    item_cache_add(cache, address, buffer_slice(&record), at(ITEMS + 1));
    assert_slice_equal(item_cache_find(cache, address.key, at(5), &arena), buffer_slice(&record));
    assert_null(item_cache_find(cache, address.key, at(4), &arena).ptr);
    struct cache_moment next_load = {.stamp = 2, .position = UINT64_MAX};
    assert_null(item_cache_find(cache, address.key, next_load, &arena).ptr);

    struct item_address other = address;
    for (size_t i = 0; i < 50000; i++) {
        other.key = item_key(range, KEY_OF(i), &arena);
        item_cache_add(cache, other, buffer_slice(&record), at(ITEMS + 1));
    }
    assert_null(item_cache_find(cache, address.key, at(UINT64_MAX), &arena).ptr);
    assert_non_null(item_cache_find(cache, other.key, at(UINT64_MAX), &arena).ptr);
    item_cache_free(cache);
    buffer_free(&record);
    arena_free(&arena);
    account_stop(&account);
}

static bool count_key(void *count, struct slice key UNUSED, struct slice value UNUSED)
{
    ++*(size_t *)count;
    return true;
}

static size_t keys_of_range(enum family family)
{
    site_sweep(account.site);
    struct arena arena = {0};
    struct short_key prefix = key_of_range(account.container->ranges->ranges[0].id);
    size_t count = 0;
    struct store_scan scan = {.family = family,
                              .span = key_span_of(&arena, key_slice(&prefix)),
                              .visit = count_key,
                              .context = &count};
    assert_ok(store_scan(account.site->store, &scan, &test_err));
    arena_free(&arena);
    return count;
}

static void expired_items_and_their_terms_are_removed(void **state)
{
    enum {
        STATE_RECORDS = 2,
        TENURES = 1 /* Of the origin that wrote before the restart. */
    };
    start_filled(
        state,
        CONTAINER(
            ",\"defaultTtl\":600,\"uniqueKeyPolicy\":{\"uniqueKeys\":[{\"paths\":[\"/n\"]}]}"),
        1);
    account_now_ms += 2 * MINUTE_MS;
    account_restart(&account);
    assert_int_equal(keys_of_range(FAMILY_DATA), 2 * ITEMS + STATE_RECORDS);

    account_now_ms += 10 * MINUTE_MS;
    account_expect(&account, "SELECT VALUE COUNT(1) FROM c", PAGE, "0");
    for (size_t turn = 0; turn < ITEMS / BULK; turn++) {
        account_await_index(&account);
    }
    assert_int_equal(keys_of_range(FAMILY_DATA), STATE_RECORDS + TENURES);
    account_now_ms += 2 * MINUTE_MS;
    account_await_index(&account);
    assert_int_equal(keys_of_range(FAMILY_INDEX), 0);
    account_stop(&account);
}

static void a_deleted_container_leaves_nothing(void **state)
{
    start_filled(state, CONTAINER(""), 1);
    account_now_ms += 2 * MINUTE_MS;
    account_await_index(&account);
    assert_true(keys_of_range(FAMILY_INDEX) > ITEMS);
    account_delete_container(&account);
    while (keys_of_range(FAMILY_DATA) > 0) {
        sched_yield();
    }
    assert_int_equal(keys_of_range(FAMILY_INDEX), 0);
    assert_int_equal(keys_of_range(FAMILY_LOG), 0);
    account_stop(&account);
}

static void a_deleted_containers_log_waits_for_a_follower(void **state)
{
    start_filled(state, CONTAINER(""), 1);
    struct shard_op follow = {0};
    SHARD_AWAIT(&follow, shard_submit_follow(account.documents->catalog_shard, &follow));
    account_delete_container(&account);
    while (keys_of_range(FAMILY_DATA) > 0) {
        sched_yield();
    }
    account_now_ms += DAY_MS;
    account_await_catalog(&account);
    assert_true(keys_of_range(FAMILY_LOG) > 0);
    account_now_ms += FOLLOWER_PATIENCE_MS;
    while (keys_of_range(FAMILY_LOG) > 0) {
        account_await_catalog(&account);
    }
    account_stop(&account);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(a_plan_reads_little_more_than_it_returns),
        ON_BOTH_ENGINES(a_large_partition_pages_through_its_index),
        ON_ROCKSDB(long_values_sort_in_several_passes),
        ON_BOTH_ENGINES(a_rebuild_takes_in_the_writes_that_it_meets),
        ON_BOTH_ENGINES(a_query_sees_one_moment_while_writes_and_flushes_go_on),
        ON_ROCKSDB(the_cache_holds_only_newest_versions),
        ON_BOTH_ENGINES(expired_items_and_their_terms_are_removed),
        ON_BOTH_ENGINES(a_deleted_container_leaves_nothing),
        ON_BOTH_ENGINES(a_deleted_containers_log_waits_for_a_follower),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
