/* Forwarding and sending by way of a queue, and where messages end up when those fail. */
#include "support/mail.h"

static uint64_t create_forwarding(const char *name, const char *to, const char *dead_letters_to)
{
    struct entity_settings settings = entity_settings_default(ENTITY_QUEUE);
    settings.forward_to = slice_from(to);
    settings.forward_dead_letters_to = slice_from(dead_letters_to);
    settings.dead_letters_expired = true;
    return namespace_create(ENTITY_QUEUE, name, settings);
}

/* Of one megabyte. */
static uint64_t create_target(bool has_sessions)
{
    struct entity_settings settings = entity_settings_default(ENTITY_QUEUE);
    settings.max_megabytes = 1;
    settings.requires_session = has_sessions;
    return namespace_create(ENTITY_QUEUE, "target", settings);
}

static void check_kept(uint64_t entity, enum subqueue subqueue, const char *text,
                       const char *reason)
{
    assert_slice_is(take_up_to((struct source){entity, subqueue}, SIZE_MAX), text);
    assert_slice_is(received_property(0, DEAD_LETTER_REASON), reason);
}

static void a_message_makes_four_hops_and_no_more(void **state)
{
    const char *const names[] = {"q0", "q1", "q2", "q3", "q4", "q5"};
    uint64_t queues[COUNT_OF(names)];
    namespace_start(*state);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        queues[i] = create_forwarding(names[i], i > 0 ? names[i - 1] : NULL, NULL);
    }
    send_letters(queues[4], "ab");
    send_letters(queues[5], "c");
    assert_slice_is(take_up_to(active_of(queues[0]), SIZE_MAX), "ab");
    check_kept(queues[1], SUBQUEUE_DEAD_LETTERS, "c", "MaxTransferHopCountExceeded");
    assert_int_equal(rig_count_keys(space.rig, FAMILY_BODIES), 0);
    namespace_stop();
}

static void a_ring_of_queues_comes_to_rest(void **state)
{
    namespace_start(*state);
    uint64_t first = namespace_create_plain(ENTITY_QUEUE, "first");
    create_forwarding("second", "first", "first");
    struct entity_settings settings = entity_settings_default(ENTITY_QUEUE);
    settings.forward_to = SLICE("second");
    settings.forward_dead_letters_to = SLICE("second");
    namespace_update("first", settings);
    send_letters(first, "a");
    assert_int_equal(namespace_describe("first").counts.transfer_dead_letters, 1);
    check_kept(first, SUBQUEUE_TRANSFER_DEAD_LETTERS, "a", "MaxTransferHopCountExceeded");
    namespace_stop();
}

static void each_failure_to_forward_gives_its_reason(void **state)
{
    namespace_start(*state);
    uint64_t target = create_target(false);
    uint64_t source = create_forwarding("source", "target", NULL);
    namespace_set_status("target", STATUS_SEND_DISABLED);
    send_letters(source, "a");
    check_kept(source, SUBQUEUE_DEAD_LETTERS, "a", "MessagingEntityDisabled");

    namespace_set_status("target", STATUS_ACTIVE);
    assert_ok(send_letter(target, letter_of_size(&space.arena, MIB)));
    send_letters(source, "b");
    check_kept(source, SUBQUEUE_DEAD_LETTERS, "b", "QuotaExceeded");

    namespace_delete("target");
    send_letters(source, "c");
    check_kept(source, SUBQUEUE_DEAD_LETTERS, "c", "MessagingEntityNotFound");
    assert_contains(received_property(0, DEAD_LETTER_DESCRIPTION), "'target' could not be found");

    target = create_target(true);
    send_letters(source, "d");
    assert_ok(send_letter(source, LETTER("e", .session = "s")));
    check_kept(source, SUBQUEUE_DEAD_LETTERS, "d", "Session ID is null");
    assert_slice_is(receive_all(accept_session(target, "s")), "e");
    namespace_stop();
}

static void a_forwarded_dead_letter_tells_its_story_and_lives_on(void **state)
{
    namespace_start(*state);
    uint64_t target = create_target(false);
    uint64_t source = create_forwarding("Source", NULL, "target");
    assert_ok(send_letter(source, LETTER("a", .ttl_ms = SECOND_MS)));
    rig_now_ms += SECOND_MS;
    namespace_turn();
    rig_now_ms += DAY_MS;
    namespace_restart();
    check_kept(target, SUBQUEUE_ACTIVE, "a", "TTLExpiredException");
    assert_slice_is(received_entry(0)->dead_letter_source, "Source");

    namespace_delete("target");
    assert_ok(send_letter(source, LETTER("b", .ttl_ms = SECOND_MS)));
    rig_now_ms += SECOND_MS;
    namespace_turn();
    check_kept(source, SUBQUEUE_TRANSFER_DEAD_LETTERS, "b", "TTLExpiredException");
    assert_int_equal(namespace_describe("source").bytes, 0);
    namespace_stop();
}

static void forwarding_that_is_set_later_takes_what_is_there(void **state)
{
    namespace_start(*state);
    uint64_t target = create_target(false);
    uint64_t source = namespace_create_plain(ENTITY_QUEUE, "source");
    send_letters(source, "abc");
    assert_slice_is(receive_all(active_of(source)), "abc");
    assert_ok(settle(0, SETTLE_DEFER));
    struct receive_op waiter;
    start_waiting(&waiter, active_of(source), 1);
    struct entity_settings settings = entity_settings_default(ENTITY_QUEUE);
    settings.forward_to = SLICE("target");
    namespace_update("source", settings);
    assert_fails(rig_outcome(space.rig, &waiter.waiting.op), RC_FORBIDDEN, "takes no receivers");

    assert_ok(settle(2, SETTLE_ABANDON));
    assert_slice_is(take_up_to(active_of(target), SIZE_MAX), "c");
    namespace_restart();
    assert_slice_is(take_up_to(active_of(target), SIZE_MAX), "b");

    const uint64_t sequence = 1;
    struct receive_deferred_op deferred = {
        .source = active_of(source), .deletes = true, .sequences = &sequence, .count = 1};
    assert_ok(PERFORM(broker_receive_deferred, &deferred, op));
    assert_slice_is(letter_text(deferred.deliveries.items[0].message), "a");
    arena_free(&deferred.deliveries.arena);
    namespace_stop();
}

static void a_source_that_is_disabled_for_receiving_holds_its_messages(void **state)
{
    namespace_start(*state);
    uint64_t target = create_target(false);
    uint64_t source = create_forwarding("source", "target", NULL);
    namespace_set_status("source", STATUS_RECEIVE_DISABLED);
    send_letters(source, "ab");
    assert_slice_is(receive_all(active_of(target)), "");
    namespace_set_status("source", STATUS_ACTIVE);
    assert_slice_is(receive_all(active_of(target)), "ab");
    namespace_stop();
}

static struct send_op *send_via(uint64_t via, uint64_t entity, struct letter letter)
{
    struct slice *message = ARENA_NEW(&space.arena, struct slice);
    struct send_op *send = ARENA_NEW(&space.arena, struct send_op);
    *message = letter_write(&space.arena, letter);
    *send = (struct send_op){.entity = entity, .via = via, .messages = message, .count = 1};
    return send;
}

static enum rc run_send(struct send_op *send)
{
    return PERFORM(broker_send, send, change.op);
}

static void the_queue_on_the_way_keeps_what_cannot_arrive(void **state)
{
    namespace_start(*state);
    uint64_t target = create_target(false);
    uint64_t via = namespace_create_plain(ENTITY_QUEUE, "via");
    assert_ok(run_send(send_via(via, target, LETTER("a"))));
    assert_slice_is(take_up_to(active_of(target), SIZE_MAX), "a");
    assert_int_equal(namespace_describe("via").bytes, 0);

    assert_ok(send_letter(target, letter_of_size(&space.arena, MIB)));
    assert_ok(run_send(send_via(via, target, LETTER("b"))));
    assert_int_equal(namespace_describe("via").counts.transfer_dead_letters, 1);
    check_kept(via, SUBQUEUE_TRANSFER_DEAD_LETTERS, "b", "QuotaExceeded");

    namespace_set_status("target", STATUS_DISABLED);
    assert_ok(run_send(send_via(via, target, LETTER("c"))));
    check_kept(via, SUBQUEUE_TRANSFER_DEAD_LETTERS, "c", "MessagingEntityDisabled");

    namespace_delete("target");
    assert_ok(run_send(send_via(via, target, LETTER("d"))));
    namespace_restart();
    check_kept(via, SUBQUEUE_TRANSFER_DEAD_LETTERS, "d", "MessagingEntityNotFound");

    namespace_delete("via");
    assert_fails(run_send(send_via(via, target, LETTER("e"))), RC_NOT_FOUND, "deleted");
    namespace_check_empty();
    namespace_stop();
}

/* Else a transaction that first made room would store it there, in no session. */
static void a_message_without_a_session_is_refused_even_by_a_full_destination(void **state)
{
    namespace_start(*state);
    uint64_t target = create_target(true);
    uint64_t via = namespace_create_plain(ENTITY_QUEUE, "via");
    struct letter large = letter_of_size(&space.arena, MIB * 3 / 4);
    large.session = "s";
    assert_ok(send_letter(target, large));
    large.session = NULL;
    assert_fails(run_send(send_via(via, target, large)), RC_FORBIDDEN, "no SessionId");
    namespace_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ROCKSDB(a_message_makes_four_hops_and_no_more),
        ON_ROCKSDB(a_ring_of_queues_comes_to_rest),
        ON_ROCKSDB(each_failure_to_forward_gives_its_reason),
        ON_BOTH_ENGINES(a_forwarded_dead_letter_tells_its_story_and_lives_on),
        ON_ROCKSDB(forwarding_that_is_set_later_takes_what_is_there),
        ON_ROCKSDB(a_source_that_is_disabled_for_receiving_holds_its_messages),
        ON_ROCKSDB(the_queue_on_the_way_keeps_what_cannot_arrive),
        ON_ROCKSDB(a_message_without_a_session_is_refused_even_by_a_full_destination),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
