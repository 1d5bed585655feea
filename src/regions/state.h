/* state.h: what a node keeps about the other regions. Private to this folder. */
#pragma once

#include "regions/regions.h"
#include "regions/wire.h"
#include "trunk/listener.h"

/* The thread that follows one member, whenever this node should. */
struct pursuit {
    struct regions *regions;
    uint32_t member;
    bool is_started;
    pthread_t thread;
    struct wire wire;
};

struct regions {
    struct account_hooks hooks;
    struct documents *documents; /* NULL until it starts. */
    struct regions_backend backend;
    struct listener listener;
    char secret_text[SHARED_TEXT_SIZE];
    struct slice secret;
    SSL_CTX *dialing_tls;
    SSL_CTX *listening_tls;

    struct pool *relays; /* For changes of the catalog, which wait for other regions. */
    struct wire_conditions conditions;
    atomic_bool is_retiring;
    atomic_bool is_stopping;
    pthread_mutex_t editing; /* Held from reading the topology until a change to it is made. */

    pthread_mutex_t mutex; /* Guards the rest. */
    struct pursuit pursuits[MAX_REGIONS];
    struct list guests;
    struct liaison *liaisons; /* One for each namespace, once the region has had a peer. */
    size_t liaison_count;
};

/* pursuit.c. Call the first with the mutex held, and the second without. */
void pursuit_start(struct regions *regions, uint32_t member);
void pursuits_stop(struct regions *regions);

/* guest.c: connections from other regions. Call the second with the mutex held. */
void guests_admit(struct listener *listener, int fd);
void guests_wake(struct regions *regions);
void guests_stop(struct regions *regions);

/* calls.c: one request to another region, on a connection of its own. Drills do not cut those. */
enum call_kind {
    CALL_WELCOME,
    CALL_ADMIT,
    CALL_INTRODUCE,
    CALL_CHANGE_CATALOG,
    CALL_ASK,
    CALL_DRILL,
    CALL_STATUS,
    CALL_PAIR_ORDER,
    CALL_PARTNER,
    CALL_KINDS
};

/* Appends the answer. This region's own is worked out here. */
enum rc call_member(struct regions *regions, uint32_t member, enum call_kind kind,
                    struct slice request, struct buffer *answer, struct err *err);
enum rc call_inviter(struct invitation invitation, enum call_kind kind, struct slice request,
                     struct buffer *answer, struct err *err);

/* Serves a WIRE_CALL, and appends its WIRE_ANSWER. */
void call_serve(struct regions *regions, struct reader frame, struct buffer *out);

/* The one that an operator names. A region that is not staying may name only itself. */
enum rc find_member(struct regions *regions, struct slice name, uint32_t *member, struct err *err);

/* Refuses a call that stands for replication while a drill has cut this region off. */
enum rc check_not_isolated(struct regions *regions, struct err *err);

/* Waits a little for each peer that is connected to have this region's catalog and topology. */
void await_spread(struct regions *regions);

/* How each kind is served. */
enum rc serve_admission(struct regions *regions, struct reader request, struct buffer *answer,
                        struct err *err);
enum rc serve_introduction(struct regions *regions, struct reader request, struct buffer *answer,
                           struct err *err);
enum rc serve_catalog_change(struct regions *regions, struct reader request, struct buffer *answer,
                             struct err *err);
enum rc serve_drill(struct regions *regions, struct reader request, struct buffer *answer,
                    struct err *err);
enum rc serve_status(struct regions *regions, struct reader request, struct buffer *answer,
                     struct err *err);
enum rc serve_pair_order(struct regions *regions, struct reader request, struct buffer *answer,
                         struct err *err);
enum rc serve_partner(struct regions *regions, struct reader request, struct buffer *answer,
                      struct err *err);

/* partners.c. Call the first with the mutex held, and the others without. */
void liaisons_start(struct regions *regions);
void liaisons_wake(struct regions *regions);
void liaisons_stop(struct regions *regions);

/* An absent name means the default namespace. */
enum rc side_named(const struct regions *regions, struct slice name, struct side *out,
                   struct err *err);

struct partner_request {
    uint64_t partner;
    enum pair_action action; /* For the partner to take. */
    bool overwrites;
};

/* Each greets the partner, and takes in the terms that it answers with. Drills cut these. */
enum rc partner_ask(struct regions *regions, const struct side *side,
                    struct partner_request request, struct pair_terms *theirs, struct err *err);
enum rc partner_meet(struct regions *regions, const struct side *side, struct pair_terms *theirs,
                     struct err *err);

/* relay.c */
void relay_catalog_change(struct account_hooks *hooks, struct catalog_op *change);
