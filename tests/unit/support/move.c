#include "support/move.h"

struct clients clients;

size_t roll_below(size_t bound)
{
    return dice_below(&clients.dice, bound);
}

bool one_in(size_t chances)
{
    return dice_one_in(&clients.dice, chances);
}

const struct ledger_message *choose_message(enum message_state state)
{
    const struct ledger_message *chosen = NULL;
    size_t seen = 0;
    MESSAGE_EACH (message, &ledger) {
        if (message->state == state && one_in(++seen)) {
            chosen = message;
        }
    }
    return chosen;
}

struct source source_of(struct place place)
{
    const struct ledger_entity *entity = &ledger.entities[place.role];
    struct source source = {entity->number, place.subqueue};
    if (place_needs_session(place) && place.session != NO_SESSION) {
        source.session_lock = entity->sessions[place.session].lock;
    }
    return source;
}

enum role choose_session_entity(void)
{
    return one_in(2) ? SESSION_QUEUE : SESSION_SUBSCRIPTION;
}

struct source choose_source(void)
{
    struct place place = {.role = (enum role)roll_below(ROLES)};
    place.subqueue = one_in(4) ? SUBQUEUE_DEAD_LETTERS : SUBQUEUE_ACTIVE;
    place.session = roll_below(LEDGER_SESSIONS + 1);
    const struct ledger_message *message = one_in(3) ? NULL : choose_message(MESSAGE_READY);
    if (message) {
        place = (struct place){message->role, message->subqueue, message->content.session};
    }
    return source_of(place);
}

struct place place_of(struct source source)
{
    struct place place;
    assert_int_equal(ledger_find_place(source, &place), RC_OK);
    return place;
}
