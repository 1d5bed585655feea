#include "support/ledger.h"

#include "support/rig.h"

enum {
    ALL_COLOURS = (1U << COLOURS) - 1
};

const struct blueprint blueprints[ROLES] = {
    [PLAIN_QUEUE] = {"plain", ENTITY_QUEUE, NEVER, .keeps_expired = true},
    [BRIEF_QUEUE] = {"brief", ENTITY_QUEUE, 3 * MINUTE_MS, .detects_duplicates = true},
    [SESSION_QUEUE] = {"sessions", ENTITY_QUEUE, NEVER, .has_sessions = true,
                       .keeps_expired = true},
    [RELAY_QUEUE] = {"relay", ENTITY_QUEUE, NEVER, .forwards = true, .target = TOPIC},
    [TOPIC] = {"news", ENTITY_TOPIC, 20 * MINUTE_MS, .detects_duplicates = true},
    [PLAIN_SUBSCRIPTION] = {"news:plain", ENTITY_SUBSCRIPTION, NEVER,
                            .takes = 1U << RED | 1U << BLUE},
    [RED_SUBSCRIPTION] = {"news:red", ENTITY_SUBSCRIPTION, 2 * MINUTE_MS, .keeps_expired = true,
                          .takes = 1U << RED, .marks = 1U << RED},
    [SESSION_SUBSCRIPTION] = {"news:sessions", ENTITY_SUBSCRIPTION, NEVER, .has_sessions = true,
                              .takes = ALL_COLOURS},
    [RELAY_SUBSCRIPTION] = {"news:relay", ENTITY_SUBSCRIPTION, NEVER, .forwards = true,
                            .target = SESSION_QUEUE, .takes = 1U << BLUE},
};

static const char LACKS_SESSION[] = "Session ID is null";

struct ledger ledger;

/* Questions */

struct ledger_message *ledger_next(struct ledger *of, struct ledger_message *from)
{
    for (; from < of->messages + LEDGER_CAPACITY; from++) {
        if (from->exists) {
            return from;
        }
    }
    return NULL;
}

enum rc ledger_find_entity(uint64_t number, enum role *out)
{
    for (*out = 0; *out < ROLES; ++*out) {
        if (ledger.entities[*out].exists && ledger.entities[*out].number == number) {
            return RC_OK;
        }
    }
    return RC_NOT_FOUND;
}

enum rc ledger_find_place(struct source source, struct place *out)
{
    *out = (struct place){.subqueue = source.subqueue, .session = NO_SESSION};
    TRY(ledger_find_entity(source.entity, &out->role));
    for (size_t i = 0; i < LEDGER_SESSIONS; i++) {
        const struct ledger_session *session = &ledger.entities[out->role].sessions[i];
        if (session->locked && session->lock == source.session_lock) {
            out->session = i;
        }
    }
    return source.session_lock != 0 && out->session == NO_SESSION ? RC_SESSION_LOST : RC_OK;
}

bool place_needs_session(struct place place)
{
    return blueprints[place.role].has_sessions && place.subqueue == SUBQUEUE_ACTIVE;
}

bool message_is_in(const struct ledger_message *message, struct place place)
{
    if (message->role != place.role || message->subqueue != place.subqueue) {
        return false;
    }
    return place.session == NO_SESSION ||
           (message->content.session == place.session && message->state != MESSAGE_SCHEDULED);
}

bool message_is_available(const struct ledger_message *message, struct place place)
{
    return message_is_in(message, place) && message->state == MESSAGE_READY && !message->locked;
}

bool message_has_expired(const struct ledger_message *message)
{
    return message->subqueue == SUBQUEUE_ACTIVE && message->expires_ms <= rig_now_ms;
}

struct ledger_message *ledger_lowest(struct ledger *of, struct place place, uint64_t from_sequence)
{
    struct ledger_message *lowest = NULL;
    MESSAGE_EACH (message, of) {
        if (message_is_in(message, place) && message->sequence >= from_sequence &&
            (!lowest || message->sequence < lowest->sequence)) {
            lowest = message;
        }
    }
    return lowest;
}

struct ledger_message *ledger_numbered(struct place place, uint64_t sequence)
{
    struct ledger_message *message = ledger_lowest(&ledger, place, sequence);
    return message && message->sequence == sequence ? message : NULL;
}

struct ledger_message *ledger_first_available(struct place place)
{
    struct ledger_message *message = ledger_lowest(&ledger, place, 0);
    while (message && !message_is_available(message, place)) {
        message = ledger_lowest(&ledger, place, message->sequence + 1);
    }
    return message;
}

/* Entities */

void ledger_create(enum role role, uint64_t number)
{
    ledger.entities[role] = (struct ledger_entity){.exists = true, .number = number};
}

void ledger_delete(enum role role)
{
    ledger.entities[role].exists = false;
    MESSAGE_EACH (message, &ledger) {
        message->exists = message->role != role;
    }
}

/* Arrivals */

static void note_placed(struct ledger_message *message)
{
    message->placed_turn = ledger.turn;
    message->placed_late = ledger.is_forwarding;
}

static struct ledger_message *add(struct ledger_message message)
{
    struct ledger_message *slot = ledger.messages;
    while (slot->exists) {
        slot++;
        assert_true(slot < ledger.messages + LEDGER_CAPACITY);
    }
    *slot = message;
    slot->exists = true;
    note_placed(slot);
    return slot;
}

static void dead_letter(struct ledger_message *message, const char *reason)
{
    message->subqueue = SUBQUEUE_DEAD_LETTERS;
    message->state = MESSAGE_READY;
    message->reason = reason;
    note_placed(message);
}

static struct ledger_message *enqueue(enum role role, const struct content *content,
                                      uint64_t ttl_ms)
{
    ttl_ms = min_u64(ttl_ms, blueprints[role].ttl_ms);
    struct ledger_message *message = add((struct ledger_message){
        .content = *content,
        .role = role,
        .sequence = ++ledger.entities[role].last_sequence,
        .enqueued_ms = rig_now_ms,
        .expires_ms = ttl_ms == NEVER ? NEVER : rig_now_ms + ttl_ms,
        .body = ledger.last_body,
    });
    if (blueprints[role].has_sessions && content->session == NO_SESSION) {
        dead_letter(message, LACKS_SESSION);
    }
    return message;
}

static void publish(const struct content *content)
{
    uint64_t ttl_ms = min_u64(content->ttl_ms, blueprints[TOPIC].ttl_ms);
    struct ledger_message *copies[2 * ROLES];
    size_t count = 0;
    ledger.entities[TOPIC].last_sequence++;
    for (enum role role = 0; role < ROLES; role++) {
        unsigned colour = ledger.entities[role].exists ? 1U << content->colour : 0;
        if (blueprints[role].takes & colour) {
            copies[count++] = enqueue(role, content, ttl_ms);
        }
        if (blueprints[role].marks & colour) {
            copies[count] = enqueue(role, content, ttl_ms);
            copies[count++]->rule = LEDGER_ACTING_RULE;
        }
    }
    for (size_t i = 0; i < count; i++) {
        copies[i]->had_siblings = count > 1;
    }
}

static void arrive(enum role role, struct content content)
{
    ledger.last_body++;
    if (role == TOPIC) {
        publish(&content);
    } else {
        enqueue(role, &content, content.ttl_ms);
    }
}

uint64_t ledger_send(enum role role, const struct content *content, bool schedules,
                     uint64_t reserved)
{
    struct ledger_entity *entity = &ledger.entities[role];
    if (blueprints[role].detects_duplicates && entity->seen[content->id].until_ms > rig_now_ms) {
        return entity->seen[content->id].sequence;
    }
    uint64_t sequence = reserved != 0 ? reserved : entity->last_sequence + 1;
    entity->seen[content->id].until_ms = rig_now_ms + LEDGER_WINDOW_MS;
    entity->seen[content->id].sequence = sequence;
    if (!schedules) {
        arrive(role, *content);
        return sequence;
    }
    entity->last_sequence = max_u64(entity->last_sequence, sequence);
    add((struct ledger_message){
        .content = *content,
        .role = role,
        .state = MESSAGE_SCHEDULED,
        .sequence = sequence,
        .enqueued_ms = rig_now_ms,
        .expires_ms = NEVER,
        .body = ++ledger.last_body,
    });
    return sequence;
}

void ledger_put_back(struct ledger_message message)
{
    /* A copy gets a body of its own, which uses up one of the topic's numbers. */
    ledger.entities[TOPIC].last_sequence += message.had_siblings;
    message.had_siblings = false;
    message.body = ++ledger.last_body;
    add(message);
}

void ledger_forward(void)
{
    ledger.is_forwarding = true;
    for (enum role role = 0; role < ROLES; role++) {
        enum role target = blueprints[role].target;
        struct place place = {role, SUBQUEUE_ACTIVE, NO_SESSION};
        for (struct ledger_message *message;
             blueprints[role].forwards && (message = ledger_first_available(place));) {
            if (!ledger.entities[target].exists) {
                dead_letter(message, "MessagingEntityNotFound");
            } else if (blueprints[target].has_sessions && message->content.session == NO_SESSION) {
                dead_letter(message, LACKS_SESSION);
            } else {
                ledger_send(target, &message->content, false, 0);
                message->exists = false;
            }
        }
    }
    ledger.is_forwarding = false;
}

/* Locks and time */

void ledger_expire(struct ledger_message *message)
{
    if (blueprints[message->role].keeps_expired) {
        dead_letter(message, "TTLExpiredException");
    } else {
        message->exists = false;
    }
}

void ledger_settle(struct ledger_message *message, enum settlement action)
{
    if (action == SETTLE_RENEW) {
        message->locked_until_ms = rig_now_ms + LEDGER_LOCK_MS;
        return;
    }
    message->locked = false;
    message->deliveries += action == SETTLE_ABANDON || action == SETTLE_DEFER;
    if (action == SETTLE_COMPLETE) {
        message->exists = false;
    } else if (action == SETTLE_DEFER) {
        message->state = MESSAGE_DEFERRED;
    } else if (action == SETTLE_DEAD_LETTER) {
        dead_letter(message, NULL);
    } else if (action == SETTLE_ABANDON && message->subqueue == SUBQUEUE_ACTIVE &&
               message->deliveries >= LEDGER_DELIVERIES) {
        dead_letter(message, "MaxDeliveryCountExceeded");
    } else if (message->state == MESSAGE_READY && message_has_expired(message)) {
        ledger_expire(message);
    }
}

void ledger_end_session(struct place place, enum settlement of_messages)
{
    ledger.entities[place.role].sessions[place.session].locked = false;
    MESSAGE_EACH (message, &ledger) {
        if (message->locked && message_is_in(message, place)) {
            ledger_settle(message, of_messages);
        }
    }
}

void ledger_drop_locks(void)
{
    MESSAGE_EACH (message, &ledger) {
        message->locked = false;
    }
    for (enum role role = 0; role < ROLES; role++) {
        for (size_t i = 0; i < LEDGER_SESSIONS; i++) {
            ledger.entities[role].sessions[i].locked = false;
        }
    }
}

static bool comes_due_before(const struct ledger_message *a, const struct ledger_message *b)
{
    if (a->content.due_ms != b->content.due_ms) {
        return a->content.due_ms < b->content.due_ms;
    }
    return a->sequence < b->sequence;
}

static struct ledger_message *first_due(void)
{
    struct ledger_message *first = NULL;
    MESSAGE_EACH (message, &ledger) {
        if (message->state == MESSAGE_SCHEDULED && message->content.due_ms <= rig_now_ms &&
            (!first || comes_due_before(message, first))) {
            first = message;
        }
    }
    return first;
}

void ledger_begin_turn(void)
{
    ledger.turn++;
    for (enum role role = 0; role < ROLES; role++) {
        for (size_t i = 0; i < LEDGER_SESSIONS; i++) {
            const struct ledger_session *session = &ledger.entities[role].sessions[i];
            if (session->locked && session->locked_until_ms <= rig_now_ms) {
                ledger_end_session((struct place){role, SUBQUEUE_ACTIVE, i}, SETTLE_ABANDON);
            }
        }
    }
    MESSAGE_EACH (message, &ledger) {
        if (message->locked && message->locked_until_ms <= rig_now_ms) {
            ledger_settle(message, SETTLE_ABANDON);
        } else if (!message->locked && message->state == MESSAGE_READY &&
                   message_has_expired(message)) {
            ledger_expire(message);
        }
    }
    for (struct ledger_message *message; (message = first_due());) {
        arrive(message->role, message->content);
        message->exists = false;
    }
}
