/* holding.h: all the versions that a range holds of one record, as its writer sees them.
 *
 * They are concurrent: each was written without knowledge of the others. Which of them readers see
 * is a pure function of the set, and that one alone is stored under the record's key. Any others
 * are its siblings, under a key of their own: tombstones, losers, and a winner that has expired or
 * has lost a unique key. Private to the documents' folder. */
#pragma once

#include "documents/change.h"
#include "documents/item.h"

/* A turn's writes, and above them those of a transaction that may yet fail. */
struct workspace {
    struct turn *turn;
    struct batch *batch; /* The turn's own, or the transaction's. */
    struct horizon horizon;
    struct arena *fetched; /* For what is read, which need not outlast its operation. */
    size_t replaced_bytes;
    struct list aftermath;
    bool is_given_conflicts; /* The losers' records come as writes, so it makes none. */
};

enum rc workspace_get(struct workspace *space, struct slice key, struct slice *value,
                      struct err *err);

/* It lives in its workspace's `fetched`. */
struct holding {
    struct item_address address;
    struct version *versions;
    size_t count;

    /* As it is stored. */
    struct slice record; /* Absent if readers see nothing. */
    struct version shown;
    struct version claimant; /* The version that holds unique keys. Without a body, none does. */
    struct slice siblings;
    uint64_t queued_at; /* Its place in the queue of records with siblings; 0 if it has none. */
};

/* Adds the keys that holding_load will read to a buffer of slices. They last for the turn. */
void holding_want(struct turn *turn, struct item_address address, struct buffer *keys);

enum rc holding_load(struct workspace *space, struct item_address address, struct holding *out,
                     struct err *err);

bool holding_has(const struct holding *held, struct version_name name);
void holding_drop(struct holding *held, size_t place);

/* Drops the versions that this one has seen, and adds it unless one of the rest has seen it. */
void holding_merge(struct workspace *space, struct holding *held, const struct version *version);

/* A write by this region that has seen these versions, with a name and a time and no body. */
struct version holding_next_version(struct workspace *space, struct range *range,
                                    const struct version *seen, size_t count, bool forgets);

/* Stores the version that readers see, or NULL, and the siblings, each after version_put. */
void holding_store(struct workspace *space, const struct holding *held, const struct version *shown,
                   struct slice siblings, bool first_claims, uint64_t position);

/* Splits a stored record of siblings. Its versions follow one another in what it returns. */
struct reader siblings_open(struct slice record, uint64_t *queued_at, bool *first_claims);

/* settling.c. A workspace for these has the turn's own batch. */

/* A write that has been merged into a holding. */
struct arrival {
    const struct version *version;   /* NULL if there is none to be logged. */
    const struct json *body;         /* NULL to have it parsed. */
    uint64_t writes_to_come;         /* In its transaction. */
    struct version_name shows_again; /* If this stays in view, it takes a new position. */
};

/* Picks what readers see, and stores and logs whatever has changed. An arrival takes one position.
 */
enum rc holding_settle(struct workspace *space, struct holding *held, struct arrival arrival,
                       struct err *err);

/* Takes these versions out of the holding, here and in every region. */
enum rc holding_forget(struct workspace *space, struct holding *held,
                       const struct version *versions, size_t count, struct err *err);

/* Replaces them all by a write of this region that says and ranks the same as the first. */
enum rc holding_repeat_winner(struct workspace *space, struct holding *held, struct err *err);

/* Removes the version that has expired from view. */
enum rc holding_expire(struct workspace *space, struct holding *held, struct err *err);

/* Has another item settled again with the aftermath, since its claims to unique keys are affected.
 */
void aftermath_resettle(struct workspace *space, struct item_address address);

/* Keeps the losers and settles the other items that earlier calls have left for later. That takes
 * positions in the log, so call it only between transactions. */
enum rc aftermath_run(struct workspace *space, struct err *err);
