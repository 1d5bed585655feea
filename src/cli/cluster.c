/* cluster.c: `holdfast cluster`. */
#include "cli/remote.h"
#include "cli/rows.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print a JSON array"},
    {0},
};

static const char NOTES[] =
    "A node gets a new number each time that it joins. A shard's term rises each time that it\n"
    "is given to a node.";

static enum rc run(const struct arguments *arguments, struct err *err)
{
    return rows_fetch_and_print(arguments, "/api/cluster", err);
}

const struct command cluster_command = {
    .name = "cluster",
    .summary = "List the shards of a cluster, and the node that has each.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
