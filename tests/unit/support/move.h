/* move.h: a random request to the broker, and what it should do by the ledger.
 * All the moves of a turn are submitted first. Once the turn is over, they are replayed on the
 * ledger in the same order. */
#pragma once

#include "support/audit.h"
#include "support/dice.h"
#include "support/namespace.h"

enum {
    MAX_BATCH = 4,
    KEPT_LOCKS = 12
};

/* It lasts until namespace_stop. */
struct move {
    const struct move_type *type;
    struct list_node node;
    struct arena *results; /* The op's own, to be freed; may be NULL. */
    union {
        struct shard_op op; /* Each of the others starts with this. */
        struct change change;
        struct waiting_op waiting;
        struct send_op send;
        struct cancel_op cancel;
        struct settle_op settle;
        struct session_op use;
        struct transaction_op transaction;
        struct receive_op receive;
        struct accept_op accept;
        struct stop_waiting_op stop;
        struct put_back_op put_back;
        struct receive_deferred_op deferred;
        struct peek_op peek;
        struct purge_op purge;
        struct entity_op entity;
    };

    /* What the op points to, and what the ledger needs to know of it. */
    enum role role;
    struct content contents[MAX_BATCH];
    struct slice messages[MAX_BATCH];
    uint64_t sequences[MAX_BATCH];
    uint64_t reserved[MAX_BATCH];
    struct lock_token tokens[MAX_BATCH];
    struct ledger_message deleted[MAX_BATCH]; /* Each exists until it is put back. */
    const char *note;
    bool waits;
    struct move *subject;
};

struct move_type {
    const char *name;
    /* Chooses the arguments and submits the op. False if there is nothing to choose from. */
    bool (*submit)(struct move *move);
    /* The outcome by the ledger. */
    enum rc (*foresee)(struct move *move);
    /* For one that succeeds: changes the ledger, and checks the op's results. */
    void (*replay)(struct move *move);
    /* For a move that may be served at the end of a turn: whether it is to wait for that, and
     * then whether this is the turn. */
    bool (*parks)(const struct move *move);
    bool (*is_due)(const struct move *move);
};

struct known_lock {
    struct source source;
    struct lock_token token;
};

/* What the clients remember. Much of it goes stale, on purpose. */
struct clients {
    struct dice dice;
    struct ledger committed; /* As it was before this turn. */
    struct known_lock locks[KEPT_LOCKS];
    size_t locks_taken;
    struct list transaction; /* Changes that have passed their trials. */
    struct list waiting;     /* Moves that are served at the end of a turn. */
    bool may_wait;
    struct move *undelivered; /* The latest that deleted messages. */
    uint64_t letters_written;
};

extern struct clients clients;

/* moves_changing.c */
extern const struct move_type send_move, cancel_move, settle_move, session_move, commit_move;

/* moves_taking.c */
extern const struct move_type receive_move, deferred_move, stop_move, put_back_move;

/* moves_accepting.c */
extern const struct move_type accept_named_move, accept_next_move;

/* moves_managing.c */
extern const struct move_type peek_move, purge_move, create_move, delete_move;

size_t roll_below(size_t bound);
bool one_in(size_t chances);

/* One in that state if there is any, and otherwise NULL. */
const struct ledger_message *choose_message(enum message_state state);

/* With the latest lock on the session, if the place has sessions. */
struct source source_of(struct place place);

/* Mostly where there are messages, and in a session that is locked. */
struct source choose_source(void);

enum role choose_session_entity(void);

/* The place that a source, which must be good, refers to. */
struct place place_of(struct source source);
