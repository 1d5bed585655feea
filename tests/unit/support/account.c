#include "support/account.h"

#include "base/inbox.h"
#include "support/check.h"
#include "support/item_model.h"

_Atomic uint64_t account_now_ms = 20000 * DAY_MS;

static uint64_t tell_time(void)
{
    return account_now_ms;
}

static void open_documents(struct account *account)
{
    faulty_store_init(&account->faults, account->site->store);
    account->host = (struct shard_host){
        .store = &account->faults.store, .writers = pool_new("writer", 2), .wall_ms = tell_time};
    assert_ok(documents_open(&account->host, (struct documents_config){account->ranges},
                             &account->documents, &test_err));
}

static void note_answer(struct shard_op *op)
{
    op->reply_to = NULL;
}

static void address(struct shard_op *op, struct inbox *inbox)
{
    inbox_init(inbox);
    op->reply_to = &inbox->executor;
    op->done = note_answer;
}

static void await(struct shard_op *op, struct inbox *inbox)
{
    while (op->reply_to) {
        inbox_run(inbox);
    }
    inbox_destroy(inbox);
    test_err = op->err;
}

static struct resource *change_catalog(struct account *account, enum catalog_action action,
                                       uint32_t number, enum resource_kind kind, struct slice text)
{
    struct catalog_op change = {.action = action, .number = number};
    struct inbox inbox;
    if (text.ptr) {
        assert_ok(resource_parse(kind, text, &change.definition, &test_err));
    }
    address(&change.op, &inbox);
    documents_change_catalog(account->documents, &change);
    await(&change.op, &inbox);
    assert_ok(change.op.err.code);
    return change.definition;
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

void account_replace_container(struct account *account, struct slice container)
{
    struct resource *old = account->container;
    account->container =
        change_catalog(account, CATALOG_REPLACE, old->number, RESOURCE_CONTAINER, container);
    resource_release(old);
}

void account_delete_container(struct account *account)
{
    change_catalog(account, CATALOG_DELETE, account->container->number, RESOURCE_CONTAINER,
                   SLICE_NONE);
}

struct item_write account_write(struct account *account, struct item_operation **operations,
                                size_t count, enum write_mode mode)
{
    struct item_write write = {.container = account->container,
                               .range = operations[0]->address.range,
                               .mode = mode,
                               .operations = operations,
                               .count = count};
    struct inbox inbox;
    address(&write.op, &inbox);
    item_write_submit(&write);
    await(&write.op, &inbox);
    return write;
}

enum rc account_search(struct account *account, const struct search_request *request,
                       size_t page_size, struct buffer *rows, struct reading_costs *costs)
{
    struct buffer continuation = {0};
    enum rc rc = RC_OK;
    buffer_byte(rows, '[');
    *costs = (struct reading_costs){0};
    do {
        struct query_page page = {.continuation = buffer_slice(&continuation),
                                  .max_rows = page_size,
                                  .max_bytes = 4 * MIB,
                                  .should_pause = never,
                                  .must_stop = never,
                                  .rows = rows};
        struct search_report report;
        rc = documents_search(account->documents, request, &page, &report, &test_err);
        assert_true(page.row_count <= page_size);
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

void account_await_index(struct account *account)
{
    /* Asking takes a turn of each range, and each turn takes the build a step on. */
    for (unsigned percent = 0; percent < 100;) {
        assert_ok(documents_index_progress(account->container, &percent, &test_err));
    }
}
