/* namespaces.c: `holdfast namespaces`. */
#include "cli/remote.h"
#include "cli/rows.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print a JSON array"},
    {0},
};

static const char NOTES[] =
    "`messagingUnits` is what this node allows now, between the minimum and the maximum if\n"
    "they rise and fall. Since the server started, `delays` counts the times that throttling\n"
    "held back credit or messages, and `refusals` the sends that it refused. `hubDelays` and\n"
    "`hubRefusals` count the same for hubs, whose `throughputUnits` include any that\n"
    "auto-inflate has added. Without units there is no throttling.";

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
