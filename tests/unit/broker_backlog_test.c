/* More work at once than one turn will do. The first turn answers its ops with the work part done,
 * and the broker then goes on by itself. */
#include "support/mail.h"

enum {
    BACKLOG = 20000
};

static void assert_part_done(uint64_t count)
{
    assert_in_range(count, 1, BACKLOG / 2);
}

static uint64_t create_keeping_expired(bool has_sessions)
{
    struct entity_settings settings = entity_settings_default(ENTITY_QUEUE);
    settings.dead_letters_expired = true;
    settings.requires_session = has_sessions;
    return namespace_create(ENTITY_QUEUE, "q", settings);
}

/* Their texts count up. Returns those, joined. */
static struct slice send_backlog(uint64_t entity, struct letter letter)
{
    uint32_t *texts = arena_alloc(&space.arena, BACKLOG * sizeof *texts);
    struct slice *messages = arena_alloc(&space.arena, BACKLOG * sizeof *messages);
    for (uint32_t i = 0; i < BACKLOG; i++) {
        texts[i] = i;
        letter.text = slice_of(&texts[i], sizeof *texts);
        messages[i] = letter_write(&space.arena, letter);
    }
    assert_ok(send_messages(entity, messages, BACKLOG));
    return slice_of(texts, BACKLOG * sizeof *texts);
}

static void break_store(void)
{
    space.rig->faults.next_commit = COMMIT_IS_LOST;
    space.rig->faults.claims_fail = true;
}

/* The commit after that is lost, and the broker stays down until the store is mended. */
static void allow_one_commit(void)
{
    space.rig->faults.during_commit = break_store;
}

static void mend_store(void)
{
    assert_int_equal(space.rig->faults.next_commit, COMMIT_WORKS); /* One has been lost. */
    space.rig->faults.claims_fail = false;
}

static void check_expiry(void **state, const char *ahead)
{
    namespace_start(*state);
    uint64_t queue = create_keeping_expired(false);
    send_letters(queue, ahead);
    struct slice texts = send_backlog(queue, (struct letter){.ttl_ms = MINUTE_MS});
    rig_now_ms += MINUTE_MS;
    assert_part_done(namespace_describe("q").counts.dead_letters);
    assert_int_equal(namespace_describe("q").counts.dead_letters, BACKLOG);
    assert_slice_equal(receive_all(dead_letters_of(queue)), texts);
    assert_slice_is(receive_all(active_of(queue)), ahead);
    namespace_stop();
}

static void many_expire_at_the_head(void **state)
{
    check_expiry(state, "");
}

static void many_expire_behind_one_that_does_not(void **state)
{
    check_expiry(state, "a");
}

static void check_receive_behind_expired(void **state, const char *session)
{
    namespace_start(*state);
    uint64_t queue = create_keeping_expired(session != NULL);
    send_backlog(queue, (struct letter){.session = session, .ttl_ms = SECOND_MS});
    assert_ok(send_letter(queue, LETTER("a", .session = session)));
    struct source source = session ? accept_session(queue, session) : active_of(queue);
    rig_now_ms += SECOND_MS;
    assert_slice_is(receive_up_to(source, 10, MIB), "a");
    assert_int_equal(namespace_describe("q").counts.dead_letters, BACKLOG);
    namespace_stop();
}

static void a_receive_finds_the_message_behind_many_expired_ones(void **state)
{
    check_receive_behind_expired(state, NULL);
}

static void so_does_one_in_a_session(void **state)
{
    check_receive_behind_expired(state, "s");
}

static void many_that_are_locked_do_not_hold_up_later_timers(void **state)
{
    namespace_start(*state);
    uint64_t queue = create_keeping_expired(false);
    send_letters(queue, "a");
    send_backlog(queue, (struct letter){.ttl_ms = SECOND_MS});
    receive_all(active_of(queue));
    assert_ok(send_letter(queue, LETTER("b", .due_ms = rig_now_ms + 2 * SECOND_MS)));
    rig_now_ms += 2 * SECOND_MS;
    assert_int_equal(namespace_describe("q").counts.scheduled, 1);
    assert_slice_is(receive_all(active_of(queue)), "b");
    rig_now_ms += MINUTE_MS;
    assert_int_equal(namespace_describe("q").counts.dead_letters, BACKLOG);
    namespace_stop();
}

static void many_come_due_in_order_across_a_lost_commit(void **state)
{
    namespace_start(*state);
    uint64_t queue = namespace_create_plain(ENTITY_QUEUE, "q");
    struct slice texts = send_backlog(queue, (struct letter){.due_ms = rig_now_ms + MINUTE_MS});
    rig_now_ms += MINUTE_MS;
    allow_one_commit();
    struct message_counts counts = namespace_describe("q").counts;
    assert_part_done(counts.active);
    assert_int_equal(counts.active + counts.scheduled, BACKLOG);

    mend_store();
    namespace_turn();
    assert_int_equal(namespace_describe("q").counts.scheduled, 0);
    assert_slice_equal(receive_all(active_of(queue)), texts);
    namespace_stop();
}

static void many_are_forwarded_in_order_while_another_queue_is_served(void **state)
{
    namespace_start(*state);
    uint64_t source = namespace_create_plain(ENTITY_QUEUE, "source");
    uint64_t target = namespace_create_plain(ENTITY_QUEUE, "target");
    uint64_t other = namespace_create_plain(ENTITY_QUEUE, "other");
    struct slice texts = send_backlog(source, (struct letter){0});
    send_letters(other, "a");

    struct entity_op update = {.action = ADMINISTER_UPDATE, .name = name_at("source")};
    update.settings = entity_settings_default(ENTITY_QUEUE);
    update.settings.forward_to = SLICE("target");
    SUBMIT(broker_administer, &update, op);
    allow_one_commit();
    assert_slice_is(take_up_to(active_of(other), 1), "a");
    arena_free(&update.arena);
    mend_store();
    assert_part_done(namespace_describe("target").counts.active);

    assert_int_equal(namespace_describe("source").bytes, 0);
    assert_slice_equal(receive_all(active_of(target)), texts);
    namespace_stop();
}

static void a_deleted_subscription_is_swept_across_a_restart(void **state)
{
    namespace_start(*state);
    uint64_t topic = namespace_create_plain(ENTITY_TOPIC, "t");
    uint64_t kept = namespace_create_plain(ENTITY_SUBSCRIPTION, "t:kept");
    namespace_create_plain(ENTITY_SUBSCRIPTION, "t:dropped");
    struct slice texts = send_backlog(topic, (struct letter){0});
    uint64_t message_size = namespace_describe("t").bytes / BACKLOG;
    take_up_to(active_of(kept), BACKLOG - 1);

    allow_one_commit();
    namespace_delete("t:dropped");
    mend_store();
    allow_one_commit();
    assert_false(namespace_has("t:dropped"));
    assert_part_done(BACKLOG - rig_count_keys(space.rig, FAMILY_BODIES));
    namespace_restart();
    namespace_turn();
    assert_int_equal(namespace_describe("t").bytes, message_size);
    assert_slice_equal(receive_all(active_of(kept)),
                       slice_after(texts, texts.len - sizeof(uint32_t)));
    namespace_delete("t");
    namespace_check_empty();
    namespace_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ROCKSDB(many_expire_at_the_head),
        ON_ROCKSDB(many_expire_behind_one_that_does_not),
        ON_ROCKSDB(a_receive_finds_the_message_behind_many_expired_ones),
        ON_ROCKSDB(so_does_one_in_a_session),
        ON_ROCKSDB(many_that_are_locked_do_not_hold_up_later_timers),
        ON_ROCKSDB(many_come_due_in_order_across_a_lost_commit),
        ON_ROCKSDB(many_are_forwarded_in_order_while_another_queue_is_served),
        ON_BOTH_ENGINES(a_deleted_subscription_is_swept_across_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
