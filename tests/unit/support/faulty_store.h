/* faulty_store.h: passes calls on to a real store, counts them, and fails them on request. */
#pragma once

#include "store/engine.h"

#include <stdatomic.h>

enum commit_fate {
    COMMIT_WORKS,
    COMMIT_IS_LOST,
    COMMIT_IS_UNCERTAIN, /* It is stored, and reported as failed. */
};

struct faulty_store {
    struct store store;
    struct store *real;

    _Atomic enum commit_fate next_commit;
    atomic_bool claims_fail;
    atomic_bool reads_fail;
    /* Called once, on the committing thread, just before the next commit returns. */
    void (*during_commit)(void);
    /* Called on the reading thread, just before each get returns. */
    void (*_Atomic during_get)(void);
    /* Called on the drafting thread, before each run is drafted. */
    void (*_Atomic before_draft)(void);

    atomic_size_t commits;
    atomic_size_t gets;
};

/* Borrows the real store. There is nothing to close. */
void faulty_store_init(struct faulty_store *faulty, struct store *real);
