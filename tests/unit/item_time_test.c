/* Items and the clock: what has expired stays gone, and a clock that steps back hides nothing. */
#include "documents/read.h"
#include "documents/search/feed.h"
#include "support/account.h"
#include "support/item_model.h"

enum {
    PAGE = 1000,
    /* More than one turn removes. */
    BACKLOG = 300
};

#define CONTAINER(settings)                                                     \
    SLICE("{\"id\":\"c\",\"partitionKey\":{\"paths\":[\"/pk\"],\"version\":2}," \
          "\"uniqueKeyPolicy\":{\"uniqueKeys\":[{\"paths\":[\"/key\"]}]}" settings "}")
#define TTL(seconds) CONTAINER(",\"defaultTtl\":" #seconds)
#define ITEM(id, key, more) "{\"id\":\"" id "\",\"pk\":\"p\",\"key\":\"" key "\"" more "}"

static struct account account;

static struct range *the_range(void)
{
    return &account.container->ranges->ranges[0];
}

static void create(const char *item)
{
    assert_ok(account_apply(&account, ITEM_CREATE, item));
}

static void expect_ids(const char *ids)
{
    account_expect(&account, "SELECT VALUE c.id FROM c", PAGE, ids);
}

static enum rc read_item(const char *item)
{
    struct arena arena = {0};
    struct version version;
    struct item_address address = account_prepare(&account, ITEM_READ, item, &arena)->address;
    enum rc rc = item_read(account.documents, address, &arena, &version, &test_err);
    arena_free(&arena);
    return rc;
}

/* Lets the range's upkeep catch up with the clock. */
static void take_turns(void)
{
    for (size_t turn = 0; turn < 4; turn++) {
        account_await_index(&account);
    }
}

static struct json read_feed(struct feed_page page, struct arena *arena)
{
    struct buffer rows = {0};
    buffer_byte(&rows, '[');
    page.container = account.container;
    page.places = range_places(the_range());
    page.max_rows = PAGE;
    page.max_bytes = MIB;
    page.should_pause = never;
    page.rows = &rows;
    assert_ok(documents_read_feed(account.documents, &page, &test_err));
    buffer_byte(&rows, ']');
    struct json changes;
    assert_ok(json_parse(buffer_slice(&rows), arena, &changes, &test_err));
    buffer_free(&rows);
    return changes;
}

/* Each word is a change: "+id" for a create and "-id" for an expiry. The backlog is left out. A
 * change that shares its transaction with the one before it is joined to that by "&". */
static void expect_history(const char *expected)
{
    struct arena arena = {0};
    struct buffer words = {0};
    struct json changes =
        read_feed((struct feed_page){.all_versions = true, .start = FEED_FROM_PLACE}, &arena);
    double last_lsn = 0;
    for (uint32_t i = 0; i < changes.count; i++) {
        const struct json *metadata = json_get(&changes.items[i], SLICE("metadata"));
        const struct json *current = json_get(&changes.items[i], SLICE("current"));
        bool creates = slice_is(json_get_string(metadata, "operationType"), "create");
        struct slice id = json_get_string(creates ? current : metadata, "id");
        double lsn = json_get(metadata, SLICE("lsn"))->number;
        assert_true(creates || json_get(metadata, SLICE("timeToLiveExpired"))->boolean);
        assert_true(lsn >= last_lsn);
        if (!slice_starts_with(id, SLICE("backlog"))) {
            buffer_printf(&words, "%c%c%.*s", lsn == last_lsn ? '&' : ' ', creates ? '+' : '-',
                          SLICE_ARG(id));
        }
        last_lsn = lsn;
    }
    assert_slice_is(slice_after(buffer_slice(&words), 1), expected);
    buffer_free(&words);
    arena_free(&arena);
}

static void check_that_expiry_outlasts(void **state, struct slice next_settings)
{
    account_start(&account, *state, 1, TTL(600));
    create(ITEM("old", "a", ""));
    account_now_ms += 5 * MINUTE_MS;
    create(ITEM("young", "b", ""));
    take_turns();
    account_now_ms += 5 * MINUTE_MS;
    assert_fails(read_item(ITEM("old", "a", "")), RC_NOT_FOUND, "no item");

    account_replace_container(&account, next_settings);
    account_now_ms += 10 * MINUTE_MS;
    assert_fails(read_item(ITEM("old", "a", "")), RC_NOT_FOUND, "no item");
    expect_ids("\"young\"");
    account_expect(&account, "SELECT VALUE COUNT(1) FROM c", PAGE, "1");
    take_turns();
    expect_history("+old +young -old");
    account_stop(&account);
}

static void an_expired_item_stays_gone_when_the_default_is_raised(void **state)
{
    check_that_expiry_outlasts(state, TTL(3600));
}

static void an_expired_item_stays_gone_when_the_default_is_never(void **state)
{
    check_that_expiry_outlasts(state, TTL(-1));
}

static void an_expired_item_stays_gone_when_the_default_is_removed(void **state)
{
    check_that_expiry_outlasts(state, CONTAINER(""));
}

static void stop_the_ranges(void)
{
    account.faults.reads_fail = true;
}

/* Nothing is removed before the restart, so only the container's record knows what had expired. */
static void what_had_expired_is_remembered_over_a_restart(void **state)
{
    account_start(&account, *state, 1, TTL(600));
    create(ITEM("default", "a", ""));
    create(ITEM("brief", "b", ",\"ttl\":300"));
    create(ITEM("lasting", "c", ",\"ttl\":900"));
    take_turns();
    account_now_ms += 10 * MINUTE_MS;
    account.faults.during_commit = stop_the_ranges;
    account_replace_container(&account, CONTAINER(""));
    account_now_ms += HOUR_MS;
    account_restart(&account);
    expect_ids("\"lasting\"");
    take_turns();
    expect_history("+default +brief +lasting -brief -default");
    account_stop(&account);
}

static void expiry_goes_on_after_a_change_that_was_lost(void **state)
{
    account_start(&account, *state, 1, TTL(600));
    create(ITEM("old", "a", ""));
    take_turns();
    account.faults.next_commit = COMMIT_IS_LOST;
    assert_fails(account_try_replacing(&account, CONTAINER("")), RC_UNAVAILABLE, "injected");
    account_await_catalog(&account);
    account_now_ms += 10 * MINUTE_MS;
    expect_ids("");
    take_turns();
    expect_history("+old -old");
    account_stop(&account);
}

/* The next turn's upkeep will be busy with the backlog, and leave "first" and "second" in place. */
static void start_with_unremoved_items(void **state)
{
    account_start(&account, *state, 1, TTL(600));
    for (size_t i = 0; i < BACKLOG; i++) {
        char *item = mem_printf(ITEM("backlog%zu", "%zu", ""), i, i);
        create(item);
        free(item);
    }
    create(ITEM("first", "a", ""));
    create(ITEM("second", "b", ""));
    account_now_ms += 10 * MINUTE_MS;
}

static void a_write_over_an_expired_item_first_removes_it(void **state)
{
    start_with_unremoved_items(state);
    assert_ok(account_apply(&account, ITEM_UPSERT, ITEM("first", "c", "")));
    take_turns();
    expect_history("+first +second -first +first -second");
    account_stop(&account);
}

static void taking_an_expired_unique_key_first_removes_its_holder(void **state)
{
    start_with_unremoved_items(state);
    create(ITEM("heir", "a", ""));
    take_turns();
    expect_history("+first +second -first +heir -second");
    assert_fails(account_apply(&account, ITEM_CREATE, ITEM("third", "a", "")), RC_EXISTS, "Unique");
    account_stop(&account);
}

static void run_transaction(const char *const items[3], enum operation_state last_state)
{
    struct arena arena = {0};
    struct item_operation *operations[3];
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        operations[i] = account_prepare(&account, ITEM_CREATE, items[i], &arena);
    }
    struct item_write write =
        account_write(&account, operations, COUNT_OF(operations), WRITE_ALL_OR_NOTHING);
    assert_ok(write.op.err.code);
    assert_int_equal(operations[2]->state, last_state);
    arena_free(&write.arena);
    arena_free(&arena);
    take_turns();
}

static void removals_come_before_the_transaction_that_met_them(void **state)
{
    start_with_unremoved_items(state);
    const char *const items[] = {ITEM("new", "c", ""), ITEM("first", "d", ""),
                                 ITEM("heir", "b", "")};
    run_transaction(items, OPERATION_DONE);
    expect_history("+first +second -first -second +new&+first&+heir");
    account_restart(&account);
    expect_ids("\"new\",\"first\",\"heir\"");
    account_stop(&account);
}

static void a_transaction_that_fails_leaves_only_its_removals(void **state)
{
    start_with_unremoved_items(state);
    const char *const items[] = {ITEM("new", "c", ""), ITEM("heir", "b", ""), ITEM("new", "d", "")};
    run_transaction(items, OPERATION_FAILED);
    expect_history("+first +second -second -first");
    create(ITEM("later", "b", ""));
    expect_ids("\"later\"");
    account_stop(&account);
}

static void a_feed_from_a_time_survives_a_clock_that_steps_back_over_a_restart(void **state)
{
    account_start(&account, *state, 1, CONTAINER(""));
    uint64_t since_ms = account_now_ms;
    create(ITEM("a", "a", ""));
    create(ITEM("b", "b", ""));
    assert_ok(account_apply(&account, ITEM_DELETE, ITEM("b", "b", "")));
    account_now_ms += 2 * MINUTE_MS;
    take_turns();
    account_now_ms -= HOUR_MS;
    account_restart(&account);
    create(ITEM("c", "c", ""));
    create(ITEM("d", "d", ""));

    struct arena arena = {0};
    struct json changes = read_feed((struct feed_page){.since_ms = since_ms}, &arena);
    assert_int_equal(changes.count, 3);
    assert_slice_is(json_get_string(&changes.items[0], "id"), "a");
    arena_free(&arena);
    account_stop(&account);
}

static void an_item_written_after_the_clock_steps_back_lives_and_is_removed(void **state)
{
    account_start(&account, *state, 1, TTL(600));
    take_turns();
    account_now_ms -= HOUR_MS;
    create(ITEM("a", "a", ""));
    create(ITEM("b", "b", ",\"ttl\":60"));
    expect_ids("\"a\",\"b\"");
    account_now_ms += 2 * HOUR_MS;
    take_turns();
    expect_history("+a +b -b -a");
    account_stop(&account);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ROCKSDB(an_expired_item_stays_gone_when_the_default_is_raised),
        ON_ROCKSDB(an_expired_item_stays_gone_when_the_default_is_never),
        ON_ROCKSDB(an_expired_item_stays_gone_when_the_default_is_removed),
        ON_BOTH_ENGINES(what_had_expired_is_remembered_over_a_restart),
        ON_ROCKSDB(expiry_goes_on_after_a_change_that_was_lost),
        ON_ROCKSDB(a_write_over_an_expired_item_first_removes_it),
        ON_ROCKSDB(taking_an_expired_unique_key_first_removes_its_holder),
        ON_BOTH_ENGINES(removals_come_before_the_transaction_that_met_them),
        ON_ROCKSDB(a_transaction_that_fails_leaves_only_its_removals),
        ON_BOTH_ENGINES(a_feed_from_a_time_survives_a_clock_that_steps_back_over_a_restart),
        ON_ROCKSDB(an_item_written_after_the_clock_steps_back_lives_and_is_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
