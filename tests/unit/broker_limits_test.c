/* What an entity's status and size allow. */
#include "support/mail.h"

static uint64_t create_small(enum entity_kind kind, const char *path, bool has_sessions)
{
    struct entity_settings settings = entity_settings_default(kind);
    settings.max_megabytes = 1;
    settings.requires_session = has_sessions;
    return namespace_create(kind, path, settings);
}

static enum rc open_for(const char *path, enum purpose purpose)
{
    struct open_op open = {.name = name_at(path), .purpose = purpose};
    return PERFORM(broker_open_entity, &open, op);
}

static void check_unreadable(struct source source)
{
    const char *const words = "disabled for receiving";
    struct receive_op receive = {.waiting.source = source, .max_count = 1};
    struct receive_deferred_op deferred = {.source = source};
    struct peek_op peek = {.source = source, .max_count = 1};
    struct purge_op purge = {.source = source, .enqueued_before_ms = NEVER, .max_count = 1};
    assert_fails(PERFORM(broker_receive, &receive, waiting.op), RC_DISABLED, words);
    assert_fails(PERFORM(broker_receive_deferred, &deferred, op), RC_DISABLED, words);
    assert_fails(PERFORM(broker_peek, &peek, op), RC_DISABLED, words);
    assert_fails(PERFORM(broker_purge, &purge, op), RC_DISABLED, words);
}

static void each_status_bars_its_own_direction(void **state)
{
    namespace_start(*state);
    uint64_t queue = namespace_create_plain(ENTITY_QUEUE, "q");
    for (enum entity_status status = 0; status < STATUS_COUNT; status++) {
        enum rc of_sending = status & STATUS_SEND_DISABLED ? RC_DISABLED : RC_OK;
        enum rc of_receiving = status & STATUS_RECEIVE_DISABLED ? RC_DISABLED : RC_OK;
        namespace_set_status("q", status);
        namespace_restart();
        assert_int_equal(open_for("q", FOR_SENDING), of_sending);
        assert_int_equal(open_for("q", FOR_RECEIVING), of_receiving);
        assert_ok(open_for("q", FOR_MANAGING));
        assert_int_equal(send_letter(queue, LETTER("a")), of_sending);
        if (of_receiving == RC_OK) {
            assert_slice_is(receive_all(active_of(queue)), "a");
        } else {
            check_unreadable(active_of(queue));
            check_unreadable(dead_letters_of(queue));
        }
    }
    assert_int_equal(namespace_describe("q").counts.active, 2);
    namespace_stop();
}

static void disabling_a_topic_ends_waits_and_leaves_locks(void **state)
{
    namespace_start(*state);
    uint64_t topic = namespace_create_plain(ENTITY_TOPIC, "t");
    uint64_t subscription = create_small(ENTITY_SUBSCRIPTION, "t:s", true);
    assert_ok(send_letter(topic, LETTER("a", .session = "s")));
    struct source session = accept_session(subscription, NULL);
    assert_slice_is(receive_all(session), "a");
    struct receive_op waiter;
    start_waiting(&waiter, session, 1);
    struct accept_op accept = {.waiting = {.source = active_of(subscription), .wait = true}};
    SUBMIT(broker_accept_session, &accept, waiting.op);

    namespace_set_status("t", STATUS_DISABLED);
    assert_fails(rig_outcome(space.rig, &waiter.waiting.op), RC_DISABLED, "the topic 't'");
    assert_fails(rig_outcome(space.rig, &accept.waiting.op), RC_DISABLED, "the topic 't'");
    check_unreadable(session);
    assert_ok(settle(0, SETTLE_COMPLETE));
    namespace_stop();
}

static void a_subscription_that_is_disabled_for_sending_gets_no_copies(void **state)
{
    namespace_start(*state);
    uint64_t topic = namespace_create_plain(ENTITY_TOPIC, "t");
    uint64_t subscription = namespace_create_plain(ENTITY_SUBSCRIPTION, "t:s");
    namespace_set_status("t:s", STATUS_SEND_DISABLED);
    send_letters(topic, "a");
    assert_int_equal(namespace_describe("t").bytes, 0);
    namespace_set_status("t:s", STATUS_RECEIVE_DISABLED);
    send_letters(topic, "b");
    namespace_set_status("t:s", STATUS_ACTIVE);
    assert_slice_is(receive_all(active_of(subscription)), "b");
    namespace_stop();
}

static void ten_subscriptions_share_one_body_until_the_last_is_done(void **state)
{
    uint64_t subscriptions[10];
    namespace_start(*state);
    uint64_t topic = create_small(ENTITY_TOPIC, "t", false);
    for (size_t i = 0; i < COUNT_OF(subscriptions); i++) {
        const char path[] = {'t', ':', (char)('0' + i), '\0'};
        subscriptions[i] = namespace_create_plain(ENTITY_SUBSCRIPTION, path);
    }
    struct letter whole = letter_of_size(&space.arena, MIB);
    assert_ok(send_letter(topic, whole));
    for (size_t i = 0; i < COUNT_OF(subscriptions); i++) {
        assert_int_equal(rig_count_keys(space.rig, FAMILY_BODIES), 1);
        assert_int_equal(namespace_describe("t").bytes, MIB);
        assert_fails(send_letter(topic, LETTER("a")), RC_QUOTA, "the topic 't' is full");
        assert_slice_equal(receive_all(active_of(subscriptions[i])), whole.text);
        assert_ok(settle(0, SETTLE_COMPLETE));
    }
    assert_int_equal(rig_count_keys(space.rig, FAMILY_BODIES), 0);
    assert_ok(send_letter(topic, whole));
    namespace_stop();
}

static void scheduled_messages_and_dead_letters_take_room(void **state)
{
    namespace_start(*state);
    uint64_t queue = create_small(ENTITY_QUEUE, "q", false);
    struct letter large = letter_of_size(&space.arena, MIB * 3 / 4);
    struct letter scheduled = large;
    scheduled.due_ms = rig_now_ms + 1;
    assert_ok(send_letter(queue, scheduled));
    assert_fails(send_letter(queue, large), RC_QUOTA, "is full");

    rig_now_ms++;
    assert_slice_equal(receive_all(active_of(queue)), large.text);
    assert_ok(settle(0, SETTLE_DEAD_LETTER));
    assert_fails(send_letter(queue, large), RC_QUOTA, "is full");
    take_up_to(dead_letters_of(queue), 1);
    assert_ok(send_letter(queue, large));
    namespace_stop();
}

static enum rc set_state(struct source session, size_t size)
{
    struct session_op use = {.source = session, .action = SESSION_SET_STATE};
    use.state = slice_of(arena_zeroed(&space.arena, size), size);
    return PERFORM(broker_use_session, &use, change.op);
}

static void a_subscriptions_session_states_take_room_in_its_topic(void **state)
{
    const char *const ids[] = {"a", "b", "c", "d"};
    const size_t largest = DEFAULT_MESSAGE_KILOBYTES * KIB;
    namespace_start(*state);
    uint64_t topic = create_small(ENTITY_TOPIC, "t", false);
    uint64_t subscription = create_small(ENTITY_SUBSCRIPTION, "t:s", true);
    struct source spare = accept_session(subscription, "spare");
    assert_fails(set_state(spare, largest + 1), RC_TOO_BIG, "the limit is 262144");
    struct source session;
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        session = accept_session(subscription, ids[i]);
        assert_ok(set_state(session, largest));
    }
    assert_fails(set_state(spare, 1), RC_QUOTA, "the topic 't' is full");
    assert_fails(send_letter(topic, LETTER("a")), RC_QUOTA, "the topic 't' is full");
    assert_ok(set_state(session, largest - 1));
    assert_ok(set_state(spare, 1));

    namespace_restart();
    namespace_delete("t:s");
    assert_int_equal(namespace_describe("t").bytes, 0);
    namespace_delete("t");
    namespace_check_empty();
    namespace_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ROCKSDB(each_status_bars_its_own_direction),
        ON_ROCKSDB(disabling_a_topic_ends_waits_and_leaves_locks),
        ON_ROCKSDB(a_subscription_that_is_disabled_for_sending_gets_no_copies),
        ON_BOTH_ENGINES(ten_subscriptions_share_one_body_until_the_last_is_done),
        ON_ROCKSDB(scheduled_messages_and_dead_letters_take_room),
        ON_ROCKSDB(a_subscriptions_session_states_take_room_in_its_topic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
