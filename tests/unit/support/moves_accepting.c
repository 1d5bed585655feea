/* The moves that lock sessions. */
#include "support/move.h"

static void submit_accept(struct move *move, const char *name)
{
    move->role = choose_session_entity();
    move->waiting.source.entity = ledger.entities[move->role].number;
    move->accept.session = slice_from(name);
    move->results = &move->accept.arena;
    SUBMIT(broker_accept_session, &move->accept, waiting.op);
}

static size_t index_of(struct slice name)
{
    size_t index = 0;
    while (!slice_is(name, session_names[index])) {
        index++;
        assert_true(index < LEDGER_SESSIONS);
    }
    return index;
}

static struct ledger_session *accepted_by(const struct move *move)
{
    return &ledger.entities[move->role].sessions[index_of(move->accept.session)];
}

static void replay_accept(struct move *move)
{
    struct ledger_session *session = accepted_by(move);
    assert_int_not_equal(move->accept.session_lock, session->lock);
    session->lock = move->accept.session_lock;
    session->locked = true;
    session->locked_until_ms = rig_now_ms + LEDGER_LOCK_MS;
    assert_int_equal(move->accept.locked_until_ms, session->locked_until_ms);
}

static bool submit_named(struct move *move)
{
    submit_accept(move, session_names[roll_below(LEDGER_SESSIONS)]);
    return true;
}

static enum rc foresee_named(struct move *move)
{
    TRY(ledger_find_entity(move->waiting.source.entity, &(enum role){0}));
    return accepted_by(move)->locked ? RC_SESSION_HELD : RC_OK;
}

const struct move_type accept_named_move = {"accept a named session", submit_named, foresee_named,
                                            replay_accept};

static bool submit_next(struct move *move)
{
    submit_accept(move, NULL);
    return true;
}

/* With `earlier`, only a message that was there before this turn counts. */
static bool is_on_offer(struct ledger *of, struct place place, bool earlier)
{
    bool has_ready = false;
    MESSAGE_EACH (message, of) {
        has_ready |= message_is_available(message, place) &&
                     (!earlier || message->placed_turn < ledger.turn);
    }
    return has_ready && !of->entities[place.role].sessions[place.session].locked;
}

/* Any session on offer will do. One that came on offer in this turn may have to wait for the next.
 */
static enum rc foresee_next(struct move *move)
{
    TRY(ledger_find_entity(move->waiting.source.entity, &(enum role){0}));
    struct place place = {move->role, SUBQUEUE_ACTIVE};
    if (move->accept.session_lock != 0) {
        place.session = index_of(move->accept.session);
        assert_true(is_on_offer(&ledger, place, false));
        return RC_OK;
    }
    for (; place.session < LEDGER_SESSIONS; place.session++) {
        assert_false(is_on_offer(&clients.committed, place, true) &&
                     is_on_offer(&ledger, place, true));
    }
    return RC_TIMEOUT;
}

static bool always(const struct move *move UNUSED)
{
    return true;
}

const struct move_type accept_next_move = {
    "accept the next session", submit_next, foresee_next, replay_accept, always, always};
