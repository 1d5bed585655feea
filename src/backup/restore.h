/* restore.h: carries out a plan, in a store that nothing else is using. These calls block. */
#pragma once

#include "backup/plan.h"

/* Told of each stage as it begins, with about how many bytes the meter will count in it. */
struct restore_watch {
    struct read_meter meter;
    void (*begin)(struct restore_watch *watch, const char *stage, uint64_t bytes);
};

/* Checks every block of the backups from one place in the series through another. */
enum rc restore_check(const struct series *series, size_t first, size_t last,
                      struct restore_watch *watch, struct err *err);

struct restore_target {
    struct store *store;
    size_t run_bytes;   /* How much its engine likes to get at once. */
    bool pauses_outbox; /* Of every container. */
};

/* The store becomes a region of a new account. No server takes it until this has succeeded. */
enum rc restore_run(struct restore_plan *plan, struct restore_target target,
                    struct restore_watch *watch, struct err *err);

/* Once a plan for one container has run: calls `take` with each item that was alive at its moment,
 * as JSON without system properties. Its store has no index, and is good for nothing else. */
enum rc restore_list_items(const struct restore_plan *plan, struct store *store,
                           enum rc (*take)(void *context, struct slice item, struct err *err),
                           void *context, struct err *err);
