/* upkeep.h: what is done to all of a server's copies. */
#pragma once

#include "reports/copy.h"

/* Opens the copy, has it changed, and closes it. */
enum rc upkeep_change(struct workshop *workshop, struct slice name, copy_change change,
                      struct err *err);

/* The server's containers, in the arena. The copies of those that it no longer has are emptied,
 * since what was deleted should not linger. */
enum rc upkeep_list_containers(struct workshop *workshop, struct arena *arena, struct names *out,
                               struct err *err);

/* Keeps every chosen container's copy current. Zero it and set `workshop`. */
struct follower {
    struct workshop *workshop;
    struct map copies;    /* With their last cursors, so that an idle round opens no file. */
    bool has_passed_over; /* In the last round, a copy that was being read. */
};

/* One copy's failure does not keep the others from their turns. */
enum rc follower_do_round(struct follower *follower, struct err *err);
void follower_free(struct follower *follower);
