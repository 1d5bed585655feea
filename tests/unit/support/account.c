#include "support/account.h"

#include "support/check.h"

_Atomic uint64_t account_now_ms = 20000 * DAY_MS;

static uint64_t tell_time(void)
{
    return account_now_ms;
}

static void open_documents(struct account *account)
{
    faulty_store_init(&account->faults, account->site->store);
    account->host = (struct shard_host){.store = &account->faults.store,
                                        .writers = pool_new("writer", 2),
                                        .wall_ms = tell_time,
                                        .spread = DEFAULT_SPREAD};
    assert_ok(documents_open(&account->host, (struct documents_config){account->ranges},
                             &account->documents, &test_err));
}

static void call_catalog(struct account *account, struct catalog_op *change)
{
    struct shard_wait wait;
    shard_wait_begin(&wait);
    shard_wait_add(&wait, &change->op);
    documents_change_catalog(account->documents, change);
    shard_wait_end(&wait);
    test_err = change->op.err;
}

/* Its outcome goes to test_err. The caller releases what it returns. */
static struct resource *try_changing(struct account *account, enum catalog_action action,
                                     uint32_t number, enum resource_kind kind, struct slice text)
{
    struct catalog_op change = {.action = action, .number = number};
    if (text.ptr) {
        assert_ok(resource_parse(kind, text, &change.definition, &test_err));
    }
    call_catalog(account, &change);
    return change.definition;
}

static struct resource *change_catalog(struct account *account, enum catalog_action action,
                                       uint32_t number, enum resource_kind kind, struct slice text)
{
    struct resource *result = try_changing(account, action, number, kind, text);
    assert_ok(test_err.code);
    return result;
}

void account_start(struct account *account, struct site *site, size_t ranges,
                   struct slice container)
{
    *account = (struct account){.site = site, .ranges = ranges};
    open_documents(account);
    struct resource *database = change_catalog(account, CATALOG_CREATE, ACCOUNT_NUMBER,
                                               RESOURCE_DATABASE, SLICE("{\"id\":\"d\"}"));
    account->container =
        change_catalog(account, CATALOG_CREATE, database->number, RESOURCE_CONTAINER, container);
    resource_release(database);
}

void account_stop(struct account *account)
{
    resource_release(account->container);
    pool_free(account->host.writers);
    documents_close(account->documents);
}

void account_restart(struct account *account)
{
    uint32_t number = account->container->number;
    account_stop(account);
    site_reopen(account->site);
    open_documents(account);
    account->container = documents_find(account->documents, number);
    assert_non_null(account->container);
}

enum rc account_try_replacing(struct account *account, struct slice container)
{
    struct resource *old = account->container;
    struct resource *next =
        try_changing(account, CATALOG_REPLACE, old->number, RESOURCE_CONTAINER, container);
    bool replaced = test_err.code == RC_OK;
    account->container = replaced ? next : old;
    resource_release(replaced ? old : next);
    return test_err.code;
}

void account_replace_container(struct account *account, struct slice container)
{
    assert_ok(account_try_replacing(account, container));
}

void account_enable_outbox(struct account *account, const char *targets)
{
    struct catalog_op change = {
        .action = CATALOG_SET_OUTBOX,
        .number = account->container->number,
        .outbox = {.space = SLICE(""), .targets = slice_from(targets)},
    };
    call_catalog(account, &change);
    assert_ok(test_err.code);
    resource_release(account->container);
    account->container = change.definition;
}

void account_await_catalog(struct account *account)
{
    try_changing(account, CATALOG_DELETE, UINT32_MAX, RESOURCE_CONTAINER, SLICE_NONE);
    assert_int_equal(test_err.code, RC_NOT_FOUND);
}

void account_delete_container(struct account *account)
{
    change_catalog(account, CATALOG_DELETE, account->container->number, RESOURCE_CONTAINER,
                   SLICE_NONE);
}

struct item_operation *account_prepare(struct account *account, enum item_action action,
                                       const char *text, struct arena *arena)
{
    struct json *item = ARENA_NEW(arena, struct json);
    struct partition *partition = ARENA_NEW(arena, struct partition);
    assert_ok(json_parse(slice_from(text), arena, item, &test_err));
    assert_ok(
        partition_of_item(&account->container->settings.partitioning, item, partition, &test_err));
    struct item_request request = {action, partition, json_get_string(item, "id"), item};
    struct item_operation *operation = ARENA_NEW(arena, struct item_operation);
    item_operation_prepare(account->container, &request, arena, operation);
    assert_int_equal(operation->state, OPERATION_NOT_DONE);
    return operation;
}

enum rc account_apply(struct account *account, enum item_action action, const char *text)
{
    struct arena arena = {0};
    struct item_operation *operation = account_prepare(account, action, text, &arena);
    struct item_write write = account_write(account, &operation, 1, WRITE_EACH);
    if (write.op.err.code == RC_OK) {
        test_err = operation->err;
    }
    arena_free(&write.arena);
    arena_free(&arena);
    return test_err.code;
}

struct item_write account_write(struct account *account, struct item_operation **operations,
                                size_t count, enum write_mode mode)
{
    struct item_write write = {.container = account->container,
                               .range = operations[0]->address.range,
                               .mode = mode,
                               .operations = operations,
                               .count = count};
    item_write_call(&write);
    test_err = write.op.err;
    return write;
}

static bool should_pause(void *account)
{
    return ((struct account *)account)->pauses;
}

static bool must_stop(void *account)
{
    return ((struct account *)account)->stops;
}

enum rc account_search(struct account *account, const struct search_request *request,
                       size_t page_size, struct buffer *rows, struct reading_costs *costs)
{
    struct buffer continuation = {0};
    enum rc rc = RC_OK;
    buffer_byte(rows, '[');
    *costs = (struct reading_costs){0};
    account->pages = 0;
    account->most_rows_read = 0;
    do {
        struct query_page page = {.continuation = buffer_slice(&continuation),
                                  .max_rows = page_size,
                                  .max_bytes = 4 * MIB,
                                  .should_pause = should_pause,
                                  .must_stop = must_stop,
                                  .clock = account,
                                  .rows = rows};
        struct search_report report;
        rc = documents_search(account->documents, request, &page, &report, &test_err);
        assert_true(page.row_count <= page_size);
        account->pages++;
        account->most_rows_read = max_u64(account->most_rows_read, report.costs.index_rows);
        costs->index_rows += report.costs.index_rows;
        costs->items += report.costs.items;
        buffer_free(&report.path_indexes);
        buffer_free(&report.composite_indexes);
        buffer_free(&continuation);
        continuation = page.next;
    } while (rc == RC_OK && continuation.len > 0);
    buffer_free(&continuation);
    return rc;
}

enum rc account_query(struct account *account, const char *sql, size_t page_size,
                      struct buffer *rows, struct reading_costs *costs)
{
    struct arena arena = {0};
    struct search_request request = {.container = account->container};
    assert_ok(query_compile(slice_from(sql), &(struct json){0}, &arena, &request.query, &test_err));
    enum rc rc = account_search(account, &request, page_size, rows, costs);
    arena_free(&arena);
    return rc;
}

struct reading_costs account_expect(struct account *account, const char *sql, size_t page_size,
                                    const char *rows)
{
    struct buffer found = {0};
    struct reading_costs costs;
    assert_ok(account_query(account, sql, page_size, &found, &costs));
    assert_slice_is(slice_after(buffer_slice(&found), 1), rows);
    buffer_free(&found);
    return costs;
}

void account_await_index(struct account *account)
{
    /* Asking takes a turn of each range, and each turn takes the build a step on. */
    for (unsigned percent = 0; percent < 100;) {
        assert_ok(documents_index_progress(account->container, &percent, &test_err));
    }
}

void account_await_flushes(struct account *account)
{
    struct range_set *set = account->container->ranges;
    for (size_t i = 0; i < set->count; i++) {
        for (bool is_leaving = true; is_leaving; account_now_ms++) {
            account_await_index(account);
            struct index *index = range_share_index(&set->ranges[i]);
            is_leaving = index->leaving != NULL;
            index_release(index);
        }
    }
}
