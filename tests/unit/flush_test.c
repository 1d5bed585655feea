/* What may happen to a range while its tail is being drafted beside the turns. */
#include "support/account.h"
#include "support/check.h"

#include <semaphore.h>

enum {
    ITEMS = 1000,
    PAGE = 100
};

#define CONTAINER(policy) \
    SLICE("{\"id\":\"c\",\"partitionKey\":{\"paths\":[\"/pk\"],\"version\":2}" policy "}")

static struct account account;
static sem_t draft_has_begun;
static sem_t draft_may_go_on;

static void hold_draft(void)
{
    account.faults.before_draft = NULL;
    sem_post(&draft_has_begun);
    sem_wait(&draft_may_go_on);
}

static enum rc apply(enum item_action action, size_t id, size_t n)
{
    char *text = mem_printf("{\"id\":\"%zu\",\"pk\":\"p\",\"n\":%zu}", id, n);
    enum rc rc = account_apply(&account, action, text);
    free(text);
    return rc;
}

static uint64_t stored_through(void)
{
    struct index *index = range_share_index(account.container->ranges->ranges);
    uint64_t position = index->stored_through;
    index_release(index);
    return position;
}

static void let_tail_grow_old(void)
{
    account_now_ms += 2 * MINUTE_MS;
    account_await_index(&account);
}

/* Items 0 to 2 are in the leaving tail, and are then changed. */
static void start_with_draft_held(void **state)
{
    sem_init(&draft_has_begun, 0, 0);
    sem_init(&draft_may_go_on, 0, 0);
    account_start(&account, *state, 1, CONTAINER(""));
    for (size_t i = 0; i < ITEMS; i++) {
        assert_ok(apply(ITEM_CREATE, i, i));
    }
    account.faults.before_draft = hold_draft;
    let_tail_grow_old();
    sem_wait(&draft_has_begun);
    assert_ok(apply(ITEM_DELETE, 0, 0));
    assert_ok(apply(ITEM_REPLACE, 1, ITEMS + 1));
    assert_ok(apply(ITEM_CREATE, ITEMS, 2));
}

static void expect_the_changes(void)
{
    account_expect(&account, "SELECT VALUE c.id FROM c WHERE c.n < 4", PAGE,
                   "\"2\",\"3\",\"1000\"");
    account_expect(&account, "SELECT TOP 2 VALUE c.n FROM c ORDER BY c.n DESC", PAGE, "1001,999");
    account_expect(&account, "SELECT VALUE COUNT(1) FROM c WHERE c.n >= 0", PAGE, "1000");
}

static void writes_and_queries_go_on(void **state)
{
    start_with_draft_held(state);
    expect_the_changes();
    assert_int_equal(stored_through(), 0);
    sem_post(&draft_may_go_on);
    account_await_flushes(&account);
    assert_int_equal(stored_through(), ITEMS);
    expect_the_changes();
    account_restart(&account);
    expect_the_changes();
    account_stop(&account);
}

static void a_stop_leaves_the_tail_to_the_log(void **state)
{
    start_with_draft_held(state);
    sem_post(&draft_may_go_on);
    account_restart(&account);
    expect_the_changes();
    account_stop(&account);
}

/* Loading the old draft after the new run would bring back the terms of items 0 and 1. */
static void a_draft_from_before_a_reload_is_dropped(void **state)
{
    start_with_draft_held(state);
    account.faults.next_commit = COMMIT_IS_LOST;
    assert_int_equal(apply(ITEM_DELETE, 2, 2), RC_UNAVAILABLE);
    expect_the_changes();
    let_tail_grow_old();
    sem_post(&draft_may_go_on);
    account_await_flushes(&account);
    assert_int_equal(stored_through(), ITEMS + 3);
    expect_the_changes();
    account_stop(&account);
}

static void a_draft_for_the_old_policy_is_dropped(void **state)
{
    start_with_draft_held(state);
    account_replace_container(
        &account, CONTAINER(",\"indexingPolicy\":{\"includedPaths\":[{\"path\":\"/n/?\"}],"
                            "\"excludedPaths\":[{\"path\":\"/*\"}]}"));
    account_await_index(&account);
    sem_post(&draft_may_go_on);
    assert_ok(apply(ITEM_REPLACE, 3, 3));
    let_tail_grow_old();
    account_await_flushes(&account);
    assert_int_equal(stored_through(), ITEMS + 4);
    expect_the_changes();
    account_restart(&account);
    expect_the_changes();
    account_stop(&account);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(writes_and_queries_go_on),
        ON_ROCKSDB(a_stop_leaves_the_tail_to_the_log),
        ON_ROCKSDB(a_draft_from_before_a_reload_is_dropped),
        ON_ROCKSDB(a_draft_for_the_old_policy_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
