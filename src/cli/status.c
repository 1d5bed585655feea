/* status.c: `holdfast status`. */
#include "cli/region_report.h"
#include "cli/remote.h"

#include <stdio.h>

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print a JSON array, with each link and why a region is unreachable"},
    {0},
};

static const char NOTES[] =
    "Regions are in their order of priority. `lag` is how far a region is behind the one that\n"
    "it has heard from least recently. The hub makes the changes to databases and containers,\n"
    "and `here` marks the region that was asked.";

static enum rc run(const struct arguments *arguments, struct err *err)
{
    struct remote remote;
    struct json regions;
    enum rc rc = remote_locate(arguments, &remote, err);
    if (rc == RC_OK) {
        rc =
            operations_fetch_list(&remote.operations, "/api/regions", &remote.arena, &regions, err);
    }
    if (rc == RC_OK) {
        rc = region_report(&regions, argument(arguments, "json") != NULL, err);
    }
    arena_free(&remote.arena);
    return rc;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the account's regions, with the lag and the drills of each.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
