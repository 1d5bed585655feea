/* What an outside copy is sent, while writes, restarts and trimming come between its pages. */
#include "documents/delta.h"
#include "documents/search/deltas.h"
#include "support/account.h"
#include "support/dice.h"

enum {
    RANGES = 3,
    IDS = 40,
    MAX_ROWS = 2 * IDS,
    SMALL_PAGE = 200,
    STEPS = 300,
    STEPS_BETWEEN_RESTARTS = 100,
    STEPS_BETWEEN_COPIES = 45
};

#define CONTAINER \
    SLICE("{\"id\":\"c\",\"partitionKey\":{\"paths\":[\"/id\"],\"version\":2},\"defaultTtl\":-1}")

static struct account account;
static unsigned stored[IDS]; /* Each item's revision; 0 if it is absent. */

static struct {
    struct buffer cursor;
    struct delta last;
    size_t count;
    struct row {
        uint64_t key;
        size_t id;
        unsigned revision;
        bool has_expired;
    } rows[MAX_ROWS];
} copy;

static void start(void **state)
{
    memset(stored, 0, sizeof stored);
    account_start(&account, *state, RANGES, CONTAINER);
}

static void stop(void)
{
    buffer_free(&copy.cursor);
    account_stop(&account);
}

static void change(size_t id, unsigned revision, const char *more)
{
    char *text = mem_printf("{\"id\":\"%zu\",\"n\":%zu,\"revision\":%u%s}", id, id, revision, more);
    if (revision > 0 || stored[id] > 0) {
        assert_ok(account_apply(&account, revision > 0 ? ITEM_UPSERT : ITEM_DELETE, text));
    }
    stored[id] = revision;
    free(text);
}

/* Every removal must find its row, and no addition may. */
static void take_row(const struct delta_row *row, struct horizon horizon)
{
    size_t index = 0;
    while (index < copy.count && copy.rows[index].key != row->key) {
        index++;
    }
    assert_int_equal(index < copy.count, row->is_removed);
    if (row->is_removed) {
        copy.rows[index] = copy.rows[--copy.count];
        return;
    }
    struct arena arena = {0};
    struct json item;
    struct version version = {.written_ms = row->written_second * SECOND_MS, .ttl = row->ttl};
    assert_ok(json_parse(row->body, &arena, &item, &test_err));
    assert_true(copy.count < MAX_ROWS);
    copy.rows[copy.count++] = (struct row){row->key, (size_t)json_get_number(&item, "n"),
                                           (unsigned)json_get_number(&item, "revision"),
                                           horizon_has_passed(horizon, &version)};
    arena_free(&arena);
}

static void take_page(bool takes_aim)
{
    struct buffer page = {0};
    struct delta_request request = {account.container, buffer_slice(&copy.cursor), takes_aim,
                                    SMALL_PAGE};
    assert_ok(documents_read_delta(account.documents, &request, &page, &test_err));
    assert_ok(delta_decode(buffer_slice(&page), &copy.last, &test_err));
    copy.count = copy.last.starts_over ? 0 : copy.count;
    for (struct slice rows = copy.last.rows; rows.len > 0;) {
        struct delta_row row;
        assert_ok(delta_row_take(&rows, &row, &test_err));
        take_row(&row, copy.last.horizon);
    }
    buffer_set(&copy.cursor, copy.last.cursor);
    buffer_free(&page);
}

static void expect_revisions(const unsigned expected[IDS])
{
    unsigned copied[IDS] = {0};
    for (size_t i = 0; i < copy.count; i++) {
        assert_int_equal(copied[copy.rows[i].id], 0);
        copied[copy.rows[i].id] = copy.rows[i].has_expired ? 0 : copy.rows[i].revision;
    }
    assert_memory_equal(copied, expected, sizeof copied);
}

/* Returns whether it had to start over. */
static bool catch_up(void)
{
    take_page(true);
    bool started_over = copy.last.starts_over;
    while (!copy.last.is_whole) {
        take_page(false);
    }
    expect_revisions(stored);
    return started_over;
}

static void change_all(unsigned revision)
{
    for (size_t id = 0; id < IDS; id++) {
        change(id, revision, "");
    }
}

static void a_copy_is_right_whatever_comes_between_its_pages(void **state)
{
    struct dice dice = dice_new();
    size_t checks = 0;
    start(state);
    change_all(1);
    for (unsigned step = 0; step < STEPS; step++) {
        change(dice_below(&dice, IDS), dice_one_in(&dice, 3) ? 0 : step + 2, "");
        if (step % STEPS_BETWEEN_RESTARTS == 2) {
            account_restart(&account);
        }
        bool is_new = step % STEPS_BETWEEN_COPIES == 0;
        copy.cursor.len = is_new ? 0 : copy.cursor.len;
        take_page(true);
        assert_int_equal(copy.last.starts_over, is_new);
        if (copy.last.is_whole) {
            expect_revisions(stored);
            checks++;
        }
    }
    assert_in_range(checks, 1, STEPS - 1);
    stop();
}

static void catching_up_ends_at_the_moment_that_it_aimed_at(void **state)
{
    start(state);
    change_all(1);
    catch_up();
    change_all(2);
    unsigned aimed_at[IDS];
    memcpy(aimed_at, stored, sizeof stored);
    uint64_t later_changes = 0;
    for (take_page(true); !copy.last.is_whole; take_page(false)) {
        change(later_changes++ % IDS, 3, "");
    }
    expect_revisions(aimed_at);
    assert_true(later_changes > 0);
    assert_int_equal(copy.last.changes_left, later_changes);
    stop();
}

static void a_copy_that_is_older_than_the_logs_starts_over(void **state)
{
    start(state);
    change_all(1);
    catch_up();
    change(0, 0, "");
    assert_false(catch_up());
    change(1, 0, "");
    for (unsigned day = 0; day < 3; day++) {
        account_now_ms += 2 * DAY_MS;
        change(1, day + 2, "");
    }
    assert_true(catch_up());
    stop();
}

static void an_expired_item_is_sent_behind_the_horizon_until_it_is_removed(void **state)
{
    start(state);
    change(0, 1, "");
    change(1, 1, ",\"ttl\":3600");
    account_now_ms += 2 * HOUR_MS;
    stored[1] = 0;
    catch_up();
    assert_int_equal(copy.count, 2);
    change(1, 2, "");
    catch_up();
    assert_int_equal(copy.count, 2);
    stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(a_copy_is_right_whatever_comes_between_its_pages),
        ON_ROCKSDB(catching_up_ends_at_the_moment_that_it_aimed_at),
        ON_BOTH_ENGINES(a_copy_that_is_older_than_the_logs_starts_over),
        ON_ROCKSDB(an_expired_item_is_sent_behind_the_horizon_until_it_is_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
