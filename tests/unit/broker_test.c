#include "support/namespace.h"

static struct test_namespace space;
static struct queue_description queue;
static struct source active;
static struct source dead_letters;
static struct receive_op received;

static enum rc administer(enum entity_action action, const char *name)
{
    return namespace_administer(&space, action, name, &queue);
}

/* With a queue "Jobs", whose messages get three deliveries and a minute for each. */
static void start(void **state)
{
    namespace_start(&space, *state);
    queue.settings = queue_settings_default();
    queue.settings.max_deliveries = 3;
    queue.settings.max_megabytes = 1;
    assert_ok(administer(ENTITY_CREATE, "Jobs"));
    active = (struct source){queue.number, SUBQUEUE_ACTIVE};
    dead_letters = (struct source){queue.number, SUBQUEUE_DEAD_LETTERS};
}

static void stop(void)
{
    namespace_stop(&space);
    arena_free(&received.arena);
}

static enum rc outcome(const struct shard_op *op)
{
    return rig_outcome(space.rig, op);
}

static enum rc send_all(const struct slice *messages, size_t count)
{
    struct send_op send = {.queue = active.queue, .messages = messages, .count = count};
    namespace_send(&space, &send);
    return outcome(&send.op);
}

/* Each letter is a message. */
static void send_letters(const char *letters)
{
    struct slice messages[16];
    for (size_t i = 0; letters[i] != '\0'; i++) {
        messages[i] = slice_of(&letters[i], 1);
    }
    assert_ok(send_all(messages, strlen(letters)));
}

static struct slice letters_of(struct receive_op *receive)
{
    assert_ok(outcome(&receive->op));
    char *letters = arena_alloc(&receive->arena, receive->count);
    for (size_t i = 0; i < receive->count; i++) {
        assert_int_equal(receive->deliveries[i].message.len, 1);
        letters[i] = receive->deliveries[i].message.ptr[0];
    }
    return slice_of(letters, receive->count);
}

static struct slice receive_up_to(struct source source, size_t max_count, size_t max_bytes)
{
    arena_free(&received.arena);
    received =
        (struct receive_op){.source = source, .max_count = max_count, .max_bytes = max_bytes};
    namespace_receive(&space, &received);
    return letters_of(&received);
}

static struct slice receive_all(struct source source)
{
    return receive_up_to(source, 100, MIB);
}

static enum rc run_settlement(struct settle_op request)
{
    namespace_settle(&space, &request);
    return outcome(&request.op);
}

/* Settles one delivery of the latest receive. */
static enum rc settle(size_t index, enum settlement action)
{
    return run_settlement((struct settle_op){.source = received.source,
                                             .action = action,
                                             .tokens = &received.deliveries[index].token,
                                             .count = 1});
}

static void check_counts(uint64_t active_count, uint64_t dead_count)
{
    assert_ok(administer(ENTITY_DESCRIBE, "jobs"));
    assert_int_equal(queue.message_counts[SUBQUEUE_ACTIVE], active_count);
    assert_int_equal(queue.message_counts[SUBQUEUE_DEAD_LETTERS], dead_count);
    assert_int_equal(queue.bytes, active_count + dead_count);
    assert_int_equal(rig_count_keys(space.rig, FAMILY_BODIES), active_count + dead_count);
}

static void messages_are_locked_in_order_and_gone_once_completed(void **state)
{
    start(state);
    send_letters("abc");
    assert_slice_is(receive_up_to(active, 2, MIB), "ab");
    assert_false(received.exhausted);
    assert_int_equal(received.deliveries[1].sequence, 2);
    assert_int_equal(received.deliveries[1].enqueued_ms, rig_now_ms);
    assert_int_equal(received.deliveries[1].locked_until_ms, rig_now_ms + MINUTE_MS);
    check_counts(3, 0);

    assert_ok(settle(1, SETTLE_COMPLETE));
    assert_fails(settle(1, SETTLE_COMPLETE), RC_LOCK_LOST, "settled already");
    check_counts(2, 0);
    assert_slice_is(receive_all(active), "c");
    assert_true(received.exhausted);
    stop();
}

static void a_receive_keeps_to_its_bytes_but_takes_one_message(void **state)
{
    start(state);
    send_letters("abcd");
    assert_slice_is(receive_up_to(active, 100, 0), "a");
    assert_slice_is(receive_up_to(active, 100, 2), "bc");
    assert_false(received.exhausted);
    stop();
}

static void abandoning_counts_a_delivery_and_releasing_does_not(void **state)
{
    start(state);
    send_letters("abc");
    assert_slice_is(receive_up_to(active, 2, MIB), "ab");
    assert_ok(settle(1, SETTLE_ABANDON));
    assert_ok(settle(0, SETTLE_RELEASE));
    assert_slice_is(receive_all(active), "abc");
    assert_int_equal(received.deliveries[0].earlier_deliveries, 0);
    assert_int_equal(received.deliveries[1].earlier_deliveries, 1);
    stop();
}

static void a_lock_lasts_until_its_time_and_can_be_renewed(void **state)
{
    start(state);
    send_letters("ab");
    receive_all(active);
    rig_now_ms += MINUTE_MS - 1;
    assert_ok(settle(0, SETTLE_RENEW));
    rig_now_ms += 1;
    assert_fails(settle(1, SETTLE_COMPLETE), RC_LOCK_LOST, "expired");
    assert_slice_is(receive_all(active), "b");
    rig_now_ms += MINUTE_MS - 1;
    assert_slice_is(receive_all(active), "a");
    stop();
}

static void the_last_expiry_dead_letters_and_dead_letters_stay(void **state)
{
    start(state);
    send_letters("a");
    for (uint64_t earlier = 0; earlier < 5; earlier++) {
        assert_slice_is(receive_all(earlier < 3 ? active : dead_letters), "a");
        assert_int_equal(received.deliveries[0].earlier_deliveries, earlier);
        rig_now_ms += MINUTE_MS;
    }
    assert_slice_is(received.deliveries[0].cause.reason, "MaxDeliveryCountExceeded");
    assert_contains(received.deliveries[0].cause.description, "after 3 delivery attempts");
    assert_slice_is(receive_all(active), "");
    check_counts(0, 1);
    stop();
}

static void a_dead_letter_keeps_its_cause_and_its_number(void **state)
{
    start(state);
    send_letters("ab");
    receive_all(active);
    struct settle_op request = {.source = active,
                                .action = SETTLE_DEAD_LETTER,
                                .tokens = &received.deliveries[1].token,
                                .count = 1,
                                .cause.description = SLICE("\xff")};
    assert_fails(run_settlement(request), RC_INVALID, "UTF-8");
    size_t too_long = MAX_DEAD_LETTER_TEXT_SIZE + 1;
    request.cause.description = slice_of(arena_zeroed(&received.arena, too_long), too_long);
    assert_fails(run_settlement(request), RC_INVALID, "32768 bytes");
    request.cause.description = SLICE("");
    assert_ok(run_settlement(request));

    namespace_restart(&space);
    assert_slice_is(receive_all(dead_letters), "b");
    assert_int_equal(received.deliveries[0].sequence, 2);
    assert_slice_equal(received.deliveries[0].cause.reason, SLICE_NONE);
    assert_slice_is(received.deliveries[0].cause.description, "");
    assert_fails(settle(0, SETTLE_DEAD_LETTER), RC_FORBIDDEN, "again");
    assert_ok(settle(0, SETTLE_COMPLETE));
    check_counts(1, 0);
    stop();
}

static void a_settlement_needs_every_lock_and_the_right_source(void **state)
{
    start(state);
    send_letters("a");
    receive_all(active);
    struct lock_token tokens[] = {received.deliveries[0].token, {{0}}};
    struct settle_op request = {.source = active, .tokens = tokens, .count = 2};
    assert_fails(run_settlement(request), RC_LOCK_LOST, "");
    request = (struct settle_op){.source = dead_letters, .tokens = tokens, .count = 1};
    assert_fails(run_settlement(request), RC_LOCK_LOST, "");
    check_counts(1, 0);

    tokens[1] = tokens[0];
    assert_ok(run_settlement((struct settle_op){.source = active, .tokens = tokens, .count = 2}));
    check_counts(0, 0);
    stop();
}

static void a_restart_keeps_counts_and_numbers_and_drops_locks(void **state)
{
    start(state);
    send_letters("abcd");
    receive_all(active);
    assert_ok(settle(0, SETTLE_COMPLETE));
    assert_ok(settle(1, SETTLE_ABANDON));
    assert_ok(settle(3, SETTLE_COMPLETE));

    namespace_restart(&space);
    assert_fails(settle(2, SETTLE_COMPLETE), RC_LOCK_LOST, "");
    check_counts(2, 0);
    send_letters("e");
    assert_slice_is(receive_all(active), "bce");
    assert_int_equal(received.deliveries[0].earlier_deliveries, 1);
    assert_int_equal(received.deliveries[1].earlier_deliveries, 0);
    assert_int_equal(received.deliveries[2].sequence, 5);
    stop();
}

/* Stepping over the tombstones of a long-emptied queue would be slow. */
static void an_emptied_queue_remembers_its_head(void **state)
{
    start(state);
    send_letters("ab");
    receive_all(active);
    assert_ok(settle(1, SETTLE_COMPLETE));
    assert_ok(settle(0, SETTLE_COMPLETE));
    namespace_restart(&space);
    space.rig->faults.reads_fail = true;
    assert_slice_is(receive_all(active), "");
    stop();
}

static void a_full_queue_refuses_a_whole_batch(void **state)
{
    start(state);
    struct slice half = slice_of(mem_zeroed(1, MIB / 2), MIB / 2);
    const struct slice messages[] = {SLICE("a"), half, half};
    assert_fails(send_all(messages, 3), RC_QUOTA, "the queue 'Jobs' is full");
    check_counts(0, 0);
    assert_ok(send_all(messages + 1, 2));
    assert_fails(send_all(messages, 1), RC_QUOTA, "MaxSizeInMegabytes is 1");
    free((void *)half.ptr);
    stop();
}

static void start_waiting(struct receive_op *receive, size_t max_count)
{
    *receive = (struct receive_op){
        .source = active, .max_count = max_count, .max_bytes = MIB, .wait = true};
    namespace_receive(&space, receive);
    rig_run(space.rig);
    assert_false(rig_is_answered(&receive->op));
}

static void waiting_receivers_are_served_in_turn(void **state)
{
    start(state);
    struct receive_op waiters[4];
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        start_waiting(&waiters[i], i);
    }
    send_letters("abc");
    assert_slice_is(letters_of(&waiters[1]), "a");
    assert_slice_is(letters_of(&waiters[2]), "bc");
    assert_false(rig_is_answered(&waiters[3].op));

    struct stop_waiting_op cancel = {.source = active, .receive = &waiters[0]};
    rig_prepare(space.rig, &cancel.op);
    broker_stop_waiting(space.broker, &cancel);
    assert_slice_is(letters_of(&waiters[0]), "");
    assert_false(rig_is_answered(&waiters[3].op));

    rig_now_ms += MINUTE_MS;
    check_counts(3, 0);
    assert_slice_is(letters_of(&waiters[3]), "abc");
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        arena_free(&waiters[i].arena);
    }
    stop();
}

static void a_subqueue_locks_only_so_many_at_once(void **state)
{
    enum {
        MAX_LOCKS = 250000
    };
    start(state);
    struct slice *messages = mem_zeroed(MAX_LOCKS + 2, sizeof *messages);
    for (size_t i = 0; i < MAX_LOCKS + 2; i++) {
        messages[i] = i < MAX_LOCKS ? SLICE("a") : SLICE("z");
    }
    assert_ok(send_all(messages, MAX_LOCKS + 2));
    free(messages);
    assert_int_equal(receive_up_to(active, SIZE_MAX, MIB).len, MAX_LOCKS);

    struct receive_op waiter;
    start_waiting(&waiter, 2);
    assert_ok(settle(0, SETTLE_COMPLETE));
    assert_slice_is(letters_of(&waiter), "z");
    arena_free(&waiter.arena);
    stop();
}

static void deleting_a_queue_fails_its_receivers_and_leaves_nothing(void **state)
{
    start(state);
    size_t keys_with_one_queue = rig_count_keys(space.rig, FAMILY_DATA);
    send_letters("ab");
    receive_all(active);
    assert_ok(settle(0, SETTLE_DEAD_LETTER));
    struct receive_op waiter;
    start_waiting(&waiter, 1);
    struct send_op last_send = {.queue = active.queue, .messages = &SLICE("c"), .count = 1};
    namespace_send(&space, &last_send);
    assert_ok(administer(ENTITY_DELETE, "JOBS"));
    assert_fails(outcome(&waiter.op), RC_NOT_FOUND, "deleted");

    namespace_restart(&space);
    assert_fails(administer(ENTITY_DESCRIBE, "Jobs"), RC_NOT_FOUND, "no queue 'Jobs'");
    assert_ok(administer(ENTITY_CREATE, "Jobs"));
    assert_int_not_equal(queue.number, active.queue);
    assert_fails(send_all(&SLICE("d"), 1), RC_NOT_FOUND, "deleted");
    check_counts(0, 0);
    assert_int_equal(rig_count_keys(space.rig, FAMILY_DATA), keys_with_one_queue);
    stop();
}

static void names_and_settings_are_checked_and_kept(void **state)
{
    start(state);
    assert_fails(administer(ENTITY_CREATE, "jOBS"), RC_EXISTS, "already exists");
    const char *const bad_names[] = {"", "/a", "a/", "a b", "$cbs", "caf\xc3\xa9"};
    for (size_t i = 0; i < COUNT_OF(bad_names); i++) {
        assert_fails(administer(ENTITY_CREATE, bad_names[i]), RC_INVALID, "an entity's name");
    }
    char name[ENTITY_MAX_NAME_SIZE + 2] = {0};
    memset(name, 'n', ENTITY_MAX_NAME_SIZE + 1);
    assert_fails(administer(ENTITY_CREATE, name), RC_INVALID, "an entity's name");
    assert_fails(administer(ENTITY_DESCRIBE, name), RC_NOT_FOUND, "no queue");
    assert_ok(administer(ENTITY_CREATE, name + 1));

    queue.settings.lock_ms = 5 * MINUTE_MS + 1;
    assert_fails(administer(ENTITY_UPDATE, "jobs"), RC_INVALID, "LockDuration");
    queue.settings.lock_ms--;
    memset(queue.settings.metadata, 'm', QUEUE_MAX_METADATA_SIZE);
    rig_now_ms += 7;
    assert_ok(administer(ENTITY_UPDATE, "jobs"));

    namespace_restart(&space);
    queue = (struct queue_description){0};
    assert_ok(administer(ENTITY_DESCRIBE, "jobs"));
    assert_string_equal(queue.name, "Jobs");
    assert_int_equal(queue.settings.lock_ms, 5 * MINUTE_MS);
    assert_int_equal(strlen(queue.settings.metadata), QUEUE_MAX_METADATA_SIZE);
    assert_int_equal(queue.updated_ms, queue.created_ms + 7);
    stop();
}

static void queues_are_listed_by_name_in_pages(void **state)
{
    start(state);
    assert_ok(administer(ENTITY_CREATE, "Zebras"));
    assert_ok(administer(ENTITY_CREATE, "apples"));
    const char *const names[] = {"apples", "Jobs", "Zebras"};
    for (size_t skip = 0; skip <= COUNT_OF(names); skip++) {
        struct list_op list = {.skip = skip, .capacity = 1, .queues = &queue};
        rig_prepare(space.rig, &list.op);
        broker_list(space.broker, &list);
        assert_ok(outcome(&list.op));
        assert_int_equal(list.count, skip < 3);
        assert_int_equal(list.more, skip < 2);
        assert_string_equal(queue.name, names[min_u64(skip, 2)]);
    }
    stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_ROCKSDB(messages_are_locked_in_order_and_gone_once_completed),
        ON_ROCKSDB(a_receive_keeps_to_its_bytes_but_takes_one_message),
        ON_ROCKSDB(abandoning_counts_a_delivery_and_releasing_does_not),
        ON_ROCKSDB(a_lock_lasts_until_its_time_and_can_be_renewed),
        ON_ROCKSDB(the_last_expiry_dead_letters_and_dead_letters_stay),
        ON_ROCKSDB(a_dead_letter_keeps_its_cause_and_its_number),
        ON_ROCKSDB(a_settlement_needs_every_lock_and_the_right_source),
        ON_BOTH_ENGINES(a_restart_keeps_counts_and_numbers_and_drops_locks),
        ON_ROCKSDB(an_emptied_queue_remembers_its_head),
        ON_ROCKSDB(a_full_queue_refuses_a_whole_batch),
        ON_ROCKSDB(waiting_receivers_are_served_in_turn),
        ON_ROCKSDB(a_subqueue_locks_only_so_many_at_once),
        ON_BOTH_ENGINES(deleting_a_queue_fails_its_receivers_and_leaves_nothing),
        ON_ROCKSDB(names_and_settings_are_checked_and_kept),
        ON_ROCKSDB(queues_are_listed_by_name_in_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
