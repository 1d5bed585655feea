/* progress.h: a progress bar, shown only on a terminal. status_line_erase removes it. */
#pragma once

#include "base/terminal.h"

struct progress {
    const char *label;
    uint64_t total; /* In any unit. If it is 0 there is a count of items and no bar. */
    uint64_t started_ns;
    struct status_line line;
};

struct progress progress_start(const char *label, uint64_t total);

/* `done` is in the unit of the total. */
void progress_update(struct progress *progress, uint64_t done, uint64_t items);

double progress_seconds(const struct progress *progress);
