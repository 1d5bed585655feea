/* move.h: one move in the hands of one mover, and what keeps any other mover off it.
 *
 * A mover holds a lock in the home for as long as its link lasts. Before it acts on a store it
 * throws out whichever mover was there, and then proves that it still has the home. So one that
 * was frozen and wakes finds its links closed. Private to this folder. One thread uses a move. */
#pragma once

#include "store/postgres_stores.h"

#include <stdatomic.h>

enum {
    MOVE_NAME_SIZE = 64 /* As PostgreSQL's names. */
};

struct move_side {
    struct pg_store *store;
    struct pg_link *link; /* NULL until it is entered. */
};

struct move {
    struct pg_link *home;
    const atomic_bool *must_stop;

    uint64_t number;
    bool is_new;               /* No mover has touched its stores. */
    char name[MOVE_NAME_SIZE]; /* Of its publication, slot and subscription. */
    uint64_t subscription;     /* Its object number, once it may have made slots. */
    uint32_t *shards;
    size_t shard_count;
    char *shard_list; /* The same as an SQL array. */
    struct move_side source;
    struct move_side target;
};

/* Takes up the oldest move that is not over. Gives NULL if there is none, or another mover is at
 * work. Borrows `must_stop`. The caller owns *out. */
enum rc move_take_up(struct pg_stores *stores, const atomic_bool *must_stop, struct move **out,
                     struct err *err);
void move_put_down(struct move *move);

/* Gives the side a working link, unless it has one. */
enum rc move_enter(struct move *move, struct move_side *side, struct err *err);

/* Shows the home that the mover is alive. Fails if it has been replaced or told to stop. */
enum rc move_carry_on(struct move *move, struct err *err);

/* While clients wait, a mover that is silent is replaced within seconds and not a minute. */
enum rc move_set_urgent(struct move *move, bool is_urgent, struct err *err);
