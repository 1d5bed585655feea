#include "audit/log.h"
#include "support/check.h"
#include "support/site.h"

#include <stdatomic.h>

static const struct audit_retention RETENTION = {DAY_MS, 3};

static _Atomic uint64_t now_ms;
static struct shard_host host;
static struct audit_log audit;

static uint64_t told_time(void)
{
    return now_ms;
}

static void start(void **state)
{
    const struct site *site = *state;
    host = (struct shard_host){site->store, pool_new("writer", 1), .wall_ms = told_time};
    assert_ok(audit_log_open(&audit, &host, RETENTION, &test_err));
}

static void stop(void)
{
    pool_free(host.writers);
    shard_close(audit.shard);
}

static void store(uint64_t id, bool is_final)
{
    char *json = mem_printf("{\"is\":\"%c%s\"}", (char)('a' + id), is_final ? " ended" : "");
    assert_ok(audit_log_store(&audit, &(struct audit_version){id, is_final, slice_from(json)}, 1,
                              &test_err));
    free(json);
}

static void assert_lists(const char *expected)
{
    struct buffer list = {0};
    assert_ok(audit_log_list(&audit, (struct audit_page){UINT64_MAX, 10}, &list, &test_err));
    assert_slice_is(buffer_slice(&list), expected);
    buffer_free(&list);
}

static void storing_again_neither_repeats_an_entry_nor_undoes_its_outcome(void **state)
{
    start(state);
    store(0, false);
    store(1, false);
    store(1, false);
    store(0, true);
    stop();
    start(state);
    store(0, false);
    assert_lists("[{\"number\":2,\"is\":\"b\"},{\"number\":1,\"is\":\"a ended\"}]");
    stop();
}

static void entries_go_by_count_and_by_age(void **state)
{
    start(state);
    for (uint64_t id = 0; id < 4; id++) {
        now_ms = id * HOUR_MS;
        store(id, false);
    }
    assert_lists(
        "[{\"number\":4,\"is\":\"d\"},{\"number\":3,\"is\":\"c\"},{\"number\":2,\"is\":\"b\"}]");
    stop();
    now_ms = DAY_MS + 2 * HOUR_MS;
    start(state);
    assert_lists("[{\"number\":4,\"is\":\"d\"}]");
    now_ms += DAY_MS;
    store(0, false); /* Its id went with it. */
    assert_lists("[{\"number\":5,\"is\":\"a\"}]");
    stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(storing_again_neither_repeats_an_entry_nor_undoes_its_outcome),
        ON_BOTH_ENGINES(entries_go_by_count_and_by_age),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
