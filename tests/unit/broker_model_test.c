/* Random turns, restarts and failed commits, compared with a queue that is an array. */
#include "support/dice.h"
#include "support/namespace.h"

enum {
    TURNS = 1500,
    MAX_MESSAGES = 2 * TURNS,
    MAX_DELIVERIES = 3,
    MAX_SETTLEMENTS = 3,
    MAX_RECEIVED = 4,
    GONE = SUBQUEUE_KINDS,
};

struct message {
    int place;      /* A subqueue, or GONE. */
    uint64_t order; /* Within its subqueue. */
    uint64_t deliveries;
    uint64_t locked_until_ms; /* 0 while it is available. */
    struct lock_token token;  /* The latest, which may be out of date. */
    int token_place;
};

/* A message's index is its sequence number less one. */
struct model {
    struct message messages[MAX_MESSAGES];
    size_t count;
    uint64_t last_order;
};

/* The ops of one turn. */
struct round {
    struct send_op send;
    uint64_t sequences[2];
    struct slice bodies[2];
    struct settle_op settlements[MAX_SETTLEMENTS];
    enum rc expected[MAX_SETTLEMENTS];
    size_t settlement_count;
    struct receive_op receive;
};

static struct test_namespace space;
static struct dice dice;
static struct queue_description queue;
static struct model model;

static void dead_letter(struct message *message)
{
    message->place = SUBQUEUE_DEAD_LETTERS;
    message->order = ++model.last_order;
}

static void abandon(struct message *message)
{
    message->locked_until_ms = 0;
    if (++message->deliveries >= MAX_DELIVERIES && message->place == SUBQUEUE_ACTIVE) {
        dead_letter(message);
    }
}

static void drop_locks(void)
{
    for (size_t i = 0; i < model.count; i++) {
        model.messages[i].locked_until_ms = 0;
    }
}

/* Locks that expire together may be dead-lettered in any order, which the model cannot know. So
 * those share their place in the order. */
static void expire_locks(void)
{
    uint64_t first_order = model.last_order + 1;
    for (size_t i = 0; i < model.count; i++) {
        struct message *message = &model.messages[i];
        if (message->locked_until_ms != 0 && message->locked_until_ms <= rig_now_ms) {
            abandon(message);
            message->order = min_u64(message->order, first_order);
        }
    }
}

static void submit_send(struct round *round)
{
    round->send = (struct send_op){
        .queue = queue.number, .messages = round->bodies, .count = dice_one_in(&dice, 4) ? 2 : 0};
    for (size_t i = 0; i < round->send.count; i++) {
        model.messages[model.count++] = (struct message){.order = ++model.last_order};
        round->sequences[i] = model.count;
        round->bodies[i] = KEY_OF(round->sequences[i]);
    }
    namespace_send(&space, &round->send);
}

static enum rc settle_in_model(struct message *message, enum settlement action)
{
    if (action == SETTLE_DEAD_LETTER && message->token_place == SUBQUEUE_DEAD_LETTERS) {
        return RC_FORBIDDEN;
    }
    if (message->locked_until_ms == 0) {
        return action == SETTLE_RELEASE ? RC_OK : RC_LOCK_LOST;
    }
    message->locked_until_ms = action == SETTLE_RENEW ? rig_now_ms + MINUTE_MS : 0;
    if (action == SETTLE_COMPLETE) {
        message->place = GONE;
    } else if (action == SETTLE_ABANDON) {
        abandon(message);
    } else if (action == SETTLE_DEAD_LETTER) {
        dead_letter(message);
    }
    return RC_OK;
}

/* Usually one that is locked. */
static struct message *choose_message(void)
{
    size_t start = dice_below(&dice, model.count);
    bool wants_locked = !dice_one_in(&dice, 8);
    for (size_t i = 0; wants_locked && i < model.count; i++) {
        struct message *message = &model.messages[(start + i) % model.count];
        if (message->locked_until_ms != 0) {
            return message;
        }
    }
    return &model.messages[start];
}

static void submit_settlements(struct round *round)
{
    round->settlement_count = model.count == 0 ? 0 : dice_below(&dice, MAX_SETTLEMENTS + 1);
    for (size_t i = 0; i < round->settlement_count; i++) {
        struct message *message = choose_message();
        enum settlement action = (enum settlement)dice_below(&dice, SETTLE_RENEW + 1);
        round->settlements[i] = (struct settle_op){
            .source = {queue.number, (enum subqueue_kind)message->token_place},
            .action = action,
            .tokens = &message->token,
            .count = 1,
        };
        round->expected[i] = settle_in_model(message, action);
        namespace_settle(&space, &round->settlements[i]);
    }
}

/* NEVER if nothing is available. */
static uint64_t first_available(enum subqueue_kind kind)
{
    uint64_t order = NEVER;
    for (size_t i = 0; i < model.count; i++) {
        if (model.messages[i].place == (int)kind && model.messages[i].locked_until_ms == 0) {
            order = min_u64(order, model.messages[i].order);
        }
    }
    return order;
}

static void check_deliveries(const struct receive_op *receive)
{
    enum subqueue_kind kind = receive->source.subqueue;
    for (size_t i = 0; i < receive->count; i++) {
        const struct delivery *delivery = &receive->deliveries[i];
        assert_in_range(delivery->sequence, 1, model.count);
        struct message *message = &model.messages[delivery->sequence - 1];
        assert_slice_equal(delivery->message, KEY_OF(delivery->sequence));
        assert_int_equal(message->place, kind);
        assert_int_equal(message->locked_until_ms, 0);
        assert_int_equal(message->order, first_available(kind));
        assert_int_equal(delivery->earlier_deliveries, message->deliveries);
        message->locked_until_ms = rig_now_ms + MINUTE_MS;
        message->token = delivery->token;
        message->token_place = message->place;
    }
    assert_true(receive->count <= receive->max_count);
    if (receive->count < receive->max_count || receive->exhausted) {
        assert_int_equal(first_available(kind), NEVER);
    }
}

static void check_counts(void)
{
    uint64_t counts[GONE + 1] = {0};
    for (size_t i = 0; i < model.count; i++) {
        counts[model.messages[i].place]++;
    }
    assert_ok(namespace_administer(&space, ENTITY_DESCRIBE, "queue", &queue));
    assert_int_equal(queue.message_counts[SUBQUEUE_ACTIVE], counts[SUBQUEUE_ACTIVE]);
    assert_int_equal(queue.message_counts[SUBQUEUE_DEAD_LETTERS], counts[SUBQUEUE_DEAD_LETTERS]);
    assert_int_equal(queue.bytes, (model.count - counts[GONE]) * sizeof(uint64_t));
    assert_int_equal(rig_count_keys(space.rig, FAMILY_BODIES), model.count - counts[GONE]);
}

/* Returns whether its commit failed. */
static bool play_round(enum commit_fate fate)
{
    static struct model before;
    before = model;
    struct round round = {0};
    rig_now_ms += dice_below(&dice, 40) * SECOND_MS;
    expire_locks();
    submit_send(&round);
    submit_settlements(&round);
    round.receive = (struct receive_op){
        .source = {queue.number, (enum subqueue_kind)dice_below(&dice, SUBQUEUE_KINDS)},
        .max_count = 1 + dice_below(&dice, MAX_RECEIVED),
        .max_bytes = MIB,
    };
    namespace_receive(&space, &round.receive);

    struct faulty_store *faults = &space.rig->faults;
    faults->next_commit = fate;
    rig_run(space.rig);
    bool failed = faults->next_commit != fate;
    faults->next_commit = COMMIT_WORKS;

    enum rc usual = failed ? RC_UNAVAILABLE : RC_OK;
    assert_int_equal(rig_outcome(space.rig, &round.send.op), usual);
    assert_int_equal(rig_outcome(space.rig, &round.receive.op), usual);
    for (size_t i = 0; i < round.settlement_count; i++) {
        assert_int_equal(rig_outcome(space.rig, &round.settlements[i].op),
                         failed ? RC_UNAVAILABLE : round.expected[i]);
    }
    if (!failed) {
        check_deliveries(&round.receive);
    } else if (fate == COMMIT_IS_LOST) {
        model = before;
    }
    arena_free(&round.receive.arena);
    return failed;
}

static void the_broker_agrees_with_a_model(void **state)
{
    dice = dice_new();
    memset(&model, 0, sizeof model);
    namespace_start(&space, *state);
    queue.settings = queue_settings_default();
    queue.settings.max_deliveries = MAX_DELIVERIES;
    assert_ok(namespace_administer(&space, ENTITY_CREATE, "queue", &queue));

    size_t failures = 0;
    for (size_t turn = 1; turn <= TURNS; turn++) {
        enum commit_fate fault = dice_one_in(&dice, 2) ? COMMIT_IS_LOST : COMMIT_IS_UNCERTAIN;
        if (play_round(dice_one_in(&dice, 40) ? fault : COMMIT_WORKS)) {
            failures++;
            drop_locks();
        }
        if (turn % 200 == 0) {
            namespace_restart(&space);
            drop_locks();
        }
        check_counts();
    }
    assert_true(failures > 0);
    namespace_stop(&space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_BOTH_ENGINES(the_broker_agrees_with_a_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
