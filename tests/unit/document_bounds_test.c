/* The memory and time that one request, one turn or one shard may take. */
#include "base/inbox.h"
#include "support/account.h"

#include <malloc.h>

enum {
    BULK = 100,
    PAGE = 100,
    LARGE_ITEMS = 40,
    MANY_ITEMS = 3000,
    LONGEST_LIST = 10000
};

static const int LARGE = 1000 * 1000;

#define CONTAINER(settings) \
    SLICE("{\"id\":\"c\",\"partitionKey\":{\"paths\":[\"/pk\"],\"version\":2}" settings "}")
#define UNINDEXED CONTAINER(",\"indexingPolicy\":{\"indexingMode\":\"none\"}")

static struct account account;

/* Under a sanitizer the heap reads as empty, and only the results are checked. */
static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static size_t heap_at_start;
static atomic_size_t heap_at_most;

static void note_heap(void)
{
    heap_at_most = max_u64(heap_at_most, heap_in_use());
}

/* Tests that read much do this on PostgreSQL, where no cache of the engine's is on our heap. */
static void watch_heap(void)
{
    heap_at_start = heap_in_use();
    heap_at_most = 0;
    account.faults.during_get = note_heap;
}

static void expect_heap_growth_below(size_t bytes)
{
    account.faults.during_get = NULL;
    assert_true(heap_at_most > 0 || heap_at_start == 0);
    assert_in_range(max_u64(heap_at_most, heap_at_start) - heap_at_start, 0, bytes);
}

typedef void (*item_writer)(struct buffer *out, size_t number);

static struct item_operation *prepare(enum item_action action, item_writer write, size_t number,
                                      struct arena *arena)
{
    struct buffer text = {0};
    write(&text, number);
    buffer_byte(&text, '\0');
    struct item_operation *operation = account_prepare(&account, action, text.data, arena);
    buffer_free(&text);
    return operation;
}

/* The items of one call share a range. */
static void create_items(item_writer write, size_t first, size_t count)
{
    for (size_t done = 0; done < count; done += BULK) {
        struct arena arena = {0};
        struct item_operation *operations[BULK];
        size_t size = min_u64(BULK, count - done);
        for (size_t i = 0; i < size; i++) {
            operations[i] = prepare(ITEM_CREATE, write, first + done + i, &arena);
        }
        struct item_write result = account_write(&account, operations, size, WRITE_UNTIL_FAILURE);
        assert_ok(result.op.err.code);
        assert_int_equal(operations[size - 1]->state, OPERATION_DONE);
        arena_free(&result.arena);
        arena_free(&arena);
    }
}

static void small_item(struct buffer *out, size_t number)
{
    buffer_printf(out, "{\"id\":\"%zu\",\"pk\":\"p\",\"n\":%zu}", number, number);
}

static void large_item(struct buffer *out, size_t number)
{
    buffer_printf(out, "{\"id\":\"%zu\",\"pk\":\"p\",\"n\":%zu,\"text\":\"%0*d\"}", number, number,
                  LARGE, 0);
}

static void a_query_fetches_by_bytes_when_large_items_follow_small_ones(void **state)
{
    enum {
        SMALL_ITEMS = 300
    };
    account_start(&account, *state, 1, CONTAINER(""));
    create_items(small_item, 0, SMALL_ITEMS);
    create_items(large_item, SMALL_ITEMS, LARGE_ITEMS);
    watch_heap();
    struct reading_costs costs = account_expect(
        &account, "SELECT VALUE c.n FROM c WHERE c.n % 113 = 0", PAGE, "0,113,226,339");
    assert_int_equal(costs.items, SMALL_ITEMS + LARGE_ITEMS);
    expect_heap_growth_below(16 * MIB);
    account_stop(&account);
}

static void a_bulk_that_conflicts_with_large_items_does_not_hold_them(void **state)
{
    account_start(&account, *state, 1, CONTAINER(""));
    create_items(large_item, 0, LARGE_ITEMS);
    struct arena arena = {0};
    struct item_operation *operations[LARGE_ITEMS];
    for (size_t i = 0; i < LARGE_ITEMS; i++) {
        operations[i] = prepare(ITEM_CREATE, small_item, i, &arena);
    }
    watch_heap();
    struct item_write write = account_write(&account, operations, LARGE_ITEMS, WRITE_EACH);
    expect_heap_growth_below(16 * MIB);
    for (size_t i = 0; i < LARGE_ITEMS; i++) {
        assert_int_equal(operations[i]->err.code, RC_EXISTS);
    }
    arena_free(&write.arena);
    arena_free(&arena);
    account_stop(&account);
}

/* Reads the first items, and deletes the rest. Returns the outcome of the last operation. */
static enum rc read_and_delete(size_t reads, size_t count)
{
    struct arena arena = {0};
    struct item_operation *operations[LARGE_ITEMS];
    for (size_t i = 0; i < count; i++) {
        operations[i] = prepare(i < reads ? ITEM_READ : ITEM_DELETE, small_item, i, &arena);
    }
    struct item_write write = account_write(&account, operations, count, WRITE_ALL_OR_NOTHING);
    assert_ok(write.op.err.code);
    test_err = operations[count - 1]->err;
    assert_int_not_equal(operations[count - 1]->state, OPERATION_NOT_DONE);
    arena_free(&write.arena);
    arena_free(&arena);
    return test_err.code;
}

static void reads_do_not_count_as_what_a_batch_replaces(void **state)
{
    enum {
        MOST_DELETED = 33,
        READS = 3
    };
    account_start(&account, *state, 1, CONTAINER(""));
    create_items(large_item, 0, MOST_DELETED + READS);
    assert_fails(read_and_delete(0, MOST_DELETED + 1), RC_TOO_BIG, "32 MB");
    assert_ok(read_and_delete(READS, MOST_DELETED + READS));
    account_expect(&account, "SELECT VALUE c.n FROM c", PAGE, "0,1,2");
    account_stop(&account);
}

static void item_with_long_id(struct buffer *out, size_t number)
{
    buffer_printf(out, "{\"id\":\"%01000zu\",\"pk\":\"p\",\"n\":%zu,", number, number);
    buffer_text(out, "\"a\":1,\"b\":1,\"c\":1,\"d\":1,\"e\":1,\"f\":1,\"g\":1,\"h\":1}");
}

static void indexes_that_turn_out_long_are_not_kept(void **state)
{
    account_start(&account, *state, 1, CONTAINER(""));
    create_items(item_with_long_id, 0, MANY_ITEMS);
    account_expect(&account, "SELECT VALUE c.n FROM c WHERE c.n = 1", PAGE, "1");
    watch_heap();
    account_expect(&account,
                   "SELECT VALUE c.n FROM c WHERE c.a > 0 AND c.b > 0 AND c.c > 0 AND c.d > 0 AND "
                   "c.e > 0 AND c.f > 0 AND c.g > 0 AND c.h > 0 OFFSET 99 LIMIT 1",
                   PAGE, "99");
    expect_heap_growth_below(8 * MIB);
    account_stop(&account);
}

/* The caller frees it. */
static char *query_with_long_list(const char *selection, size_t first_value)
{
    struct buffer text = {0};
    buffer_printf(&text, "SELECT %s FROM c WHERE c.n IN (", selection);
    for (size_t i = 0; i < LONGEST_LIST; i++) {
        buffer_printf(&text, "%zu%c", first_value + i, i + 1 < LONGEST_LIST ? ',' : ')');
    }
    buffer_byte(&text, '\0');
    return text.data;
}

static void expect_timeout(const char *sql)
{
    struct buffer rows = {0};
    struct reading_costs costs;
    account.stops = true;
    assert_fails(account_query(&account, sql, PAGE, &rows, &costs), RC_TIMEOUT, "out of time");
    account.stops = false;
    buffer_free(&rows);
}

/* Returns how many items were read to count those that are on the list. */
static uint64_t check_long_list(void **state, size_t ranges, size_t items)
{
    account_start(&account, *state, ranges, CONTAINER(""));
    create_items(small_item, 0, items);
    account_expect(&account, "SELECT VALUE c.n FROM c WHERE c.n = 1", PAGE, "1");
    char *first = query_with_long_list("TOP 1 VALUE c.pk", items - 3);
    char *count = query_with_long_list("VALUE COUNT(1)", items - 3);
    watch_heap();
    account_expect(&account, first, PAGE, "\"p\"");
    expect_heap_growth_below(16 * MIB);
    uint64_t items_read = account_expect(&account, count, PAGE, "3").items;
    free(first);
    free(count);
    account_stop(&account);
    return items_read;
}

static void a_long_list_on_many_small_ranges_is_checked_item_by_item(void **state)
{
    assert_int_equal(check_long_list(state, MAX_RANGES_PER_CONTAINER, 5), 5);
}

static void a_list_too_long_to_merge_still_uses_the_index(void **state)
{
    assert_int_equal(check_long_list(state, 5, (size_t)5 * LONGEST_LIST), 3);
}

static void a_long_list_that_finds_nothing_looks_at_the_clock(void **state)
{
    account_start(&account, *state, 1, CONTAINER(""));
    static const char *const selections[] = {"*", "VALUE COUNT(1)", "VALUE MAX(c.n)"};
    for (size_t i = 0; i < COUNT_OF(selections); i++) {
        char *sql = query_with_long_list(selections[i], 0);
        expect_timeout(sql);
        free(sql);
    }
    account_stop(&account);
}

/* With a clock that always says to pause, no page may go through all the items. */
static void expect_in_short_pages(const char *sql, const char *rows)
{
    account_expect(&account, sql, PAGE, rows);
    account.pauses = true;
    account_expect(&account, sql, PAGE, rows);
    account.pauses = false;
    assert_in_range(account.most_rows_read, 0, MANY_ITEMS / 2);
}

/* The first lacks the path, a few hold other types than numbers, and the rest tie. */
static void item_with_late_path(struct buffer *out, size_t number)
{
    static const char *const kinds[] = {"", ",\"late\":[]", ",\"late\":{}"};
    const char *late = number % 500 == 0 ? kinds[number / 500 % 3] : ",\"late\":7";
    buffer_printf(out, "{\"id\":\"%zu\",\"pk\":\"p\",\"n\":%zu%s}", number, number, late);
}

static void sorting_on_a_path_that_the_first_item_lacked_can_pause(void **state)
{
    account_start(&account, *state, 1, CONTAINER(""));
    create_items(item_with_late_path, 0, MANY_ITEMS);
    expect_in_short_pages("SELECT TOP 4 VALUE c.n FROM c ORDER BY c.late", "0,1500,1,2");
    expect_in_short_pages("SELECT TOP 5 VALUE c.n FROM c ORDER BY c.late DESC",
                          "2500,1000,2000,500,2999");
    expect_in_short_pages("SELECT VALUE c.n FROM c WHERE c.n % 500 = 0 ORDER BY c.late",
                          "0,1500,500,2000,1000,2500");
    account.pauses = true;
    account_expect(&account, "SELECT DISTINCT VALUE c.late FROM c ORDER BY c.late", PAGE,
                   "7,[],{}");
    account_stop(&account);
}

static void item_that_seldom_lasts(struct buffer *out, size_t number)
{
    buffer_printf(out, "{\"id\":\"%zu\",\"pk\":\"p\",\"n\":%zu,\"ttl\":%d}", number, number,
                  number == 7 || number + 1 == MANY_ITEMS ? -1 : 600);
}

static void passing_over_expired_items_pauses_or_stops(void **state)
{
    account_start(&account, *state, 1, CONTAINER(",\"defaultTtl\":-1"));
    create_items(item_that_seldom_lasts, 0, MANY_ITEMS);
    /* Nothing is removed until the range's next turn. */
    account_now_ms += HOUR_MS;
    expect_in_short_pages("SELECT VALUE c.n FROM c", "7,2999");
    expect_in_short_pages("SELECT VALUE c.n FROM c ORDER BY c.n DESC", "2999,7");
    expect_timeout("SELECT VALUE SUM(c.n) FROM c");
    expect_timeout("SELECT VALUE MIN(c.ttl) FROM c");
    account_expect(&account, "SELECT VALUE MIN(c.n) FROM c", PAGE, "7");
    account_stop(&account);
}

static void item_of_other_partition(struct buffer *out, size_t number)
{
    buffer_printf(out, "{\"id\":\"%zu\",\"pk\":\"q\",\"n\":%zu}", number, number);
}

static void passing_over_other_partitions_pauses(void **state)
{
    enum {
        TOO_MANY_TO_SORT = 400
    };
    account_start(&account, *state, 1,
                  CONTAINER(",\"indexingPolicy\":{\"includedPaths\":[{\"path\":\"/n/?\"}],"
                            "\"excludedPaths\":[{\"path\":\"/*\"}]}"));
    create_items(item_of_other_partition, 0, MANY_ITEMS);
    create_items(small_item, MANY_ITEMS, TOO_MANY_TO_SORT);
    expect_in_short_pages("SELECT TOP 2 VALUE c.n FROM c WHERE c.pk = 'p'", "3000,3001");
    expect_in_short_pages("SELECT TOP 2 VALUE c.n FROM c WHERE c.pk = 'p' ORDER BY c.n",
                          "3000,3001");
    account_stop(&account);
}

/* About 100 KB, whose terms take over ten times that. */
static void item_with_many_terms(struct buffer *out, size_t number)
{
    buffer_printf(out, "{\"id\":\"%zu\",\"pk\":%zu,\"values\":[0", number, number);
    for (size_t value = 1; value < 20000; value++) {
        buffer_printf(out, ",%zu", value);
    }
    buffer_text(out, "]}");
}

/* An op that looks at a shard from inside one of its turns. */
struct look {
    struct shard_op op;
    uint64_t found;
};

static enum rc find_committed_position(struct shard_op *op, struct turn *turn UNUSED)
{
    CONTAINER_OF(op, struct look, op)->found =
        account.container->ranges->ranges[0].committed_position;
    return RC_OK;
}

static void note_answer(struct shard_op *op)
{
    op->reply_to = NULL;
}

static void index_terms_count_towards_the_size_of_a_turn(void **state)
{
    enum {
        WRITES = 20
    };
    account_start(&account, *state, 1, CONTAINER(""));
    struct range *range = &account.container->ranges->ranges[0];
    struct arena arena = {0};
    struct item_operation *operations[WRITES];
    struct item_write writes[WRITES];
    struct inbox inbox;
    inbox_init(&inbox);
    /* The shard starts once the inbox is run, with all of these waiting. */
    struct shard_op addressed = {.reply_to = &inbox.executor, .done = note_answer};
    for (size_t i = 0; i < WRITES; i++) {
        operations[i] = prepare(ITEM_CREATE, item_with_many_terms, i, &arena);
        writes[i] =
            (struct item_write){addressed, account.container, range, WRITE_EACH, &operations[i], 1};
        item_write_submit(&writes[i]);
    }
    struct look look = {addressed};
    look.op.apply = find_committed_position;
    shard_submit(range->home->shard, &look.op);
    while (look.op.reply_to) {
        inbox_run(&inbox);
    }
    assert_int_equal(operations[WRITES - 1]->state, OPERATION_DONE);
    assert_in_range(look.found, WRITES / 2, WRITES);
    inbox_destroy(&inbox);
    arena_free(&arena);
    account_stop(&account);
}

static enum rc find_bytes_in_builds(struct shard_op *op, struct turn *turn)
{
    struct range_set *set = account.container->ranges;
    for (size_t i = 0; i < set->count; i++) {
        const struct range *range = &set->ranges[i];
        if (range->home == turn->tenant && range->state.build.index) {
            CONTAINER_OF(op, struct look, op)->found += range->state.build.index->tail->bytes;
        }
    }
    return RC_OK;
}

static void rebuilds_keep_to_their_shards_budget(void **state)
{
    enum {
        RANGES = 64,
        ITEMS_ON_THE_SHARD = 128
    };
    account_start(&account, *state, RANGES, UNINDEXED);
    struct range_shard *home = account.container->ranges->ranges[0].home;
    for (size_t number = 0, created = 0; created < ITEMS_ON_THE_SHARD; number++) {
        struct arena arena = {0};
        if (prepare(ITEM_READ, item_with_many_terms, number, &arena)->address.range->home == home) {
            create_items(item_with_many_terms, number, 1);
            created++;
        }
        arena_free(&arena);
    }
    account_replace_container(&account, CONTAINER(""));
    uint64_t most = 0;
    for (size_t turn = 0; turn < ITEMS_ON_THE_SHARD; turn++) {
        struct look look = {.op.apply = find_bytes_in_builds};
        assert_ok(shard_call(home->shard, &look.op));
        most = max_u64(most, look.found);
    }
    /* The budget, and what one turn can add. */
    assert_in_range(most, 0, 80 * MIB);
    account_await_index(&account);
    struct reading_costs costs = account_expect(
        &account, "SELECT VALUE COUNT(1) FROM c WHERE ARRAY_CONTAINS(c.values, 19999)", PAGE,
        "128");
    assert_int_equal(costs.items, 0);
    account_stop(&account);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_POSTGRES(a_query_fetches_by_bytes_when_large_items_follow_small_ones),
        ON_POSTGRES(a_bulk_that_conflicts_with_large_items_does_not_hold_them),
        ON_ROCKSDB(reads_do_not_count_as_what_a_batch_replaces),
        ON_POSTGRES(indexes_that_turn_out_long_are_not_kept),
        ON_ROCKSDB(a_long_list_on_many_small_ranges_is_checked_item_by_item),
        ON_ROCKSDB(a_list_too_long_to_merge_still_uses_the_index),
        ON_ROCKSDB(a_long_list_that_finds_nothing_looks_at_the_clock),
        ON_ROCKSDB(sorting_on_a_path_that_the_first_item_lacked_can_pause),
        ON_ROCKSDB(passing_over_expired_items_pauses_or_stops),
        ON_ROCKSDB(passing_over_other_partitions_pauses),
        ON_ROCKSDB(index_terms_count_towards_the_size_of_a_turn),
        ON_ROCKSDB(rebuilds_keep_to_their_shards_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
