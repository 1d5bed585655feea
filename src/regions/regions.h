/* regions.h: this node's connections to the other regions of its account.
 * They share a secret, and talk under TLS with that as the key. Any node feeds a region that asks,
 * and one node follows them all. Unless they say otherwise, these calls block, and one thread makes
 * them. */
#pragma once

#include "documents/account.h"
#include "pairing/side.h"

struct regions;

/* What other regions may ask of the server. These may block, on any thread. */
struct regions_backend {
    void *context;
    /* Appends what a region needs before it opens its store to join: keys, and the authority. */
    void (*write_welcome)(void *context, struct buffer *out);
    /* Appends the answer to what was given to regions_ask. */
    enum rc (*answer)(void *context, struct slice question, struct buffer *out, struct err *err);
    /* The topology may have changed. This one must not block for long. */
    void (*follow_topology)(void *context, const struct topology *topology);
    struct side side; /* For any namespace, and so without one. */
};

/* Binds the port. Call regions_free whatever the result. */
enum rc regions_open(const char *listen_address, uint16_t port, struct regions **out,
                     struct err *err);

/* Stores how this region is reached. `self->name` may be empty to keep the name that it has. */
enum rc regions_describe(struct documents *documents, const struct member *self, struct err *err);

/* Borrows the documents, which must last until regions_stop has returned. */
void regions_start(struct regions *regions, struct documents *documents,
                   struct regions_backend backend);

/* Asks the partner of each namespace that is active here whether it has taken over. One that is out
 * of reach is asked again later. */
void regions_meet_partners(struct regions *regions);

/* Waits a while for a region that is joining to have caught up. */
void regions_await_joining(struct regions *regions);

/* Ends the waits of operators and clients for other regions, ahead of a stop. Accepts NULL. */
void regions_retire(struct regions *regions);

/* Call when no more changes of the catalog will come. Accepts NULL. */
void regions_stop(struct regions *regions);

/* Call once the documents have been closed. Accepts NULL. */
void regions_free(struct regions *regions);

/* Joining. The invitation names any region of the account. */
struct invitation {
    struct slice address;
    struct slice secret;
};

/* Appends what that region's `write_welcome` gives. */
enum rc regions_fetch_welcome(struct invitation invitation, struct buffer *out, struct err *err);

/* Has this region admitted, and takes the account's catalog. */
enum rc regions_join(struct documents *documents, struct invitation invitation,
                     const struct member *self, struct err *err);

/* Tells the region at this address where this member now is, which reunites an account whose
 * addresses have all changed at once. It is only worth a try. */
void regions_introduce(struct documents *documents, struct slice address);

/* For operators. Any thread may call the rest, once it has started. A name is any region's. */

/* Fails once this region is leaving or has been removed. What it changed would then reach no other,
 * and its operator has no more say in them. */
enum rc regions_check_staying(const struct documents *documents, struct err *err);

/* Passes a question to that region's backend, and appends its answer. */
enum rc regions_ask(struct regions *regions, struct slice name, struct slice question,
                    struct buffer *out, struct err *err);

/* Merges a changed copy of the topology, and waits a little for the regions in reach to have it. */
enum rc regions_change_topology(struct regions *regions, const struct topology *topology,
                                struct err *err);

/* Unless it is forced, the region first stops serving and hands over its last writes. */
enum rc regions_remove(struct regions *regions, struct slice name, bool is_forced, struct err *err);

enum drill_action {
    DRILL_ISOLATE,
    DRILL_FAIL,
    DRILL_HEAL,
    DRILL_DELAY,
    DRILL_INJECT,
    DRILL_ACTIONS
};

enum {
    MAX_DRILL_DELAY_MS = 10000
};

struct drill_order {
    enum drill_action action;
    uint64_t ms; /* A delay, or an injected latency. */
    enum injected_fault fault;
    uint64_t fault_rate;
    uint64_t fault_duration_ms;
};

/* As operators write it, such as "429". */
const char *injected_fault_name(enum injected_fault fault);

enum rc regions_drill(struct regions *regions, struct slice name, struct drill_order order,
                      struct err *err);

enum pair_deed {
    DEED_PAIR,
    DEED_PROMOTE,
    DEED_UNPAIR,
    DEED_FORGET_KEYS,
    PAIR_DEEDS
};

struct pair_order {
    enum pair_deed deed;
    struct slice space; /* Absent for the default namespace. */
    /* These three to pair. */
    struct slice partner;
    bool definitions_only;
    bool overwrites; /* Otherwise it fails with RC_EXISTS if the partner has entities. */
    bool is_forced;  /* A promotion without the active side, or a passive side's unpairing. */
};

/* For the namespace's side in that region, or in this one if the name is absent. */
enum rc regions_order_pair(struct regions *regions, struct slice name, struct pair_order order,
                           struct err *err);

/* Asks every region how it is, and appends a JSON array. */
void regions_write_status(struct regions *regions, struct buffer *out);
