/* Who gets what: the line of sessions, and rules that change or fail. */
#include "support/mail.h"

static uint64_t create_with_sessions(enum entity_kind kind, const char *path)
{
    struct entity_settings settings = entity_settings_default(kind);
    settings.requires_session = true;
    return namespace_create(kind, path, settings);
}

static void release(struct source session)
{
    struct session_op use = {.source = session, .action = SESSION_RELEASE};
    assert_ok(PERFORM(broker_use_session, &use, change.op));
}

static void sessions_take_turns_across_a_restart(void **state)
{
    namespace_start(*state);
    uint64_t queue = create_with_sessions(ENTITY_QUEUE, "q");
    const char *const ids[] = {"c", "a", "b"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        assert_ok(send_letter(queue, (struct letter){slice_from(ids[i]), .session = ids[i]}));
    }
    for (size_t turn = 0; turn < 2 * COUNT_OF(ids); turn++) {
        struct source session = accept_session(queue, NULL);
        assert_slice_is(receive_all(session), ids[turn % COUNT_OF(ids)]);
        release(session);
        if (turn == 1) {
            namespace_restart();
        }
    }
    namespace_stop();
}

static struct source granted_to(struct accept_op *accept)
{
    assert_ok(rig_outcome(space.rig, &accept->waiting.op));
    assert_slice_is(accept->session, "s");
    arena_free(&accept->arena);
    return (struct source){accept->waiting.source.entity, SUBQUEUE_ACTIVE, accept->session_lock};
}

static void those_who_wait_get_a_session_that_appears_is_released_or_expires(void **state)
{
    namespace_start(*state);
    uint64_t queue = create_with_sessions(ENTITY_QUEUE, "q");
    struct accept_op accepts[4];
    for (size_t i = 0; i < COUNT_OF(accepts); i++) {
        accepts[i] = (struct accept_op){.waiting = {.source = active_of(queue), .wait = true}};
        SUBMIT(broker_accept_session, &accepts[i], waiting.op);
    }
    namespace_turn();
    assert_ok(send_letter(queue, LETTER("a", .session = "s")));
    struct source session = granted_to(&accepts[0]);
    assert_false(rig_is_answered(&accepts[1].waiting.op));
    release(session);
    granted_to(&accepts[1]);
    rig_now_ms += MINUTE_MS;
    namespace_turn();
    assert_slice_is(receive_all(granted_to(&accepts[2])), "a");

    struct stop_waiting_op stop = {.source = active_of(queue), .waiting = &accepts[3].waiting};
    assert_ok(PERFORM(broker_stop_waiting, &stop, op));
    assert_fails(rig_outcome(space.rig, &accepts[3].waiting.op), RC_TIMEOUT, "no session");
    namespace_stop();
}

static enum rc administer_rule(enum administration_action action, const char *name,
                               const char *filter, const char *rule_action)
{
    struct rule_op request = {.action = action, .subscription = name_at("t:s")};
    request.rule = (struct rule_definition){
        .name = slice_from(name),
        .kind = FILTER_SQL,
        .expression = slice_from(filter),
        .action = slice_from(rule_action),
    };
    enum rc rc = PERFORM(broker_administer_rule, &request, op);
    arena_free(&request.arena);
    return rc;
}

static void send_colours(uint64_t topic)
{
    assert_ok(send_letter(topic, LETTER("r", .subject = "red")));
    assert_ok(send_letter(topic, LETTER("b", .subject = "blue")));
}

static void changes_to_rules_last_and_a_refused_one_changes_nothing(void **state)
{
    namespace_start(*state);
    uint64_t topic = namespace_create_plain(ENTITY_TOPIC, "t");
    uint64_t subscription = namespace_create_plain(ENTITY_SUBSCRIPTION, "t:s");
    assert_ok(administer_rule(ADMINISTER_DELETE, DEFAULT_RULE_NAME, NULL, NULL));
    send_colours(topic);
    assert_ok(administer_rule(ADMINISTER_CREATE, "Colour", "sys.Label = 'red'", NULL));
    send_colours(topic);
    assert_ok(administer_rule(ADMINISTER_UPDATE, "colour", "sys.Label = 'blue'", NULL));
    assert_fails(administer_rule(ADMINISTER_UPDATE, "colour", "= =", NULL), RC_INVALID, "colour");
    send_colours(topic);
    namespace_restart();
    send_colours(topic);
    assert_slice_is(receive_all(active_of(subscription)), "rbb");
    namespace_delete("t");
    namespace_check_empty();
    namespace_stop();
}

static void a_rule_that_fails_dead_letters_a_copy_if_that_is_asked_for(void **state)
{
    namespace_start(*state);
    uint64_t topic = namespace_create_plain(ENTITY_TOPIC, "t");
    uint64_t subscription = namespace_create_plain(ENTITY_SUBSCRIPTION, "t:s");
    assert_ok(administer_rule(ADMINISTER_CREATE, "faulty", "1 / (sys.Size * 0) = 1", NULL));
    send_letters(topic, "a");
    struct entity_settings settings = entity_settings_default(ENTITY_SUBSCRIPTION);
    settings.dead_letters_filter_errors = false;
    namespace_update("t:s", settings);
    send_letters(topic, "b");

    assert_slice_is(take_up_to(active_of(subscription), SIZE_MAX), "ab");
    assert_slice_is(take_up_to(dead_letters_of(subscription), SIZE_MAX), "a");
    assert_slice_is(received_property(0, DEAD_LETTER_REASON), "FilterEvaluationException");
    assert_contains(received_property(0, DEAD_LETTER_DESCRIPTION), "the rule 'faulty'");
    assert_int_equal(namespace_describe("t").bytes, 0);
    namespace_stop();
}

static void an_action_may_choose_the_session(void **state)
{
    namespace_start(*state);
    uint64_t topic = namespace_create_plain(ENTITY_TOPIC, "t");
    uint64_t subscription = create_with_sessions(ENTITY_SUBSCRIPTION, "t:s");
    assert_ok(administer_rule(ADMINISTER_UPDATE, DEFAULT_RULE_NAME, "1 = 1",
                              "SET sys.SessionId = sys.Label"));
    send_colours(topic);
    assert_slice_is(receive_all(accept_session(subscription, "blue")), "b");
    assert_slice_is(receive_all(accept_session(subscription, NULL)), "r");
    namespace_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ROCKSDB(sessions_take_turns_across_a_restart),
        ON_ROCKSDB(those_who_wait_get_a_session_that_appears_is_released_or_expires),
        ON_BOTH_ENGINES(changes_to_rules_last_and_a_refused_one_changes_nothing),
        ON_ROCKSDB(a_rule_that_fails_dead_letters_a_copy_if_that_is_asked_for),
        ON_ROCKSDB(an_action_may_choose_the_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
