#include "support/drain.h"

#include "support/audit.h"
#include "support/mail.h"

static void take_deferred(struct source source, struct ledger_message *message)
{
    struct receive_deferred_op receive = {
        .source = source, .deletes = true, .sequences = &message->sequence, .count = 1};
    enum rc rc = PERFORM(broker_receive_deferred, &receive, op);
    if (message_has_expired(message)) {
        assert_fails(rc, RC_NO_MESSAGE, "has expired");
        ledger_expire(message);
    } else {
        assert_ok(rc);
        audit_delivery(&receive.deliveries.items[0], message);
        message->exists = false;
    }
    arena_free(&receive.deliveries.arena);
}

static void drain_place(struct source source, struct place place)
{
    MESSAGE_EACH (message, &ledger) {
        if (message_is_in(message, place) && message->state == MESSAGE_DEFERRED) {
            take_deferred(source, message);
        }
    }
    if (!ledger_first_available(place)) {
        return;
    }
    take_up_to(source, SIZE_MAX);
    for (size_t i = 0; i < received.deliveries.count; i++) {
        struct ledger_message *message = ledger_numbered(place, received_entry(i)->sequence);
        audit_delivery(&received.deliveries.items[i], message);
        message->exists = false;
    }
}

static void drain_session(enum role role, size_t session)
{
    struct source source = accept_session(ledger.entities[role].number, session_names[session]);
    drain_place(source, (struct place){role, SUBQUEUE_ACTIVE, session});
    struct session_op forget = {.source = source, .action = SESSION_SET_STATE};
    assert_ok(PERFORM(broker_use_session, &forget, change.op));
    ledger.entities[role].sessions[session].state = SLICE_NONE;
}

static void drain_entity(enum role role)
{
    uint64_t number = ledger.entities[role].number;
    if (blueprints[role].has_sessions) {
        for (size_t session = 0; session < LEDGER_SESSIONS; session++) {
            drain_session(role, session);
        }
    } else {
        drain_place(active_of(number), (struct place){role, SUBQUEUE_ACTIVE, NO_SESSION});
    }
    drain_place(dead_letters_of(number), (struct place){role, SUBQUEUE_DEAD_LETTERS, NO_SESSION});
}

void drain_everything(void)
{
    for (enum role role = 0; role < ROLES; role++) {
        if (ledger.entities[role].exists) {
            drain_entity(role);
        }
    }
    assert_null(ledger_next(&ledger, ledger.messages));
    audit_counts();
    audit_contents();
}
