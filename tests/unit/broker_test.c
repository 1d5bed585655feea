/* A plain queue: locks, settlements, waiting receivers and administration. */
#include "support/mail.h"

static struct entity_description queue;
static struct source active;
static struct source dead_letters;

static enum rc administer(enum administration_action action, const char *name)
{
    return namespace_administer(action, name, &queue);
}

/* With a queue "Jobs", whose messages get three deliveries and a minute for each. */
static void start(void **state)
{
    namespace_start(*state);
    queue.settings = entity_settings_default(ENTITY_QUEUE);
    queue.settings.max_deliveries = 3;
    queue.settings.max_megabytes = 1;
    assert_ok(administer(ADMINISTER_CREATE, "Jobs"));
    active = (struct source){queue.number, SUBQUEUE_ACTIVE};
    dead_letters = (struct source){queue.number, SUBQUEUE_DEAD_LETTERS};
}

static enum rc run_settlement(struct settle_op request)
{
    return PERFORM(broker_settle, &request, change.op);
}

static void check_counts(uint64_t active_count, uint64_t dead_count)
{
    assert_ok(administer(ADMINISTER_DESCRIBE, "jobs"));
    assert_int_equal(queue.counts.active, active_count);
    assert_int_equal(queue.counts.dead_letters, dead_count);
    assert_int_equal(queue.bytes, (active_count + dead_count) * BARE_LETTER_SIZE);
    assert_int_equal(rig_count_keys(space.rig, FAMILY_BODIES), active_count + dead_count);
}

static void messages_are_locked_in_order_and_gone_once_completed(void **state)
{
    start(state);
    send_letters(active.entity, "abc");
    assert_slice_is(receive_up_to(active, 2, MIB), "ab");
    assert_false(received.exhausted);
    assert_int_equal(received_entry(1)->sequence, 2);
    assert_int_equal(received_entry(1)->enqueued_ms, rig_now_ms);
    assert_int_equal(received.deliveries.items[1].locked_until_ms, rig_now_ms + MINUTE_MS);
    check_counts(3, 0);

    assert_ok(settle(1, SETTLE_COMPLETE));
    assert_fails(settle(1, SETTLE_COMPLETE), RC_LOCK_LOST, "settled already");
    check_counts(2, 0);
    assert_slice_is(receive_all(active), "c");
    assert_true(received.exhausted);
    namespace_stop();
}

static void a_receive_keeps_to_its_bytes_but_takes_one_message(void **state)
{
    start(state);
    send_letters(active.entity, "abcd");
    assert_slice_is(receive_up_to(active, 100, 0), "a");
    assert_slice_is(receive_up_to(active, 100, (size_t)2 * BARE_LETTER_SIZE), "bc");
    assert_false(received.exhausted);
    namespace_stop();
}

static void abandoning_counts_a_delivery_and_releasing_does_not(void **state)
{
    start(state);
    send_letters(active.entity, "abc");
    assert_slice_is(receive_up_to(active, 2, MIB), "ab");
    assert_ok(settle(1, SETTLE_ABANDON));
    assert_ok(settle(0, SETTLE_RELEASE));
    assert_slice_is(receive_all(active), "abc");
    assert_int_equal(received_entry(0)->deliveries, 0);
    assert_int_equal(received_entry(1)->deliveries, 1);
    namespace_stop();
}

static void a_lock_lasts_until_its_time_and_can_be_renewed(void **state)
{
    start(state);
    send_letters(active.entity, "ab");
    receive_all(active);
    rig_now_ms += MINUTE_MS - 1;
    assert_ok(settle(0, SETTLE_RENEW));
    rig_now_ms += 1;
    assert_fails(settle(1, SETTLE_COMPLETE), RC_LOCK_LOST, "expired");
    assert_slice_is(receive_all(active), "b");
    rig_now_ms += MINUTE_MS - 1;
    assert_slice_is(receive_all(active), "a");
    namespace_stop();
}

static void the_last_expiry_dead_letters_and_dead_letters_stay(void **state)
{
    start(state);
    send_letters(active.entity, "a");
    for (uint64_t earlier = 0; earlier < 5; earlier++) {
        assert_slice_is(receive_all(earlier < 3 ? active : dead_letters), "a");
        assert_int_equal(received_entry(0)->deliveries, earlier);
        rig_now_ms += MINUTE_MS;
    }
    assert_slice_is(received_property(0, DEAD_LETTER_REASON), "MaxDeliveryCountExceeded");
    assert_contains(received_property(0, DEAD_LETTER_DESCRIPTION), "after 3 delivery attempts");
    assert_slice_is(receive_all(active), "");
    check_counts(0, 1);
    namespace_stop();
}

static void a_dead_letter_keeps_its_cause_and_its_number(void **state)
{
    start(state);
    send_letters(active.entity, "ab");
    receive_all(active);
    struct settle_op request = {.source = active,
                                .action = SETTLE_DEAD_LETTER,
                                .tokens = &received.deliveries.items[1].token,
                                .count = 1};
    struct slice too_long = slice_of(arena_zeroed(&space.arena, MAX_EDITS_SIZE), MAX_EDITS_SIZE);
    request.edits = letter_edit(&space.arena, DEAD_LETTER_DESCRIPTION, too_long);
    assert_fails(run_settlement(request), RC_INVALID, "65536 bytes");
    request.edits = letter_edit(&space.arena, DEAD_LETTER_DESCRIPTION, SLICE(""));
    assert_ok(run_settlement(request));

    namespace_restart();
    assert_slice_is(receive_all(dead_letters), "b");
    assert_int_equal(received_entry(0)->sequence, 2);
    assert_slice_equal(received_property(0, DEAD_LETTER_REASON), SLICE_NONE);
    assert_slice_is(received_property(0, DEAD_LETTER_DESCRIPTION), "");
    assert_fails(settle(0, SETTLE_DEAD_LETTER), RC_FORBIDDEN, "again");
    assert_ok(settle(0, SETTLE_COMPLETE));
    check_counts(1, 0);
    namespace_stop();
}

static void a_settlement_needs_every_lock_and_the_right_source(void **state)
{
    start(state);
    send_letters(active.entity, "a");
    receive_all(active);
    struct lock_token tokens[] = {received.deliveries.items[0].token, {{0}}};
    struct settle_op request = {.source = active, .tokens = tokens, .count = 2};
    assert_fails(run_settlement(request), RC_LOCK_LOST, "");
    request = (struct settle_op){.source = dead_letters, .tokens = tokens, .count = 1};
    assert_fails(run_settlement(request), RC_LOCK_LOST, "");
    check_counts(1, 0);

    tokens[1] = tokens[0];
    assert_ok(run_settlement((struct settle_op){.source = active, .tokens = tokens, .count = 2}));
    check_counts(0, 0);
    namespace_stop();
}

static void messages_that_are_put_back_regain_their_places(void **state)
{
    start(state);
    send_letters(active.entity, "abcde");
    assert_slice_is(take_up_to(active, 3), "abc");
    start_putting_back(&received, 0);
    start_putting_back(&received, 1);
    namespace_turn();
    namespace_restart();
    start_putting_back(&received, 2);
    assert_slice_is(receive_all(active), "abcde");
    check_counts(5, 0);
    namespace_stop();
}

static void a_transaction_cannot_end_a_lock_twice(void **state)
{
    start(state);
    send_letters(active.entity, "a");
    receive_all(active);
    struct settle_op changes[] = {{.action = SETTLE_RELEASE}, {.action = SETTLE_COMPLETE}};
    struct transaction_op transaction = {0};
    for (struct settle_op *change = changes; change < changes + COUNT_OF(changes); change++) {
        change->change.trial = true;
        change->source = active;
        change->tokens = &received.deliveries.items[0].token;
        change->count = 1;
        assert_ok(PERFORM(broker_settle, change, change.op));
        list_append(&transaction.changes, &change->change.in_transaction);
    }
    assert_fails(PERFORM(broker_commit, &transaction, op), RC_LOCK_LOST, "settled already");
    assert_ok(settle(0, SETTLE_COMPLETE));
    namespace_stop();
}

static void a_restart_keeps_counts_and_numbers_and_drops_locks(void **state)
{
    start(state);
    send_letters(active.entity, "abcd");
    receive_all(active);
    assert_ok(settle(0, SETTLE_COMPLETE));
    assert_ok(settle(1, SETTLE_ABANDON));
    assert_ok(settle(3, SETTLE_COMPLETE));

    namespace_restart();
    assert_fails(settle(2, SETTLE_COMPLETE), RC_LOCK_LOST, "");
    check_counts(2, 0);
    send_letters(active.entity, "e");
    assert_slice_is(receive_all(active), "bce");
    assert_int_equal(received_entry(0)->deliveries, 1);
    assert_int_equal(received_entry(1)->deliveries, 0);
    assert_int_equal(received_entry(2)->sequence, 5);
    namespace_stop();
}

/* Stepping over the tombstones of a long-emptied queue would be slow. */
static void an_emptied_queue_remembers_its_head(void **state)
{
    start(state);
    send_letters(active.entity, "ab");
    receive_all(active);
    assert_ok(settle(1, SETTLE_COMPLETE));
    assert_ok(settle(0, SETTLE_COMPLETE));
    namespace_restart();
    space.rig->faults.reads_fail = true;
    assert_slice_is(receive_all(active), "");
    namespace_stop();
}

static void a_full_queue_refuses_a_whole_batch(void **state)
{
    start(state);
    struct slice half = letter_write(&space.arena, letter_of_size(&space.arena, MIB / 2));
    assert_int_equal(half.len, MIB / 2);
    const struct slice messages[] = {letter_write(&space.arena, LETTER("a")), half, half};
    assert_fails(send_messages(active.entity, messages, 3), RC_QUOTA, "the queue 'Jobs' is full");
    check_counts(0, 0);
    assert_ok(send_messages(active.entity, messages + 1, 2));
    assert_fails(send_messages(active.entity, messages, 1), RC_QUOTA, "MaxSizeInMegabytes is 1");
    namespace_stop();
}

static void waiting_receivers_are_served_in_turn(void **state)
{
    start(state);
    struct receive_op waiters[4];
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        start_waiting(&waiters[i], active, i);
    }
    send_letters(active.entity, "abc");
    assert_slice_is(letters_of(&waiters[1]), "a");
    assert_slice_is(letters_of(&waiters[2]), "bc");
    assert_false(rig_is_answered(&waiters[3].waiting.op));

    struct stop_waiting_op cancel = {.source = active, .waiting = &waiters[0].waiting};
    assert_ok(PERFORM(broker_stop_waiting, &cancel, op));
    assert_slice_is(letters_of(&waiters[0]), "");
    assert_false(rig_is_answered(&waiters[3].waiting.op));

    rig_now_ms += MINUTE_MS;
    check_counts(3, 0);
    assert_slice_is(letters_of(&waiters[3]), "abc");
    namespace_stop();
}

static void a_subqueue_locks_only_so_many_at_once(void **state)
{
    enum {
        MAX_LOCKS = 250000
    };
    start(state);
    namespace_update("Jobs", entity_settings_default(ENTITY_QUEUE));
    assert_ok(send_copies(active.entity, LETTER("a"), MAX_LOCKS));
    send_letters(active.entity, "zz");
    assert_int_equal(receive_all(active).len, MAX_LOCKS);

    struct receive_op waiter;
    start_waiting(&waiter, active, 2);
    assert_ok(settle(0, SETTLE_COMPLETE));
    assert_slice_is(letters_of(&waiter), "z");
    namespace_stop();
}

static void deleting_a_queue_fails_its_receivers_and_leaves_nothing(void **state)
{
    start(state);
    size_t keys_with_one_queue = rig_count_keys(space.rig, FAMILY_DATA);
    send_letters(active.entity, "ab");
    receive_all(active);
    assert_ok(settle(0, SETTLE_DEAD_LETTER));
    struct receive_op waiter;
    start_waiting(&waiter, active, 1);
    struct slice last = letter_write(&space.arena, LETTER("c"));
    struct send_op last_send = {.entity = active.entity, .messages = &last, .count = 1};
    SUBMIT(broker_send, &last_send, change.op);
    assert_ok(administer(ADMINISTER_DELETE, "JOBS"));
    assert_fails(rig_outcome(space.rig, &waiter.waiting.op), RC_NOT_FOUND,
                 "'Jobs' could not be found");

    namespace_restart();
    assert_fails(administer(ADMINISTER_DESCRIBE, "Jobs"), RC_NOT_FOUND,
                 "'Jobs' could not be found");
    assert_ok(administer(ADMINISTER_CREATE, "Jobs"));
    assert_int_not_equal(queue.number, active.entity);
    assert_fails(send_messages(active.entity, &last, 1), RC_NOT_FOUND, "deleted");
    check_counts(0, 0);
    assert_int_equal(rig_count_keys(space.rig, FAMILY_DATA), keys_with_one_queue);
    namespace_stop();
}

static void names_and_settings_are_checked_and_kept(void **state)
{
    start(state);
    assert_fails(administer(ADMINISTER_CREATE, "jOBS"), RC_EXISTS, "already exists");
    const char *const bad_names[] = {"", "/a", "a/", "a b", "$cbs", "caf\xc3\xa9"};
    for (size_t i = 0; i < COUNT_OF(bad_names); i++) {
        assert_fails(administer(ADMINISTER_CREATE, bad_names[i]), RC_INVALID, "a queue's name");
    }
    char name[ENTITY_MAX_NAME_SIZE + 2] = {0};
    memset(name, 'n', ENTITY_MAX_NAME_SIZE + 1);
    assert_fails(administer(ADMINISTER_CREATE, name), RC_INVALID, "a queue's name");
    assert_fails(administer(ADMINISTER_DESCRIBE, name), RC_NOT_FOUND, "could not be found");
    assert_ok(administer(ADMINISTER_CREATE, name + 1));

    queue.settings.lock_ms = 5 * MINUTE_MS + 1;
    assert_fails(administer(ADMINISTER_UPDATE, "jobs"), RC_INVALID, "LockDuration");
    queue.settings.lock_ms--;
    char metadata[ENTITY_MAX_METADATA_SIZE];
    memset(metadata, 'm', sizeof metadata);
    queue.settings.metadata = slice_of(metadata, sizeof metadata);
    rig_now_ms += 7;
    assert_ok(administer(ADMINISTER_UPDATE, "jobs"));

    namespace_restart();
    queue = (struct entity_description){0};
    assert_ok(administer(ADMINISTER_DESCRIBE, "jobs"));
    assert_slice_is(queue.name.name, "Jobs");
    assert_int_equal(queue.settings.lock_ms, 5 * MINUTE_MS);
    assert_slice_equal(queue.settings.metadata, slice_of(metadata, sizeof metadata));
    assert_int_equal(queue.updated_ms, queue.created_ms + 7);
    namespace_stop();
}

static void queues_are_listed_by_name_in_pages(void **state)
{
    start(state);
    assert_ok(administer(ADMINISTER_CREATE, "Zebras"));
    assert_ok(administer(ADMINISTER_CREATE, "apples"));
    const char *const names[] = {"apples", "Jobs", "Zebras"};
    for (size_t skip = 0; skip <= COUNT_OF(names); skip++) {
        struct list_op list = {.kind = ENTITY_QUEUE, .page = {.skip = skip, .capacity = 1}};
        assert_ok(PERFORM(broker_list, &list, op));
        assert_int_equal(list.page.count, skip < 3);
        assert_int_equal(list.page.more, skip < 2);
        if (list.page.count > 0) {
            assert_slice_is(list.entities[0].name.name, names[skip]);
        }
        arena_free(&list.arena);
    }
    namespace_stop();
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
        ON_ROCKSDB(messages_that_are_put_back_regain_their_places),
        ON_ROCKSDB(a_transaction_cannot_end_a_lock_twice),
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
