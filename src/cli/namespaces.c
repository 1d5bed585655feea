/* namespaces.c: `holdfast namespaces`. */
#include "cli/remote.h"
#include "cli/rows.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print a JSON array"},
    {0},
};

static const char NOTES[] =
    "Since the server started, `delays` counts the times that throttling held back credit or\n"
    "messages, and `refusals` the sends that it refused. `hubDelays` and `hubRefusals` count\n"
    "the same for hubs, whose `throughputUnits` include any that auto-inflate has added.\n"
    "Without units there is no throttling.";

static enum rc run(const struct arguments *arguments, struct err *err)
{
    return rows_fetch_and_print(arguments, "/api/namespaces", err);
}

const struct command namespaces_command = {
    .name = "namespaces",
    .summary = "List the namespaces, and how often each was throttled.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
