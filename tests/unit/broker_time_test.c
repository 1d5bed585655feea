/* What the passing of time does: idle deletion, the duplicate window, and expiry. */
#include "support/mail.h"

static const uint64_t IDLE_MS = 5 * MINUTE_MS;

static uint64_t create_idling(enum entity_kind kind, const char *path, bool has_sessions)
{
    struct entity_settings settings = entity_settings_default(kind);
    settings.idle_ms = IDLE_MS;
    settings.lock_ms = IDLE_MS;
    settings.requires_session = has_sessions;
    return namespace_create(kind, path, settings);
}

/* Looking at an entity is not a use of it. */
static void check_deleted_after(const char *path, uint64_t ms)
{
    rig_now_ms += ms - 1;
    assert_true(namespace_has(path));
    rig_now_ms += 1;
    assert_false(namespace_has(path));
}

static void an_idle_queue_goes_with_its_messages(void **state)
{
    namespace_start(*state);
    uint64_t queue = create_idling(ENTITY_QUEUE, "q", false);
    rig_now_ms += IDLE_MS - 1;
    send_letters(queue, "ab");
    rig_now_ms += IDLE_MS - 1;
    assert_slice_is(take_up_to(active_of(queue), 1), "a");
    check_deleted_after("q", IDLE_MS);
    namespace_check_empty();
    namespace_stop();
}

static void time_spent_down_is_not_idle_time(void **state)
{
    namespace_start(*state);
    create_idling(ENTITY_QUEUE, "q", false);
    namespace_stop();
    rig_now_ms += DAY_MS;
    namespace_start(*state);
    check_deleted_after("q", IDLE_MS);
    namespace_stop();
}

static void waiting_receivers_and_scheduled_messages_keep_a_queue(void **state)
{
    namespace_start(*state);
    uint64_t watched = create_idling(ENTITY_QUEUE, "watched", false);
    uint64_t planned = create_idling(ENTITY_QUEUE, "planned", false);
    struct receive_op waiter;
    start_waiting(&waiter, dead_letters_of(watched), 1);
    assert_ok(send_letter(planned, LETTER("a", .due_ms = rig_now_ms + DAY_MS)));
    rig_now_ms += DAY_MS;
    assert_true(namespace_has("watched"));
    assert_int_equal(namespace_describe("planned").counts.active, 1);

    struct stop_waiting_op stop = {.source = waiter.waiting.source, .waiting = &waiter.waiting};
    assert_ok(PERFORM(broker_stop_waiting, &stop, op));
    check_deleted_after("watched", IDLE_MS);
    assert_false(namespace_has("planned"));
    namespace_stop();
}

static void a_queue_that_forwards_is_never_idle(void **state)
{
    namespace_start(*state);
    namespace_create_plain(ENTITY_QUEUE, "target");
    struct entity_settings settings = entity_settings_default(ENTITY_QUEUE);
    settings.idle_ms = IDLE_MS;
    settings.forward_to = SLICE("target");
    namespace_create(ENTITY_QUEUE, "source", settings);
    rig_now_ms += DAY_MS;
    assert_true(namespace_has("source"));
    namespace_stop();
}

static void a_topic_lives_by_its_subscriptions_and_not_they_by_it(void **state)
{
    namespace_start(*state);
    uint64_t topic = create_idling(ENTITY_TOPIC, "t", false);
    uint64_t read = create_idling(ENTITY_SUBSCRIPTION, "t:read", false);
    create_idling(ENTITY_SUBSCRIPTION, "t:unread", false);
    namespace_create_plain(ENTITY_SUBSCRIPTION, "t:lasting");
    rig_now_ms += IDLE_MS - MINUTE_MS;
    send_letters(topic, "ab");
    take_up_to(active_of(read), 1);
    check_deleted_after("t:unread", MINUTE_MS);

    assert_slice_is(take_up_to(active_of(read), 1), "b");
    check_deleted_after("t", IDLE_MS);
    assert_false(namespace_has("t:lasting"));
    namespace_check_empty();
    namespace_stop();
}

static uint64_t create_detecting(uint64_t window_ms, bool partitioned)
{
    struct entity_settings settings = entity_settings_default(ENTITY_QUEUE);
    settings.detects_duplicates = true;
    settings.duplicate_window_ms = window_ms;
    settings.partitioned = partitioned;
    return namespace_create(ENTITY_QUEUE, "q", settings);
}

static bool is_accepted_as_new(uint64_t queue, struct letter letter)
{
    assert_ok(send_letter(queue, letter));
    return take_up_to(active_of(queue), 1).len > 0;
}

/* An id comes in every few minutes, so at every point of a generation. */
static void an_id_is_remembered_for_its_window_and_then_forgotten(void **state)
{
    enum {
        STEPS_PER_WINDOW = 5,
        STEPS = 4 * STEPS_PER_WINDOW
    };
    const uint64_t step_ms = 3 * MINUTE_MS;
    const uint64_t window_ms = STEPS_PER_WINDOW * step_ms;
    char ids[STEPS][2] = {0};
    namespace_start(*state);
    uint64_t queue = create_detecting(window_ms, false);
    size_t keys_without_ids = rig_count_keys(space.rig, FAMILY_DATA);

    for (size_t step = 0; step < STEPS; step++) {
        ids[step][0] = (char)('a' + step);
        rig_now_ms += step_ms - 1;
        for (size_t age = 1; age <= min_u64(step, STEPS_PER_WINDOW); age++) {
            assert_false(is_accepted_as_new(queue, LETTER("x", .id = ids[step - age])));
        }
        rig_now_ms += 1;
        if (step % 3 == 0) {
            namespace_restart();
        }
        if (step >= STEPS_PER_WINDOW) {
            assert_true(is_accepted_as_new(queue, LETTER("x", .id = ids[step - STEPS_PER_WINDOW])));
        }
        assert_true(is_accepted_as_new(queue, LETTER("x", .id = ids[step])));
    }
    for (size_t generation = 0; generation < 2; generation++) {
        rig_now_ms += window_ms;
        namespace_turn();
    }
    assert_int_equal(rig_count_keys(space.rig, FAMILY_DATA), keys_without_ids);
    namespace_stop();
}

static void partitions_have_ids_of_their_own(void **state)
{
    namespace_start(*state);
    uint64_t queue = create_detecting(MINUTE_MS, true);
    assert_true(is_accepted_as_new(queue, LETTER("x", .id = "bc", .session = "a")));
    assert_true(is_accepted_as_new(queue, LETTER("x", .id = "bc", .session = "b")));
    assert_true(is_accepted_as_new(queue, LETTER("x", .id = "c", .session = "ab")));
    assert_false(is_accepted_as_new(queue, LETTER("x", .id = "bc", .session = "a")));
    namespace_stop();
}

static void a_message_that_outlived_its_time_under_a_lock_expires_after_a_restart(void **state)
{
    namespace_start(*state);
    uint64_t queue = namespace_create_plain(ENTITY_QUEUE, "q");
    send_letters(queue, "a");
    assert_ok(send_letter(queue, LETTER("b", .ttl_ms = SECOND_MS)));
    assert_slice_is(receive_all(active_of(queue)), "ab");
    rig_now_ms += SECOND_MS;
    assert_int_equal(namespace_describe("q").counts.active, 2);
    namespace_restart();
    assert_int_equal(namespace_describe("q").counts.active, 1);
    namespace_stop();
}

static void messages_that_are_put_back_expire_and_let_later_ones_expire(void **state)
{
    namespace_start(*state);
    uint64_t queue = namespace_create_plain(ENTITY_QUEUE, "q");
    send_letters(queue, "a");
    assert_ok(send_letter(queue, LETTER("b", .ttl_ms = SECOND_MS)));
    assert_slice_is(take_up_to(active_of(queue), 2), "ab");
    rig_now_ms += SECOND_MS;
    start_putting_back(&received, 0);
    start_putting_back(&received, 1);
    assert_ok(send_letter(queue, LETTER("c", .ttl_ms = MINUTE_MS)));
    assert_int_equal(namespace_describe("q").counts.active, 2);
    rig_now_ms += MINUTE_MS;
    assert_int_equal(namespace_describe("q").counts.active, 1);
    namespace_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH_ENGINES(an_idle_queue_goes_with_its_messages),
        ON_ROCKSDB(time_spent_down_is_not_idle_time),
        ON_ROCKSDB(waiting_receivers_and_scheduled_messages_keep_a_queue),
        ON_ROCKSDB(a_queue_that_forwards_is_never_idle),
        ON_ROCKSDB(a_topic_lives_by_its_subscriptions_and_not_they_by_it),
        ON_BOTH_ENGINES(an_id_is_remembered_for_its_window_and_then_forgotten),
        ON_ROCKSDB(partitions_have_ids_of_their_own),
        ON_ROCKSDB(a_message_that_outlived_its_time_under_a_lock_expires_after_a_restart),
        ON_ROCKSDB(messages_that_are_put_back_expire_and_let_later_ones_expire),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
