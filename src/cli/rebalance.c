/* rebalance.c: `holdfast rebalance`. */
#include "cli/moving.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"dry-run", NULL, "list the shards that would move, and move none"},
    {"no-wait", NULL, "start the moves and return"},
    {"json", NULL, "print a JSON array"},
    {0},
};

static const char NOTES[] =
    "Each store ends up with as many shards for items as any other, give or take one, and the\n"
    "same for events and for namespaces. It counts shards, not bytes or load.";

static enum rc run(const struct arguments *arguments, struct err *err)
{
    const char *method = argument(arguments, "dry-run") ? "GET" : "POST";
    return moving_run(arguments, (struct placement_call){method, "balance"}, err);
}

const struct command rebalance_command = {
    .name = "rebalance",
    .summary = "Spread the shards evenly over the stores, while they serve.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
