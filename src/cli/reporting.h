/* reporting.h: what `holdfast report` and `holdfast copies` share. */
#pragma once

#include "cli/remote.h"
#include "reports/copy.h"

#define REPORTING_OPTIONS                                                                       \
    DATA_OPTION,                                                                                \
        {"copies", "DIR", "where the copies are (default: reports in the data directory)"},     \
        {"memory", "MB", "for DuckDB (default: a quarter of the machine's, and at most 2048)"}, \
    {                                                                                           \
        "threads", "N", "for DuckDB (default: half the cores, and at most 8)"                   \
    }

struct reporting {
    const struct arguments *arguments;
    struct remote remote;
    struct workshop workshop;
};

/* Opens the workshop, calls `use`, and returns its result. A server that is not running fails only
 * the calls that need it. */
enum rc reporting_run(const struct arguments *arguments,
                      enum rc (*use)(struct reporting *reporting, struct err *err),
                      struct err *err);

/* Looks for the server again, which may have started or moved. */
void reporting_locate(struct reporting *reporting);

/* How a copy that is held compares with its container. */
struct standing {
    const char *word;
    uint64_t changes_behind; /* NEVER if they cannot be counted. */
    struct err cause;        /* Why not. */
};

struct standing reporting_standing(struct copy *copy);
