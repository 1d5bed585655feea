/* The parts of lag that follow the clock. */
#include "base/inbox.h"
#include "broker/administration.h"
#include "checkpoints/lag.h"
#include "server/namespaces.h"
#include "server/provision.h"
#include "streams/streams.h"
#include "support/site.h"

#include <stdatomic.h>

static _Atomic uint64_t now_ms = 20000 * DAY_MS;
static struct region region;
static struct inbox inbox;

static uint64_t tell_time(void)
{
    return now_ms;
}

static void note_answer(struct shard_op *op)
{
    op->done = NULL;
}

static void prepare(struct shard_op *op)
{
    op->reply_to = &inbox.executor;
    op->done = note_answer;
}

static void expect_success(struct shard_op *op)
{
    while (op->done) {
        inbox_run(&inbox);
    }
    test_err = op->err;
    assert_ok(op->err.code);
}

static struct partition_id create_hub(void)
{
    struct entity_op hub = {
        .action = ADMINISTER_CREATE,
        .name.name = SLICE("hub"),
        .kind = ENTITY_HUB,
        .settings = entity_settings_default(ENTITY_HUB),
    };
    hub.settings.partition_count = 1;
    prepare(&hub.op);
    broker_administer(region.namespaces.items->broker, &hub);
    expect_success(&hub.op);
    arena_free(&hub.arena);
    return (struct partition_id){.hub = hub.description.number, .space = SHARD_DEFAULT_NAMESPACE};
}

static void append_event(struct partition_id partition)
{
    struct append_op append = {.partition = partition, .events = &SLICE("event"), .count = 1};
    prepare(&append.op);
    streams_append(region.streams, &append);
    expect_success(&append.op);
}

static void write_blob(enum blob_action action, const char *name, const char *key,
                       const char *value)
{
    struct arena arena = {0};
    struct buffer metadata = {0};
    pair_put(&metadata, (struct pair){slice_from(key), slice_from(value)});
    struct blob_op blob = {
        .action = action,
        .container = SLICE("box"),
        .name = slice_from(name),
        .metadata = buffer_slice(&metadata),
        .arena = &arena,
    };
    prepare(&blob.op);
    checkpoints_submit(region.checkpoints, &blob);
    expect_success(&blob.op);
    buffer_free(&metadata);
    arena_free(&arena);
}

static enum rc describe_lag(void *context, const struct lag *lag, UNUSED struct err *err)
{
    buffer_printf(context, "%d events, %d s, owner '%.*s'", (int)lag->events,
                  (int)(lag->age_ms / SECOND_MS), SLICE_ARG(lag->owner));
    return RC_OK;
}

static void expect_lag(const char *expected)
{
    struct buffer text = {0};
    struct lag_query query = {
        .checkpoints = region.checkpoints,
        .namespaces = &region.namespaces,
        .wall_ms = tell_time,
        .visit = describe_lag,
        .context = &text,
    };
    assert_ok(lag_measure(&query, &test_err));
    assert_slice_is(buffer_slice(&text), expected);
    buffer_free(&text);
}

static void a_backlog_ages_and_a_claim_lapses(void **state)
{
    struct site *site = *state;
    struct declarations declarations = {0};
    inbox_init(&inbox);
    assert_ok(declarations_read(NULL, 0, &declarations, &test_err));
    assert_ok(region_open(&region, site->store,
                          (struct region_config){{1}, tell_time, DEFAULT_SPREAD}, &test_err));
    site->store = NULL; /* The region has it now. */
    assert_ok(namespaces_open(&region, &declarations, SLICE("key"), &test_err));
    assert_ok(provision(&region, &declarations, &test_err));
    expect_lag("");

    struct partition_id partition = create_hub();
    append_event(partition);
    now_ms += 10 * SECOND_MS;
    append_event(partition);
    write_blob(CONTAINER_CREATE, NULL, "team", "orders");
    write_blob(BLOB_PUT, "host/hub/$default/ownership/0", "ownerid", "me");
    expect_lag("2 events, 10 s, owner 'me'");

    now_ms += 179 * SECOND_MS;
    write_blob(BLOB_PUT, "host/hub/$default/checkpoint/0", "sequencenumber", "0");
    expect_lag("1 events, 179 s, owner 'me'");
    now_ms += SECOND_MS;
    expect_lag("1 events, 180 s, owner ''");
    now_ms -= HOUR_MS;
    expect_lag("1 events, 0 s, owner 'me'");

    region_close(&region);
    declarations_free(&declarations);
    inbox_destroy(&inbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_BOTH_ENGINES(a_backlog_ages_and_a_claim_lapses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
