/* ledger.h: the reference model of a namespace. Its messages are one array, searched from end to
 * end for every question. It shares no code with the broker. */
#pragma once

#include "broker/messaging.h"

/* Each entity that is forwarded to has one source, so that the order of arrivals is certain. */
enum role {
    PLAIN_QUEUE,
    BRIEF_QUEUE,
    SESSION_QUEUE,
    RELAY_QUEUE,
    TOPIC,
    PLAIN_SUBSCRIPTION,
    RED_SUBSCRIPTION,
    SESSION_SUBSCRIPTION,
    RELAY_SUBSCRIPTION,
    ROLES
};

enum colour {
    RED,
    GREEN,
    BLUE,
    COLOURS
};

enum {
    LEDGER_CAPACITY = 400,
    LEDGER_SESSIONS = 3,
    NO_SESSION = LEDGER_SESSIONS,
    LEDGER_IDS = 40,
    LEDGER_DELIVERIES = 3,
};

#define LEDGER_LOCK_MS MINUTE_MS
#define LEDGER_WINDOW_MS (2 * MINUTE_MS)
#define LEDGER_ACTING_RULE "marked"

struct blueprint {
    const char *path;
    enum entity_kind kind;
    uint64_t ttl_ms;
    bool has_sessions;
    bool detects_duplicates;
    bool keeps_expired;
    bool forwards;
    enum role target;
    unsigned takes; /* A bit for each colour that a subscription takes as it is. */
    unsigned marks; /* And for each that it takes through a rule with an action. */
};

extern const struct blueprint blueprints[ROLES];

/* What a sender chose. */
struct content {
    struct slice bytes;
    size_t id;
    enum colour colour;
    size_t session;
    uint64_t ttl_ms; /* May be NEVER. */
    uint64_t due_ms;
};

struct ledger_message {
    bool exists;
    struct content content;
    enum role role;
    enum subqueue subqueue;
    enum message_state state;
    uint64_t sequence;
    uint64_t enqueued_ms;
    uint64_t expires_ms;
    uint64_t deliveries;
    uint64_t body; /* The same for copies that are to share one. */
    bool had_siblings;

    /* Properties that it has been given; NULL for none. */
    const char *rule;
    const char *reason;
    const char *note;

    bool locked;
    uint64_t locked_until_ms; /* NEVER in a session. */
    struct lock_token token;

    uint64_t placed_turn; /* When it came to its subqueue. */
    bool placed_late;     /* By forwarding, which receivers of that turn may have missed. */
};

struct ledger_session {
    uint64_t lock; /* The latest, which may have ended. */
    bool locked;
    uint64_t locked_until_ms;
    struct slice state;
};

struct ledger_entity {
    bool exists;
    uint64_t number;
    uint64_t last_sequence;
    struct ledger_session sessions[LEDGER_SESSIONS];
    struct {
        uint64_t until_ms;
        uint64_t sequence;
    } seen[LEDGER_IDS];
};

struct ledger {
    struct ledger_entity entities[ROLES];
    struct ledger_message messages[LEDGER_CAPACITY];
    uint64_t last_body;
    uint64_t turn;
    bool is_forwarding;
};

extern struct ledger ledger;

#define MESSAGE_EACH(message, of)                                                          \
    for (struct ledger_message * (message) = ledger_next((of), (of)->messages); (message); \
         (message) = ledger_next((of), (message) + 1))

/* The first that exists from there on, or NULL. */
struct ledger_message *ledger_next(struct ledger *of, struct ledger_message *from);

/* What a source refers to. */
struct place {
    enum role role;
    enum subqueue subqueue;
    size_t session;
};

enum rc ledger_find_entity(uint64_t number, enum role *out);
enum rc ledger_find_place(struct source source, struct place *out);
bool place_needs_session(struct place place);

bool message_is_in(const struct ledger_message *message, struct place place);
bool message_is_available(const struct ledger_message *message, struct place place);
bool message_has_expired(const struct ledger_message *message);

/* Each gives NULL if there is none. */
struct ledger_message *ledger_lowest(struct ledger *of, struct place place, uint64_t from_sequence);
struct ledger_message *ledger_numbered(struct place place, uint64_t sequence);
struct ledger_message *ledger_first_available(struct place place);

void ledger_create(enum role role, uint64_t number);
void ledger_delete(enum role role);

/* Returns the number that the sender is told. `reserved` is 0 unless a trial gave it one. */
uint64_t ledger_send(enum role role, const struct content *content, bool schedules,
                     uint64_t reserved);
void ledger_put_back(struct ledger_message message);

void ledger_settle(struct ledger_message *message, enum settlement action);
void ledger_expire(struct ledger_message *message);
void ledger_end_session(struct place place, enum settlement of_messages);
void ledger_drop_locks(void);

/* A turn does what time has made due, then its ops, and then forwards. */
void ledger_begin_turn(void);
void ledger_forward(void);
