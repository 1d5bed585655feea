#include "streams/streams.h"
#include "support/rig.h"

enum {
    SPACE = 1,
    HUB = 7,
    GROUP = 8,
    EVENT_SIZE = 1000,
    MAX_BATCH = 200
};

static const struct partition_id PARTITION = {HUB, SPACE, 0};

static struct rig *rig;
static struct streams *streams;
static struct shard *definer;
static uint64_t appended;

static void publish_list(uint32_t space, uint64_t last_number, const struct hub_definition *hub)
{
    streams_publish(streams, &(struct hub_list){space, definer, last_number, hub, hub ? 1 : 0});
}

static void publish(struct log_retention retention)
{
    static const uint64_t groups[] = {GROUP};
    struct hub_definition hub = {HUB, 2, retention, true, true, groups, COUNT_OF(groups)};
    publish_list(SPACE, GROUP, &hub);
    rig_run(rig);
}

static void open_streams(void **state)
{
    static const struct tenant_type without_hooks = {0};
    rig = rig_new(*state);
    assert_ok(shard_open(&rig->host, SPACE, &without_hooks, NULL, &definer, &test_err));
    assert_ok(streams_open(&rig->host, &streams, &test_err));
}

static void start(void **state, uint64_t max_age_ms, uint64_t max_bytes)
{
    appended = 0;
    open_streams(state);
    publish((struct log_retention){max_age_ms, max_bytes});
}

static void stop(void)
{
    rig_free(rig);
    streams_close(streams);
    shard_close(definer);
}

/* Each event starts with the sequence number that it should get. */
static enum rc append_as(struct producer_mark producer, size_t count)
{
    static char bodies[MAX_BATCH][EVENT_SIZE];
    struct slice events[MAX_BATCH];
    for (size_t i = 0; i < count; i++) {
        binary_store(bodies[i], appended + i, sizeof appended);
        events[i] = slice_of(bodies[i], EVENT_SIZE);
    }
    struct append_op request = {
        .partition = PARTITION, .events = events, .count = count, .producer = producer};
    rig_prepare(rig, &request.op);
    streams_append(streams, &request);
    return rig_outcome(rig, &request.op);
}

static void append(size_t count)
{
    assert_ok(append_as((struct producer_mark){0}, count));
    appended += count;
}

static struct partition_state state_now(void)
{
    struct watch_op watch = {.partition = PARTITION};
    rig_prepare(rig, &watch.op);
    streams_watch(streams, &watch);
    assert_ok(rig_outcome(rig, &watch.op));
    return watch.state;
}

/* Checks that the events run without a gap to the end of the state, and returns the first's number.
 */
static uint64_t read_all(struct partition_state state, uint64_t from, uint64_t not_before_ms)
{
    struct fetch_op fetch = {.state = state, .from = from, .not_before_ms = not_before_ms};
    uint64_t count = 0;
    uint64_t last = state.next - 1;
    fetch.max_bytes = 1;
    do {
        rig_prepare(rig, &fetch.op);
        streams_fetch(streams, &fetch);
        assert_ok(rig_outcome(rig, &fetch.op));
        for (struct reader events = {buffer_slice(&fetch.events)}; events.rest.len > 0; count++) {
            struct event event = event_take(&events);
            assert_int_equal(binary_load(event.message.ptr, sizeof appended), event.sequence);
            assert_true(count == 0 || event.sequence == last + 1);
            last = event.sequence;
        }
    } while (fetch.from < state.next);
    buffer_free(&fetch.events);
    assert_int_equal(last + 1, state.next);
    return state.next - count;
}

static void pass_time(uint64_t ms)
{
    rig_now_ms += ms;
    state_now();
}

static void a_reader_can_start_at_any_event_or_time(void **state)
{
    start(state, DAY_MS, UINT64_MAX);
    uint64_t began_ms = rig_now_ms;
    for (size_t batch = 0; batch < 5; batch++) {
        append(MAX_BATCH);
        rig_now_ms += SECOND_MS;
    }
    struct partition_state now = state_now();
    for (uint64_t from = 0; from <= appended; from += 50) {
        assert_int_equal(read_all(now, from, 0), from);
    }
    for (uint64_t batch = 0; batch < 5; batch++) {
        uint64_t enqueued_ms = began_ms + batch * SECOND_MS;
        assert_int_equal(read_all(now, 0, enqueued_ms), batch * MAX_BATCH);
        assert_int_equal(read_all(now, 0, enqueued_ms + 1), (batch + 1) * MAX_BATCH);
    }
    append(1);
    assert_int_equal(read_all(now, 0, 0), 0); /* It sees no further than its state. */
    stop();
}

static void times_never_go_back(void **state)
{
    start(state, DAY_MS, UINT64_MAX);
    append(1);
    uint64_t enqueued_ms = rig_now_ms;
    stop();
    open_streams(state);
    rig_now_ms = enqueued_ms - HOUR_MS;
    publish((struct log_retention){DAY_MS, UINT64_MAX});
    append(1);
    assert_int_equal(state_now().last_enqueued_ms, enqueued_ms);
    stop();
}

static void old_events_go_even_if_no_more_are_sent(void **state)
{
    start(state, HOUR_MS, UINT64_MAX);
    append(MAX_BATCH);
    pass_time(HOUR_MS / 2);
    append(MAX_BATCH);
    pass_time(HOUR_MS / 2 - 1);
    struct partition_state before = state_now();
    assert_int_equal(before.first, 0);
    pass_time(1);
    assert_int_equal(state_now().first, MAX_BATCH);
    assert_int_equal(read_all(before, 0, 0), MAX_BATCH); /* A reader that was overtaken. */
    pass_time(HOUR_MS / 2);
    assert_int_equal(state_now().first, appended);
    assert_int_equal(read_all(before, 0, 0), appended);
    assert_int_equal(rig_count_keys(rig, FAMILY_LOG), 0);
    append(1);
    assert_int_equal(read_all(state_now(), 0, 0), appended - 1);
    stop();
}

static void a_size_limit_keeps_at_least_that_much_and_little_more(void **state)
{
    const uint64_t limit = (uint64_t)1000 * EVENT_SIZE;
    start(state, DAY_MS, limit);
    for (size_t batch = 0; batch < 300; batch++) {
        append(10);
    }
    struct partition_state now = state_now();
    assert_in_range((now.next - now.first) * EVENT_SIZE, limit - limit / 100, limit + limit / 16);
    assert_int_equal(read_all(now, 0, 0), now.first);

    publish((struct log_retention){DAY_MS, limit / 10});
    for (size_t turn = 0; turn < 20; turn++) {
        pass_time(1);
    }
    now = state_now();
    assert_in_range((now.next - now.first) * EVENT_SIZE, limit / 11, limit / 7);
    stop();
}

static void a_failed_commit_leaves_no_gap_and_ends_readers(void **state)
{
    start(state, DAY_MS, UINT64_MAX);
    append(3);
    struct membership_op member = {.partition = PARTITION, .group = GROUP};
    rig_prepare(rig, &member.op);
    streams_join(streams, &member);
    rig_run(rig);
    assert_false(rig_is_answered(&member.op));

    rig->faults.next_commit = COMMIT_IS_LOST;
    assert_int_equal(append_as((struct producer_mark){0}, 5), RC_UNAVAILABLE);
    assert_int_equal(rig_outcome(rig, &member.op), RC_UNAVAILABLE);
    append(2);

    struct producer_mark numbered = {.is_numbered = true, .id = 1};
    rig->faults.next_commit = COMMIT_IS_UNCERTAIN;
    assert_int_equal(append_as(numbered, 4), RC_UNAVAILABLE);
    assert_ok(append_as(numbered, 4));
    appended += 4;
    assert_int_equal(state_now().next, appended);
    assert_int_equal(read_all(state_now(), 0, 0), 0);
    stop();
}

static void a_producers_numbers_wrap_and_it_is_forgotten_after_a_week(void **state)
{
    start(state, 30 * DAY_MS, UINT64_MAX);
    struct producer_mark before = {.is_numbered = true, .sequence = INT32_MAX - 1};
    struct producer_mark after = {.is_numbered = true, .sequence = 1};
    for (size_t attempt = 0; attempt < 2; attempt++) {
        assert_ok(append_as(before, 3));
        assert_ok(append_as(after, 1));
    }
    assert_int_equal(state_now().next, 4);
    after.sequence = 9;
    pass_time(7 * DAY_MS - 1);
    assert_fails(append_as(after, 1), RC_OUT_OF_ORDER, "must have the number 2");
    pass_time(31 * DAY_MS);
    assert_ok(append_as(after, 1));
    stop();
}

static void events_stay_until_their_namespace_has_spoken(void **state)
{
    start(state, DAY_MS, UINT64_MAX);
    append(MAX_BATCH);
    size_t keys = rig_count_keys(rig, FAMILY_LOG);
    stop();

    open_streams(state);
    publish_list(SPACE + 1, GROUP, NULL);
    publish_list(SPACE, HUB - 1, NULL); /* From a node that has yet to hear of the hub. */
    rig_now_ms += 2 * DAY_MS;
    rig_run(rig);
    assert_int_equal(rig_count_keys(rig, FAMILY_LOG), keys);

    /* The hub was deleted just before a crash. */
    publish_list(SPACE, GROUP, NULL);
    rig_run(rig);
    assert_int_equal(rig_count_keys(rig, FAMILY_LOG), 0);
    assert_fails(append_as((struct producer_mark){0}, 1), RC_NOT_FOUND, "deleted");
    stop();
}

static void keys_go_where_the_sdks_put_them(void **state UNUSED)
{
    static const struct {
        const char *key;
        uint32_t of_4;
        uint32_t of_32;
    } cases[] = {{"a", 0, 28}, {"device-1", 0, 4}, {"123456789012", 1, 21}, {"ключ", 2, 14}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(partition_for_key(slice_from(cases[i].key), 4), cases[i].of_4);
        assert_int_equal(partition_for_key(slice_from(cases[i].key), 32), cases[i].of_32);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(a_reader_can_start_at_any_event_or_time),
        ON_ROCKSDB(times_never_go_back),
        ON_BOTH_ENGINES(old_events_go_even_if_no_more_are_sent),
        ON_ROCKSDB(a_size_limit_keeps_at_least_that_much_and_little_more),
        ON_BOTH_ENGINES(a_failed_commit_leaves_no_gap_and_ends_readers),
        ON_ROCKSDB(a_producers_numbers_wrap_and_it_is_forgotten_after_a_week),
        ON_BOTH_ENGINES(events_stay_until_their_namespace_has_spoken),
        cmocka_unit_test(keys_go_where_the_sdks_put_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
