/* progress.c: draws the bar. */
#include "cli/progress.h"

#include "base/clock.h"

#include <inttypes.h>

enum {
    BAR_WIDTH = 30
};

struct progress_bar progress_start(const char *label, uint64_t total)
{
    return (struct progress_bar){.label = label,
                                 .total = total,
                                 .unit = "items",
                                 .started_ns = clock_steady_ns(),
                                 .line = status_line_new()};
}

double progress_seconds(const struct progress_bar *progress)
{
    return (double)(clock_steady_ns() - progress->started_ns) /
           (double)(SECOND_MS * MILLISECOND_NS);
}

void progress_update(struct progress_bar *progress, uint64_t done, uint64_t items)
{
    if (!status_line_is_due(&progress->line, clock_steady_ns())) {
        return;
    }
    if (progress->total == 0) {
        status_line_draw("%s: %" PRIu64 " %s", progress->label, items, progress->unit);
        return;
    }
    double share = (double)min_u64(done, progress->total) / (double)progress->total;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '#', (size_t)(share * BAR_WIDTH));
    status_line_draw("%s [%-*s] %3.0f%%  %" PRIu64 " %s", progress->label, BAR_WIDTH, bar,
                     share * 100.0, items, progress->unit);
}
