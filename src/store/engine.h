/* engine.h: what an engine provides. Private to this folder; store.h gives the contract. */
#pragma once

#include "store/store.h"

/* A run whose keys are checked as they are read. */
struct checked_run {
    const struct store_run *run;
    struct slice key;
    struct slice value;
    struct err *err;
    enum rc rc; /* If this is a failure once the run has ended, store none of it. */
};

bool checked_run_next(struct checked_run *checked);

struct store_draft {
    enum family family;
    char *path;         /* Of a file that the engine has written, and that goes with the draft. */
    struct batch batch; /* Without a file, the changes. */
};

enum rc draft_as_batch(struct checked_run *checked, struct store_draft *draft);

struct store_engine {
    enum rc (*claim)(struct store *, struct store_lease *, struct err *);
    enum rc (*commit)(struct store *, const struct store_lease *, const struct batch *,
                      struct err *);
    /* NULL where a run is best drafted as a batch, and stored as an ordinary commit. */
    enum rc (*write_draft)(struct store *, struct checked_run *, struct store_draft *,
                           struct err *);
    enum rc (*load_draft)(struct store *, const struct store_lease *, const struct store_draft *,
                          struct err *);
    enum rc (*snapshot_open)(struct store *, const uint32_t *, size_t, struct store_snapshot **,
                             struct err *);
    /* NULL where only what is durable shows. */
    enum rc (*snapshot_settle)(struct store *, struct store_snapshot *, struct err *);
    /* NULL where a scan is cheap to start. */
    enum rc (*snapshot_preview)(struct store *, struct store_snapshot *, struct store_preview,
                                struct err *);
    /* NULL where a discarded span goes with its commit. */
    enum rc (*snapshot_discards)(struct store *, struct store_snapshot *, uint32_t, struct batch *,
                                 struct err *);
    void (*snapshot_close)(struct store *, struct store_snapshot *);
    enum rc (*get)(struct store *, const struct store_get *, struct err *);
    /* NULL where every read waits. */
    bool (*get_cached)(struct store *, enum family, struct slice, struct arena *, struct slice *);
    enum rc (*scan)(struct store *, const struct store_scan *, struct err *);
    /* NULL where there is never anything to say. */
    void (*each_warning)(struct store *, void (*)(void *, const char *), void *);
    void (*close)(struct store *);
};

/* The first member of each engine's own state. */
struct store {
    const struct store_engine *engine;
};

/* Judges the format version, in decimal, that an engine found in its store. */
enum rc store_check_format(struct slice found, struct err *err);
