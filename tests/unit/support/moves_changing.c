/* The moves that can be part of a transaction, and the one that ends it. */
#include "support/letter.h"
#include "support/move.h"

enum {
    MAX_BACKLOG = LEDGER_CAPACITY / 3,
    MAX_CHANGES = 4
};

static void choose_trial(struct move *move)
{
    move->change.trial = clients.transaction.count < MAX_CHANGES && one_in(6);
}

/* True if it was a trial, which changes nothing yet. */
static bool joins_transaction(struct move *move)
{
    bool was_trial = move->change.trial;
    if (was_trial) {
        move->change.trial = false;
        list_append(&clients.transaction, &move->change.in_transaction);
    }
    return was_trial;
}

/* Sending */

static struct content choose_content(void)
{
    static const char *const subjects[COLOURS] = {"red", "green", "blue"};
    struct content content = {.id = roll_below(LEDGER_IDS)};
    content.colour = (enum colour)roll_below(COLOURS);
    content.session = one_in(12) ? NO_SESSION : roll_below(LEDGER_SESSIONS);
    content.ttl_ms = one_in(3) ? (1 + roll_below(150)) * SECOND_MS : NEVER;
    content.due_ms = one_in(6) ? rig_now_ms + roll_below(90) * SECOND_MS - 10 * SECOND_MS : 0;

    const char id[] = {(char)('A' + content.id), '\0'};
    struct buffer text = {0};
    buffer_decimal(&text, ++clients.letters_written);
    struct letter letter = {
        .text = buffer_slice(&text),
        .id = id,
        .subject = subjects[content.colour],
        .session = session_names[content.session],
        .ttl_ms = content.ttl_ms == NEVER ? 0 : content.ttl_ms,
        .due_ms = content.due_ms,
    };
    content.bytes = letter_write(&space.arena, letter);
    buffer_free(&text);
    return content;
}

static bool submit_send(struct move *move)
{
    size_t backlog = 0;
    MESSAGE_EACH (message, &ledger) {
        backlog++;
    }
    if (backlog > MAX_BACKLOG) {
        return false;
    }
    move->role = (enum role)roll_below(TOPIC + 1);
    move->send.entity = ledger.entities[move->role].number;
    move->send.messages = move->messages;
    move->send.count = one_in(3) ? 1 + roll_below(MAX_BATCH) : 1;
    move->send.sequences = one_in(6) ? move->sequences : NULL;
    for (size_t i = 0; i < move->send.count; i++) {
        move->contents[i] = choose_content();
        move->messages[i] = move->contents[i].bytes;
    }
    choose_trial(move);
    SUBMIT(broker_send, &move->send, change.op);
    return true;
}

static enum rc foresee_send(struct move *move)
{
    TRY(ledger_find_entity(move->send.entity, &(enum role){0}));
    for (size_t i = 0; i < move->send.count; i++) {
        if (blueprints[move->role].has_sessions && move->contents[i].session == NO_SESSION) {
            return RC_FORBIDDEN;
        }
    }
    return RC_OK;
}

static void replay_send(struct move *move)
{
    bool is_numbered = move->send.sequences != NULL;
    bool is_trial = joins_transaction(move);
    for (size_t i = 0; i < move->send.count; i++) {
        const struct content *content = &move->contents[i];
        uint64_t sequence = 0;
        if (!is_trial) {
            bool schedules = is_numbered || content->due_ms > rig_now_ms;
            sequence = ledger_send(move->role, content, schedules, move->reserved[i]);
        } else if (is_numbered) {
            sequence = ++ledger.entities[move->role].last_sequence;
            move->reserved[i] = sequence;
        }
        if (is_numbered) {
            assert_int_equal(move->sequences[i], sequence);
        }
    }
}

const struct move_type send_move = {"send", submit_send, foresee_send, replay_send};

/* Cancelling */

static bool submit_cancel(struct move *move)
{
    const struct ledger_message *message = choose_message(MESSAGE_SCHEDULED);
    if (!message) {
        return false;
    }
    move->role = message->role;
    move->sequences[0] = message->sequence;
    move->sequences[1] = message->sequence + roll_below(2);
    move->cancel.entity = ledger.entities[move->role].number;
    move->cancel.sequences = move->sequences;
    move->cancel.count = 1 + roll_below(2);
    choose_trial(move);
    SUBMIT(broker_cancel_scheduled, &move->cancel, change.op);
    return true;
}

static struct ledger_message *to_cancel(const struct move *move, size_t index)
{
    struct place place = {move->role, SUBQUEUE_ACTIVE, NO_SESSION};
    struct ledger_message *message = ledger_numbered(place, move->sequences[index]);
    return message && message->state == MESSAGE_SCHEDULED ? message : NULL;
}

static enum rc foresee_cancel(struct move *move)
{
    TRY(ledger_find_entity(move->cancel.entity, &(enum role){0}));
    for (size_t i = 0; i < move->cancel.count; i++) {
        if (!to_cancel(move, i)) {
            return RC_NO_MESSAGE;
        }
    }
    return RC_OK;
}

static void replay_cancel(struct move *move)
{
    if (joins_transaction(move)) {
        return;
    }
    for (size_t i = 0; i < move->cancel.count; i++) {
        struct ledger_message *message = to_cancel(move, i);
        if (message) {
            message->exists = false;
        }
    }
}

const struct move_type cancel_move = {"cancel", submit_cancel, foresee_cancel, replay_cancel};

/* Settling */

static struct ledger_message *to_settle(const struct move *move, size_t index)
{
    struct place place = place_of(move->settle.source);
    MESSAGE_EACH (message, &ledger) {
        if (message->locked && message_is_in(message, place) &&
            memcmp(&message->token, &move->tokens[index], sizeof message->token) == 0) {
            return message;
        }
    }
    return NULL;
}

static bool submit_settle(struct move *move)
{
    static const char *const notes[] = {"first", "second", "third"};
    size_t known = min_u64(clients.locks_taken, KEPT_LOCKS);
    if (known == 0) {
        return false;
    }
    size_t first = roll_below(known);
    struct settle_op *settle = &move->settle;
    settle->source = clients.locks[first].source;
    settle->action = (enum settlement)roll_below(SETTLE_RENEW + 1);
    settle->tokens = move->tokens;
    settle->count = one_in(5) ? 2 : 1;
    for (size_t i = 0; i < settle->count; i++) {
        move->tokens[i] = clients.locks[(first + i) % known].token;
    }
    if (settle->action != SETTLE_RELEASE && settle->action != SETTLE_RENEW && one_in(3)) {
        move->note = notes[roll_below(COUNT_OF(notes))];
        settle->edits = letter_edit(&space.arena, "Note", slice_from(move->note));
    }
    choose_trial(move);
    SUBMIT(broker_settle, settle, change.op);
    return true;
}

static enum rc foresee_settle(struct move *move)
{
    enum settlement action = move->settle.action;
    struct place place;
    TRY(ledger_find_place(move->settle.source, &place));
    if ((action == SETTLE_DEAD_LETTER && place.subqueue != SUBQUEUE_ACTIVE) ||
        (action == SETTLE_RENEW && place_needs_session(place))) {
        return RC_FORBIDDEN;
    }
    for (size_t i = 0; action != SETTLE_RELEASE && i < move->settle.count; i++) {
        if (!to_settle(move, i)) {
            return RC_LOCK_LOST;
        }
    }
    return RC_OK;
}

static void replay_settle(struct move *move)
{
    if (joins_transaction(move)) {
        return;
    }
    for (size_t i = 0; i < move->settle.count; i++) {
        struct ledger_message *message = to_settle(move, i);
        if (message) {
            message->note = move->note ? move->note : message->note;
            ledger_settle(message, move->settle.action);
        }
    }
    if (move->settle.action == SETTLE_RENEW) {
        assert_int_equal(move->settle.locked_until_ms, rig_now_ms + LEDGER_LOCK_MS);
    }
}

const struct move_type settle_move = {"settle", submit_settle, foresee_settle, replay_settle};

/* Using a session */

static bool submit_use(struct move *move)
{
    static const char *const states[] = {NULL, "", "short", "somewhat longer"};
    enum role role = choose_session_entity();
    move->use.source =
        source_of((struct place){role, SUBQUEUE_ACTIVE, roll_below(LEDGER_SESSIONS)});
    move->use.action = (enum session_action)roll_below(SESSION_SET_STATE + 1);
    if (move->use.action == SESSION_SET_STATE) {
        move->use.state = slice_from(states[roll_below(COUNT_OF(states))]);
        choose_trial(move);
    }
    move->results = &move->use.arena;
    SUBMIT(broker_use_session, &move->use, change.op);
    return true;
}

static enum rc foresee_use(struct move *move)
{
    struct place place;
    TRY(ledger_find_place(move->use.source, &place));
    return place.session == NO_SESSION ? RC_SESSION_LOST : RC_OK;
}

static void replay_use(struct move *move)
{
    if (joins_transaction(move)) {
        return;
    }
    struct place place = place_of(move->use.source);
    struct ledger_session *session = &ledger.entities[place.role].sessions[place.session];
    switch (move->use.action) {
    case SESSION_RENEW:
        session->locked_until_ms = rig_now_ms + LEDGER_LOCK_MS;
        assert_int_equal(move->use.locked_until_ms, session->locked_until_ms);
        break;
    case SESSION_RELEASE:
        ledger_end_session(place, SETTLE_RELEASE);
        break;
    case SESSION_GET_STATE:
        assert_slice_equal(move->use.state, session->state);
        break;
    case SESSION_SET_STATE:
        session->state = move->use.state;
        break;
    }
}

const struct move_type session_move = {"use a session", submit_use, foresee_use, replay_use};

/* Committing. To abandon a transaction, a client just forgets it. */

static struct move *change_at(struct list_node *node)
{
    return CONTAINER_OF(node, struct move, change.in_transaction);
}

static bool submit_commit(struct move *move)
{
    move->transaction.changes = clients.transaction;
    clients.transaction = (struct list){0};
    if (move->transaction.changes.count == 0 || one_in(5)) {
        return false;
    }
    SUBMIT(broker_commit, &move->transaction, op);
    return true;
}

static bool ends_lock_of(const struct move *earlier, const struct move *later)
{
    if (earlier->type != &settle_move || earlier->settle.action == SETTLE_RENEW ||
        later->type != &settle_move || later->settle.action == SETTLE_RELEASE) {
        return false;
    }
    for (size_t i = 0; i < earlier->settle.count; i++) {
        for (size_t j = 0; j < later->settle.count; j++) {
            if (to_settle(earlier, i) == to_settle(later, j)) {
                return true;
            }
        }
    }
    return false;
}

static enum rc foresee_commit(struct move *move)
{
    LIST_EACH (node, &move->transaction.changes) {
        struct move *change = change_at(node);
        TRY(change->type->foresee(change));
        for (struct list_node *earlier = node->previous; earlier; earlier = earlier->previous) {
            if (ends_lock_of(change_at(earlier), change)) {
                return RC_LOCK_LOST;
            }
        }
    }
    return RC_OK;
}

static void replay_commit(struct move *move)
{
    LIST_EACH (node, &move->transaction.changes) {
        change_at(node)->type->replay(change_at(node));
    }
}

const struct move_type commit_move = {"commit", submit_commit, foresee_commit, replay_commit};
