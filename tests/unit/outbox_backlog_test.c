/* A range's tally of its outbox records, through moves, restarts and failed commits. */
#include "documents/outbox/records.h"
#include "support/account.h"

#define SENDING(id, target)                                                             \
    "{\"id\":\"" id "\",\"pk\":\"p\",\"$outbox\":[{\"id\":\"m\",\"to\":\"" target "\"," \
    "\"body\":1}]}"

static struct account account;

static void start(void **state)
{
    account_start(&account, *state, 1,
                  SLICE("{\"id\":\"c\",\"partitionKey\":{\"paths\":[\"/pk\"],\"version\":2}}"));
    account_enable_outbox(&account, "first,second");
}

/* Returns when it was written. */
static uint64_t send_later(const char *item)
{
    account_now_ms += HOUR_MS;
    assert_ok(account_apply(&account, ITEM_CREATE, item));
    return account_now_ms;
}

/* Moves the record that has waited longest. */
static void move_oldest(enum outbox_action action)
{
    struct range *range = account.container->ranges->ranges;
    struct backlog backlog;
    assert_ok(backlog_read(range, &backlog, &test_err));
    const struct lane_tally *oldest = backlog.lanes;
    for (size_t i = 1; i < backlog.lane_count; i++) {
        oldest = backlog.lanes[i].oldest_ms < oldest->oldest_ms ? &backlog.lanes[i] : oldest;
    }
    struct slice name = key_slice(&oldest->head);
    struct outbox_op op = {.container = account.container,
                           .range = range,
                           .action = action,
                           .names = &name,
                           .count = 1,
                           .reason = SLICE("refused")};
    assert_ok(outbox_op_call(&op, &test_err));
    assert_int_equal(op.found, 1);
    backlog_free(&backlog);
}

static void expect(struct backlog_totals expected)
{
    account_now_ms += SECOND_MS;
    account_await_index(&account); /* A turn, for the chores. */
    struct backlog_totals totals;
    assert_ok(backlog_total(account.container->ranges, &totals, &test_err));
    assert_int_equal(totals.waiting, expected.waiting);
    assert_int_equal(totals.parked, expected.parked);
    assert_int_equal(totals.oldest_ms, expected.oldest_ms);
}

static void it_follows_records_as_they_leave(void **state)
{
    start(state);
    expect((struct backlog_totals){0, 0, NEVER});
    uint64_t a_ms = send_later(SENDING("a", "first"));
    uint64_t b_ms = send_later(SENDING("b", "second"));
    uint64_t c_ms = send_later(SENDING("c", "first"));
    expect((struct backlog_totals){3, 0, a_ms});
    move_oldest(OUTBOX_FORGET);
    expect((struct backlog_totals){2, 0, b_ms});
    account_restart(&account);
    move_oldest(OUTBOX_PARK);
    expect((struct backlog_totals){1, 1, c_ms});
    move_oldest(OUTBOX_FORGET);
    expect((struct backlog_totals){0, 1, NEVER});
    account_stop(&account);
}

static void send_in_failing_commit(const char *item, enum commit_fate fate)
{
    account_await_index(&account); /* So that no chore is left to take the fault. */
    account.faults.next_commit = fate;
    assert_int_equal(account_apply(&account, ITEM_CREATE, item), RC_UNAVAILABLE);
}

static void it_counts_just_what_failed_commits_stored(void **state)
{
    start(state);
    uint64_t a_ms = send_later(SENDING("a", "first"));
    send_in_failing_commit(SENDING("lost", "second"), COMMIT_IS_LOST);
    send_in_failing_commit(SENDING("stored", "first"), COMMIT_IS_UNCERTAIN);
    send_later(SENDING("b", "first"));
    expect((struct backlog_totals){3, 0, a_ms});
    account_stop(&account);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(it_follows_records_as_they_leave),
        ON_BOTH_ENGINES(it_counts_just_what_failed_commits_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
