/* progress.h: a progress bar, shown only on a terminal. status_line_erase removes it. */
#pragma once

#include "base/terminal.h"

struct progress_bar {
    const char *label;
    uint64_t total;   /* In any unit. If it is 0 there is a count of items and no bar. */
    const char *unit; /* Of the count: items, unless the caller changes it. */
    uint64_t started_ns;
    struct status_line line;
};

struct progress_bar progress_start(const char *label, uint64_t total);

/* `done` is in the unit of the total. */
void progress_update(struct progress_bar *progress, uint64_t done, uint64_t items);

double progress_seconds(const struct progress_bar *progress);
