/* shard.c: `holdfast shard`. */
#include "cli/moving.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"to", "STORE", "where to move them: a store's number or name"},
    {"no-wait", NULL, "start the move and return"},
    {"json", NULL, "print a JSON array"},
    {0},
};

static const struct action {
    const char *name;
    const char *operands;
    const char *listed; /* NULL for the move. */
    const char *help;
} actions[] = {
    {"list", "", "shards", "list the shards, and the store of each"},
    {"stores", "", "stores", "list the stores, and how many nodes have each"},
    {"moves", "", "moves", "list the latest moves, and how each ended"},
    {"move", "SHARD[,SHARD...]", NULL, "move shards to the store named by --to"},
};

DEFINE_ACTION_AT(actions)

static const char NOTES[] =
    "The shards keep serving while they are copied, and clients wait only for the switch. The\n"
    "servers make the move, so it goes on if this command is interrupted.";

static enum rc run(const struct arguments *arguments, struct err *err)
{
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    const struct action *action = &actions[index];
    const char *target = argument(arguments, "to");
    if (!action->listed) {
        if (arguments->operand_count != 2 || !target) {
            return err_set(err, RC_USAGE, "usage: holdfast shard move SHARD --to STORE");
        }
        struct placement_call move = {"POST", "moves", arguments->operands[1], target};
        return moving_run(arguments, move, err);
    }
    if (arguments->operand_count > 1 || target || argument(arguments, "no-wait")) {
        return err_set(err, RC_USAGE, "usage: holdfast shard %s [--json]", action->name);
    }
    return moving_run(arguments, (struct placement_call){"GET", action->listed}, err);
}

const struct command shard_command = {
    .name = "shard",
    .operands = "ACTION [SHARD]",
    .min_operands = 1,
    .summary = "Show which store has each shard, and move shards between stores.",
    .options = options,
    .action_at = action_at,
    .notes = NOTES,
    .run = run,
};
