/* Random items, policies, writes, restarts and failed commits. Whatever the indexes make of a
 * query, it must equal what a look at every item gives, and so must the change feed. */
#include "documents/read.h"
#include "documents/search/feed.h"
#include "support/account.h"
#include "support/check.h"
#include "support/item_model.h"

enum {
#ifdef __SANITIZE_ADDRESS__
    ROUNDS = 20,
#else
    ROUNDS = 40,
#endif
    WRITES_PER_ROUND = 25,
    QUERIES_PER_ROUND = 15
};

struct trial {
    struct dice dice;
    struct account account;
    struct item_model model;
    unsigned hash_version;
    bool expires;
    size_t answered_queries;
    size_t indexed_queries;
};

static struct partition partition_numbered(const struct trial *trial, size_t number,
                                           struct json *value, struct arena *arena)
{
    const char name[] = {'p', (char)('0' + number)};
    *value = (struct json){.type = JSON_STRING, .text = arena_copy(arena, slice_of(name, 2))};
    struct partition partition;
    assert_ok(partition_from_values(&trial->account.container->settings.partitioning, value, 1,
                                    &partition, &test_err));
    return partition;
}

/* Takes the item from the store, since a commit that failed may have happened. */
static void copy_to_model(struct trial *trial, struct item_address address, size_t partition,
                          struct model_item *item)
{
    struct account *account = &trial->account;
    struct arena arena = {0};
    struct version version;
    enum rc rc = item_read(account->documents, address, &arena, &version, &test_err);
    while (rc == RC_UNAVAILABLE) {
        documents_open_range(address.range, account->container, &test_err);
        rc = item_read(account->documents, address, &arena, &version, &test_err);
    }
    item->exists = rc != RC_NOT_FOUND;
    if (item->exists) {
        assert_ok(rc);
        item->partition = partition;
        item->number = item_number(address.range, &version);
        item->expires_ms = version_expires_ms(&version, account->container->settings.default_ttl);
        item->text.len = 0;
        item_write_json(&item->text, account->container, address.range, &version);
    }
    arena_free(&arena);
}

static void write_something(struct trial *trial)
{
    enum {
        MAX_OPERATIONS = 3
    };
    static const enum item_action actions[] = {ITEM_UPSERT, ITEM_UPSERT, ITEM_UPSERT, ITEM_CREATE,
                                               ITEM_DELETE};
    struct dice *dice = &trial->dice;
    struct arena arena = {0};
    struct json key;
    size_t number = dice_below(dice, RANDOM_PARTITIONS);
    struct partition partition = partition_numbered(trial, number, &key, &arena);
    struct item_operation operations[MAX_OPERATIONS];
    struct item_operation *pointers[MAX_OPERATIONS];
    size_t ids[MAX_OPERATIONS];
    size_t count = 1 + dice_below(dice, MAX_OPERATIONS);
    for (size_t i = 0; i < count; i++) {
        struct buffer text = {0};
        struct json *item = ARENA_NEW(&arena, struct json);
        ids[i] = dice_below(dice, RANDOM_IDS);
        random_item(&text, dice, number, ids[i]);
        assert_ok(json_parse(buffer_slice(&text), &arena, item, &test_err));
        buffer_free(&text);
        struct item_request request = {actions[dice_below(dice, COUNT_OF(actions))], &partition,
                                       json_get_string(item, "id"), item};
        item_operation_prepare(trial->account.container, &request, &arena, &operations[i]);
        assert_int_equal(operations[i].state, OPERATION_NOT_DONE);
        pointers[i] = &operations[i];
    }
    enum write_mode mode = dice_one_in(dice, 2) ? WRITE_ALL_OR_NOTHING : WRITE_EACH;
    struct item_write write = account_write(&trial->account, pointers, count, mode);
    for (size_t i = 0; i < count; i++) {
        copy_to_model(trial, operations[i].address, number,
                      &trial->model.items[number * RANDOM_IDS + ids[i]]);
    }
    arena_free(&write.arena);
    arena_free(&arena);
}

static void check_a_query(struct trial *trial)
{
    static const size_t page_sizes[] = {1, 3, 10, 1000};
    struct dice *dice = &trial->dice;
    struct arena arena = {0};
    struct buffer text = {0};
    struct buffer found = {0};
    struct buffer expected = {0};
    struct search_request request = {.container = trial->account.container};
    struct json key;
    size_t partition = dice_one_in(dice, 5) ? dice_below(dice, RANDOM_PARTITIONS) : ANY_PARTITION;
    if (partition != ANY_PARTITION) {
        partition_numbered(trial, partition, &key, &arena);
        request.scope = (struct scope){.key = &key, .key_levels = 1};
    }
    random_query(&text, dice);
    assert_ok(
        query_compile(buffer_slice(&text), &(struct json){0}, &arena, &request.query, &test_err));

    size_t page_size = page_sizes[dice_below(dice, COUNT_OF(page_sizes))];
    trial->account.pauses = dice_one_in(dice, 4);
    struct reading_costs costs;
    enum rc rc = account_search(&trial->account, &request, page_size, &found, &costs);
    if (rc == RC_INVALID) {
        assert_contains(slice_from(test_err.text), "order");
    } else {
        assert_ok(rc);
        item_model_query(&trial->model, request.query, partition, account_now_ms, &expected);
        if (!slice_equal(buffer_slice(&found), buffer_slice(&expected))) {
            print_error("%.*s\nin partition %zu, %zu to a page, of %s\n",
                        SLICE_ARG(buffer_slice(&text)), partition, page_size,
                        request.container->settings.text.ptr);
        }
        assert_slice_equal(buffer_slice(&found), buffer_slice(&expected));
        trial->answered_queries++;
        trial->indexed_queries += costs.index_rows > 0 ? 1 : 0;
    }
    buffer_free(&text);
    buffer_free(&found);
    buffer_free(&expected);
    arena_free(&arena);
}

static size_t count_in_feed(struct trial *trial, struct range *range, struct buffer *rows)
{
    struct feed_page page = {.start = FEED_FROM_BEGINNING};
    size_t count = 0;
    while (!page.caught_up) {
        page = (struct feed_page){.container = trial->account.container,
                                  .places = range_places(range),
                                  .start = page.start,
                                  .place = page.place,
                                  .max_rows = 1 + dice_below(&trial->dice, 30),
                                  .max_bytes = MIB,
                                  .should_pause = never,
                                  .rows = rows};
        assert_ok(documents_read_feed(trial->account.documents, &page, &test_err));
        page.start = FEED_FROM_PLACE;
        count += page.row_count;
    }
    return count;
}

static void check_the_feed(struct trial *trial)
{
    struct range_set *set = trial->account.container->ranges;
    struct buffer rows = {0};
    size_t count = 0;
    buffer_byte(&rows, '[');
    for (size_t i = 0; i < set->count; i++) {
        count += count_in_feed(trial, &set->ranges[i], &rows);
    }
    for (size_t i = 0; i < COUNT_OF(trial->model.items); i++) {
        const struct model_item *item = &trial->model.items[i];
        if (item->exists && item->expires_ms > account_now_ms) {
            /* The feed adds a property at the end. */
            assert_non_null(memmem(rows.data, rows.len, item->text.data, item->text.len - 1));
            count--;
        }
    }
    assert_int_equal(count, 0);
    buffer_free(&rows);
}

static void change_the_policy(struct trial *trial)
{
    struct buffer text = {0};
    random_container(&text, &trial->dice, trial->hash_version, trial->expires);
    account_replace_container(&trial->account, buffer_slice(&text));
    buffer_free(&text);
}

static void write_through_a_fault(struct trial *trial)
{
    struct account *account = &trial->account;
    account->faults.next_commit =
        dice_one_in(&trial->dice, 2) ? COMMIT_IS_LOST : COMMIT_IS_UNCERTAIN;
    while (account->faults.next_commit != COMMIT_WORKS) {
        write_something(trial);
    }
    /* Another range's upkeep may have met the fault, and its shard reloads at its next op. */
    struct range_set *set = account->container->ranges;
    for (size_t i = 0; i < set->count; i++) {
        assert_ok(documents_open_range(&set->ranges[i], account->container, &test_err));
    }
}

static void play_round(struct trial *trial)
{
    struct dice *dice = &trial->dice;
    /* Past a minute, each range stores its tail. */
    account_now_ms += dice_one_in(dice, 3) ? 2 * MINUTE_MS : SECOND_MS;
    if (dice_one_in(dice, 4)) {
        change_the_policy(trial);
    }
    for (size_t i = 0; i < WRITES_PER_ROUND; i++) {
        write_something(trial);
        if (i < QUERIES_PER_ROUND) {
            check_a_query(trial);
        }
    }
    if (dice_one_in(dice, 4)) {
        write_through_a_fault(trial);
    }
    if (dice_one_in(dice, 8)) {
        account_restart(&trial->account);
    }
    check_a_query(trial);
    check_the_feed(trial);
}

static void run_trial(struct site *site, size_t ranges, unsigned hash_version, bool expires)
{
    struct trial *trial = NEW(struct trial);
    *trial = (struct trial){.dice = dice_new(), .hash_version = hash_version, .expires = expires};
    struct buffer text = {0};
    random_container(&text, &trial->dice, hash_version, expires);
    account_start(&trial->account, site, ranges, buffer_slice(&text));
    buffer_free(&text);
    for (size_t round = 0; round < ROUNDS; round++) {
        play_round(trial);
    }
    assert_true(trial->answered_queries > ROUNDS * QUERIES_PER_ROUND / 2);
    assert_true(trial->indexed_queries > trial->answered_queries / 3);
    account_stop(&trial->account);
    item_model_free(&trial->model);
    free(trial);
}

static void on_one_range(void **state)
{
    run_trial(*state, 1, 2, false);
}

static void on_five_ranges(void **state)
{
    run_trial(*state, 5, 1, false);
}

static void while_items_expire(void **state)
{
    run_trial(*state, 5, 2, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(on_one_range),
        ON_BOTH_ENGINES(on_five_ranges),
        ON_BOTH_ENGINES(while_items_expire),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
