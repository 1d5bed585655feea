/* pairing.h: a namespace's part in a pair of regions, of which one serves it and one keeps a copy.
 * This is one side's stored standing, and the steps by which it changes. The folder `pairing` takes
 * those steps, and talks to the other side. */
#pragma once

#include "broker/broker.h"
#include "streams/streams.h"

/* These values are stored. */
enum pair_role {
    ROLE_UNPAIRED,
    ROLE_ACTIVE,
    ROLE_YIELDING, /* It serves no more, and ships the rest for a planned promotion. */
    ROLE_PASSIVE,
    PAIR_ROLES
};

static inline bool role_serves(enum pair_role role)
{
    return role == ROLE_UNPAIRED || role == ROLE_ACTIVE;
}

/* What each side tells the other of itself. Unpairing changes only the role, so that a partner
 * which was away can tell a pairing that has ended from one that this side has lost. */
struct pair_terms {
    uint64_t id;
    enum pair_role role;
    /* Each promotion raises it. The founder takes odd ones and the other even, so that of two that
     * cross, one is the later. */
    uint64_t term;
    bool is_founder;
    bool definitions_only;
    uint64_t partner; /* When that region joined the account, which names it. */
};

void carry_terms(struct courier *courier, struct pair_terms *terms);

struct pair_tally {
    uint64_t messages; /* Ever stored while it was paired. */
    uint64_t events;
};

/* How far the passive side has got, as this side last heard. Times are wall times. */
struct pair_progress {
    uint64_t heard_ms;  /* 0 once the link has ended. */
    uint64_t synced_ms; /* It has all that the active side had then. */
    uint64_t position;  /* Of the transcript. It has been sent the bodies up to there. */
    struct pair_tally made;
    struct pair_tally held;
    bool is_copying;
};

/* A link that has not ended counts as lost once it has been silent for some seconds. */
bool progress_is_live(const struct pair_progress *progress, uint64_t now_ms);

void carry_progress(struct courier *courier, struct pair_progress *progress);

struct pair_standing {
    struct pair_terms terms;
    struct pair_progress progress;
    bool has_met;       /* The partner is known to have taken its part. */
    bool has_copy;      /* What it holds is a whole state of the pair's namespace, if an old one. */
    bool has_leftovers; /* It has served without replicating its messages. */
    uint32_t range;     /* Of its entities and their messages. */
    uint32_t draft;     /* The range of a copy that is being made; or 0. */
    struct slice keys;  /* Sets of other regions' keys that it accepts. */

    /* The rest is the broker's own. */
    uint64_t account;
    uint32_t last_range;
    uint64_t gap_era;     /* That the entities are to number their messages in, */
    uint64_t gap_through; /* up to the one with this number. */
};

enum pair_action {
    PAIR_DESCRIBE,
    PAIR_NOTE,      /* Takes the progress, if the term is its own. */
    PAIR_FOUND,     /* Makes it the active side of a new pairing. */
    PAIR_CONSIDER,  /* Fails as the next would: with RC_EXISTS, if it must be told to overwrite. */
    PAIR_ENLIST,    /* Makes it the passive side of the partner's. */
    PAIR_MEET,      /* Takes in the partner's terms and keys. It may stand down. */
    PAIR_YIELD,     /* For the passive side of that term. */
    PAIR_TAKE_OVER, /* It has all that the side which yielded in that term has. */
    PAIR_SEIZE,     /* It takes over with what it has. */
    PAIR_END,       /* For the active side, which keeps everything. */
    PAIR_RELEASE,   /* For the passive side, which keeps only the definitions. */
    PAIR_FORGET_KEYS, /* All but those of the present partner. */
    PAIR_ACTIONS
};

struct pair_op {
    struct shard_op op;
    enum pair_action action;
    /* To found, its own. Otherwise the partner's, as the partner gave them. */
    struct pair_terms terms;
    struct slice keys; /* The partner's own set, and then those that it accepts. */
    struct pair_progress progress;
    bool overwrites;

    struct arena arena;
    struct pair_standing standing; /* Afterwards. */
    bool has_changed_role;
    /* These three leave out the op's own turn. */
    uint64_t position; /* Of its transcript. */
    uint64_t arrivals; /* For a tally. */
    uint64_t load;     /* Another after each time that the shard was loaded. */
};

void broker_pair(struct broker *broker, struct pair_op *pair);

/* The rest tell what has been committed. Any thread may call; they never wait for a commit. */

enum pair_role broker_role(struct broker *broker);

/* 0 unless it has met its partner. */
uint64_t broker_partner(struct broker *broker);

static inline bool broker_serves(struct broker *broker)
{
    return role_serves(broker_role(broker));
}

/* Whether this node takes its turns. */
bool broker_is_here(struct broker *broker);

/* The number by which the streams know the namespace. */
uint32_t broker_space(const struct broker *broker);

bool broker_has_hub(struct broker *broker, struct slice folded_name);

/* What a region's clients use to reach the namespace and its checkpoints. */
struct key_set {
    uint64_t region; /* As a partner is named. */
    struct access_rules access;
    struct slice blob_key;
};

void key_set_put(struct buffer *out, const struct key_set *set);

/* Visits the sets that it accepts besides its own, until `visit` returns false. */
void broker_visit_key_sets(struct broker *broker,
                           bool (*visit)(void *context, const struct key_set *set), void *context);
