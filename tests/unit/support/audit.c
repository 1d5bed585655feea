#include "support/audit.h"

#include "support/letter.h"
#include "support/namespace.h"

const char *const session_names[LEDGER_SESSIONS + 1] = {"a", "ab", "b"};

static void audit_property(const struct delivery *found, const char *name, const char *expected)
{
    struct arena arena = {0};
    assert_slice_is(letter_property(&arena, found->message, found->entry.edits, name), expected);
    arena_free(&arena);
}

void audit_delivery(const struct delivery *found, const struct ledger_message *expected)
{
    assert_non_null(expected);
    assert_int_equal(found->entry.sequence, expected->sequence);
    assert_slice_equal(found->message, expected->content.bytes);
    assert_int_equal(found->entry.subqueue, expected->subqueue);
    assert_int_equal(found->entry.state, expected->state);
    assert_int_equal(found->entry.enqueued_ms, expected->enqueued_ms);
    assert_int_equal(found->entry.expires_ms, expected->expires_ms);
    assert_int_equal(found->entry.deliveries, expected->deliveries);
    audit_property(found, "RuleName", expected->rule);
    audit_property(found, DEAD_LETTER_REASON, expected->reason);
    audit_property(found, "Note", expected->note);
}

void audit_peek(const struct peek_op *peek, struct ledger *of, struct place place)
{
    const struct ledger_message *next = ledger_lowest(of, place, peek->from_sequence);
    for (size_t i = 0; i < peek->deliveries.count; i++) {
        audit_delivery(&peek->deliveries.items[i], next);
        next = ledger_lowest(of, place, next->sequence + 1);
    }
    assert_true(peek->deliveries.count <= peek->max_count);
    assert_true(peek->deliveries.count == peek->max_count || !next);
}

static enum role payer_of(enum role role)
{
    return blueprints[role].kind == ENTITY_SUBSCRIPTION ? TOPIC : role;
}

static bool is_first_with_its_body(const struct ledger_message *message)
{
    const struct ledger_message *other = ledger.messages;
    while (!other->exists || other->body != message->body) {
        other++;
    }
    return other == message;
}

static uint64_t bytes_of(enum role payer)
{
    uint64_t bytes = 0;
    MESSAGE_EACH (message, &ledger) {
        if (payer_of(message->role) == payer && is_first_with_its_body(message)) {
            bytes += message->content.bytes.len;
        }
    }
    for (enum role role = 0; role < ROLES; role++) {
        const struct ledger_entity *entity = &ledger.entities[role];
        for (size_t i = 0; entity->exists && payer_of(role) == payer && i < LEDGER_SESSIONS; i++) {
            bytes += entity->sessions[i].state.len;
        }
    }
    return bytes;
}

static void audit_description(const struct entity_description *found, enum role role)
{
    struct message_counts counts = {0};
    MESSAGE_EACH (message, &ledger) {
        if (message->role != role) {
            continue;
        }
        if (message->subqueue == SUBQUEUE_DEAD_LETTERS) {
            counts.dead_letters++;
        } else if (message->state == MESSAGE_SCHEDULED) {
            counts.scheduled++;
        } else {
            counts.active++;
        }
    }
    assert_int_equal(found->number, ledger.entities[role].number);
    assert_int_equal(found->counts.active, counts.active);
    assert_int_equal(found->counts.scheduled, counts.scheduled);
    assert_int_equal(found->counts.dead_letters, counts.dead_letters);
    assert_int_equal(found->counts.transfer_dead_letters, 0);
    assert_int_equal(found->bytes, bytes_of(role));
}

void audit_counts(void)
{
    struct entity_op requests[ROLES];
    for (enum role role = 0; role < ROLES; role++) {
        requests[role] = (struct entity_op){.name = name_at(blueprints[role].path)};
        SUBMIT(broker_administer, &requests[role], op);
    }
    for (enum role role = 0; role < ROLES; role++) {
        bool exists = ledger.entities[role].exists;
        assert_int_equal(rig_outcome(space.rig, &requests[role].op), exists ? RC_OK : RC_NOT_FOUND);
        if (exists) {
            audit_description(&requests[role].description, role);
        }
        arena_free(&requests[role].arena);
    }
}

static void audit_subqueue(enum role role, enum subqueue subqueue)
{
    struct peek_op peek = {.source = {ledger.entities[role].number, subqueue},
                           .max_count = LEDGER_CAPACITY};
    assert_ok(PERFORM(broker_peek, &peek, op));
    audit_peek(&peek, &ledger, (struct place){role, subqueue, NO_SESSION});
    arena_free(&peek.deliveries.arena);
}

static void audit_session_list(enum role role, bool by_state)
{
    struct buffer expected = {0};
    for (size_t i = 0; i < LEDGER_SESSIONS; i++) {
        bool has_state = ledger.entities[role].sessions[i].state.ptr != NULL;
        bool has_messages = ledger_lowest(&ledger, (struct place){role, SUBQUEUE_ACTIVE, i}, 0);
        if (by_state ? has_state : has_messages) {
            put_sized(&expected, slice_from(session_names[i]));
        }
    }
    struct session_list_op list = {
        .entity = ledger.entities[role].number,
        .updated_after_ms = by_state ? 0 : NEVER,
        .max_count = SIZE_MAX,
    };
    assert_ok(PERFORM(broker_list_sessions, &list, op));
    assert_slice_equal(buffer_slice(&list.ids), buffer_slice(&expected));
    buffer_free(&list.ids);
    buffer_free(&expected);
}

void audit_contents(void)
{
    for (enum role role = 0; role < ROLES; role++) {
        if (!ledger.entities[role].exists) {
            continue;
        }
        audit_subqueue(role, SUBQUEUE_ACTIVE);
        audit_subqueue(role, SUBQUEUE_DEAD_LETTERS);
        if (blueprints[role].has_sessions) {
            audit_session_list(role, false);
            audit_session_list(role, true);
        }
    }
    size_t bodies = 0;
    MESSAGE_EACH (message, &ledger) {
        bodies += is_first_with_its_body(message);
    }
    assert_int_equal(rig_count_keys(space.rig, FAMILY_BODIES), bodies);
}
