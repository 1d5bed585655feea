/* transcript.h: how a paired namespace's stored keys get from its active side to its passive one.
 * The transcript is a log with one change for each commit. That has all that the commit wrote, but
 * only names its bodies, which would otherwise be written twice. It is kept only on the active
 * side. The passive side counts the same positions. */
#pragma once

#include "broker/pairing.h"
#include "shard/lineage.h"

/* These three block. Any thread may call, with what a pair_op has told of the namespace. */

/* Its stints live in the arena. */
enum rc transcript_fetch_lineage(struct broker *broker, const struct pair_op *described,
                                 struct arena *arena, struct lineage *out, struct err *err);

struct transcript_cursor {
    uint64_t position;
    uint64_t arrivals; /* As of that position. */
};

struct transcript_part {
    struct buffer items; /* Keys with their values. */
    struct buffer changes;
};

/* Appends about max_bytes of the changes after the cursor and of their bodies, and moves it past
 * them. RC_NOT_FOUND if any has gone; the cursor and the part are then of no use. */
enum rc transcript_read(struct broker *broker, const struct pair_op *described,
                        struct transcript_cursor *cursor, size_t max_bytes,
                        struct transcript_part *out, struct err *err);

/* A walk over all keys, which keeps no snapshot between its steps. So it makes a whole copy only
 * together with the changes from before it began until after it ended. Zero it to begin, and free
 * `last_key`. */
struct transcript_walk {
    size_t kind;
    struct buffer last_key;
    bool has_ended;
};

/* Appends about max_bytes of the next keys, as a part's items. */
enum rc transcript_walk_on(struct broker *broker, const struct pair_op *described,
                           struct transcript_walk *walk, size_t max_bytes, struct buffer *out,
                           struct err *err);

/* A copy is made in a range of its own. Until it is whole, the one before it is what counts. */
enum replay_action {
    REPLAY_CHANGES, /* Those after `after`, on the copy that it has. */
    REPLAY_BEGIN_DRAFT,
    REPLAY_INTO_DRAFT,
    REPLAY_END_DRAFT,
    REPLAY_ACTIONS
};

/* For the passive side of that term. */
struct replay_op {
    struct shard_op op;
    enum replay_action action;
    uint64_t term;
    uint32_t draft; /* As beginning one has set it. */
    uint64_t after;
    struct transcript_cursor through;
    struct slice items; /* These two are a part. */
    struct slice changes;
};

void broker_replay(struct broker *broker, struct replay_op *replay);
void carry_replay(struct courier *courier, void *op);
