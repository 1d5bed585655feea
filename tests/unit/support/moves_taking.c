/* The moves that take messages, and the one that gives them back. */
#include "support/move.h"

enum {
    MAX_WAITING = 3
};

static void take(struct move *move, const struct deliveries *deliveries, size_t index,
                 struct source source, bool deletes)
{
    const struct delivery *delivery = &deliveries->items[index];
    struct place place = place_of(source);
    struct ledger_message *message = ledger_numbered(place, delivery->entry.sequence);
    audit_delivery(delivery, message);
    assert_false(message->locked);
    if (deletes) {
        assert_int_equal(delivery->locked_until_ms, 0);
        move->deleted[index] = *message;
        message->exists = false;
        clients.undelivered = move;
        return;
    }
    uint64_t until_ms = rig_now_ms + LEDGER_LOCK_MS;
    message->locked = true;
    message->locked_until_ms = until_ms;
    message->token = delivery->token;
    if (place.session != NO_SESSION) {
        until_ms = ledger.entities[place.role].sessions[place.session].locked_until_ms;
        message->locked_until_ms = NEVER;
    }
    assert_int_equal(delivery->locked_until_ms, until_ms);
    clients.locks[clients.locks_taken++ % KEPT_LOCKS] =
        (struct known_lock){source, delivery->token};
}

static enum rc find_place_to_take_from(struct source source, struct place *out)
{
    TRY(ledger_find_place(source, out));
    bool lacks_session = place_needs_session(*out) && out->session == NO_SESSION;
    return lacks_session || out->role == TOPIC ? RC_FORBIDDEN : RC_OK;
}

/* Receiving */

static bool submit_receive(struct move *move)
{
    struct receive_op *receive = &move->receive;
    move->waits = clients.may_wait && clients.waiting.count < MAX_WAITING && one_in(5);
    receive->waiting.source = choose_source();
    receive->waiting.wait = move->waits;
    receive->deletes = one_in(4);
    receive->max_count = 1 + roll_below(MAX_BATCH);
    receive->max_bytes = MIB;
    move->results = &receive->deliveries.arena;
    SUBMIT(broker_receive, receive, waiting.op);
    return true;
}

static enum rc check_receivable(struct source source, struct place *out)
{
    TRY(find_place_to_take_from(source, out));
    bool forwards = blueprints[out->role].forwards && out->subqueue == SUBQUEUE_ACTIVE;
    return forwards ? RC_FORBIDDEN : RC_OK;
}

static enum rc foresee_receive(struct move *move)
{
    return check_receivable(move->waiting.source, &(struct place){0});
}

static bool receive_is_allowed(const struct move *move)
{
    return check_receivable(move->waiting.source, &(struct place){0}) == RC_OK;
}

static bool receive_is_due(const struct move *move)
{
    return !move->waits || !receive_is_allowed(move) ||
           ledger_first_available(place_of(move->waiting.source));
}

static void replay_receive(struct move *move)
{
    const struct receive_op *receive = &move->receive;
    const struct deliveries *deliveries = &receive->deliveries;
    struct place place = place_of(move->waiting.source);
    assert_in_range(deliveries->count, move->waits ? 1 : 0, receive->max_count);
    for (size_t i = 0; i < deliveries->count; i++) {
        assert_int_equal(deliveries->items[i].entry.state, MESSAGE_READY);
        if (place.subqueue == SUBQUEUE_ACTIVE) { /* Dead letters come in no promised order. */
            audit_delivery(&deliveries->items[i], ledger_first_available(place));
        }
        take(move, deliveries, i, move->waiting.source, receive->deletes);
    }
    if (deliveries->count == receive->max_count && !receive->exhausted) {
        return;
    }
    MESSAGE_EACH (message, &ledger) {
        if (message_is_available(message, place)) {
            assert_true(message->placed_late && message->placed_turn == ledger.turn);
        }
    }
}

const struct move_type receive_move = {"receive",      submit_receive,     foresee_receive,
                                       replay_receive, receive_is_allowed, receive_is_due};

static bool submit_stop(struct move *move)
{
    if (!clients.waiting.first) {
        return false;
    }
    move->subject = CONTAINER_OF(clients.waiting.first, struct move, node);
    move->stop.source = move->subject->waiting.source;
    move->stop.waiting = &move->subject->waiting;
    SUBMIT(broker_stop_waiting, &move->stop, op);
    return true;
}

static enum rc foresee_stop(struct move *move)
{
    return ledger_find_place(move->stop.source, &(struct place){0});
}

static void replay_stop(struct move *move)
{
    move->subject->waits = false;
}

const struct move_type stop_move = {"stop waiting", submit_stop, foresee_stop, replay_stop};

/* Receiving deferred messages */

static bool submit_deferred(struct move *move)
{
    const struct ledger_message *message = choose_message(MESSAGE_DEFERRED);
    if (!message) {
        return false;
    }
    struct receive_deferred_op *receive = &move->deferred;
    receive->source =
        source_of((struct place){message->role, message->subqueue, message->content.session});
    receive->deletes = one_in(3);
    receive->sequences = move->sequences;
    receive->count = one_in(4) ? 2 : 1;
    move->sequences[0] = message->sequence;
    move->sequences[1] = choose_message(MESSAGE_DEFERRED)->sequence;
    move->results = &receive->deliveries.arena;
    SUBMIT(broker_receive_deferred, receive, op);
    return true;
}

/* Asking for an expired message expires it, though the op fails. */
static enum rc foresee_deferred(struct move *move)
{
    struct place place;
    TRY(find_place_to_take_from(move->deferred.source, &place));
    for (size_t i = 0; i < move->deferred.count; i++) {
        struct ledger_message *message = ledger_numbered(place, move->sequences[i]);
        if (!message || message->state != MESSAGE_DEFERRED || message->locked) {
            return RC_NO_MESSAGE;
        }
        if (message_has_expired(message)) {
            ledger_expire(message);
            return RC_NO_MESSAGE;
        }
    }
    return RC_OK;
}

static void replay_deferred(struct move *move)
{
    const struct receive_deferred_op *receive = &move->deferred;
    size_t count = move->sequences[0] == move->sequences[1] ? 1 : receive->count;
    assert_int_equal(receive->deliveries.count, count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(receive->deliveries.items[i].entry.sequence, move->sequences[i]);
        take(move, &receive->deliveries, i, receive->source, receive->deletes);
    }
}

const struct move_type deferred_move = {"receive deferred", submit_deferred, foresee_deferred,
                                        replay_deferred};

/* Putting back */

/* The broker may expire messages late where one that is put back has expired, or goes ahead of
 * some that expire sooner. The ledger is never late, so those are left out. */
static bool would_delay_expiry(const struct ledger_message *returning)
{
    struct place place = {returning->role, returning->subqueue, NO_SESSION};
    bool delays = message_has_expired(returning);
    if (place.subqueue != SUBQUEUE_ACTIVE || place_needs_session(place)) {
        return delays;
    }
    MESSAGE_EACH (message, &ledger) {
        delays |= message_is_in(message, place) && message->sequence > returning->sequence &&
                  message->expires_ms < returning->expires_ms;
    }
    return delays;
}

static bool submit_put_back(struct move *move)
{
    struct move *taker = clients.undelivered;
    if (!taker) {
        return false;
    }
    bool was_deferred = taker->type == &deferred_move;
    struct deliveries *deliveries =
        was_deferred ? &taker->deferred.deliveries : &taker->receive.deliveries;
    size_t first = roll_below(deliveries->count);
    size_t end = first + 1 + roll_below(deliveries->count - first);
    for (size_t i = first; i < end; i++) {
        struct ledger_message *message = &taker->deleted[i];
        if (!message->exists || would_delay_expiry(message)) {
            break;
        }
        move->deleted[move->put_back.count++] = *message;
        message->exists = false;
    }
    if (move->put_back.count == 0) {
        return false;
    }
    move->put_back.entity = (was_deferred ? taker->deferred.source : taker->waiting.source).entity;
    move->put_back.deliveries = deliveries->items + first;
    SUBMIT(broker_put_back, &move->put_back, op);
    return true;
}

static enum rc foresee_put_back(struct move *move)
{
    return ledger_find_entity(move->put_back.entity, &move->role);
}

static void replay_put_back(struct move *move)
{
    for (size_t i = 0; i < move->put_back.count; i++) {
        ledger_put_back(move->deleted[i]);
    }
}

const struct move_type put_back_move = {"put back", submit_put_back, foresee_put_back,
                                        replay_put_back};
