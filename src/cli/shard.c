/* shard.c: `holdfast shard`. */
#include "cli/moving.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"to", "STORE", "where to move them: a store's number or name"},
    {"no-wait", NULL, "start the move and return"},
    {"json", NULL, "print a JSON array"},
    {0},
};

static const struct listing {
    const char *action;
    const char *resource;
    const char *help;
} listings[] = {
    {"list", "shards", "list the shards, and the store of each"},
    {"stores", "stores", "list the stores, and how many nodes have each"},
    {"moves", "moves", "list the latest moves, and how each ended"},
};

static void print_more_help(void)
{
    puts("\nActions:");
    for (size_t i = 0; i < COUNT_OF(listings); i++) {
        command_print_action(listings[i].action, "", listings[i].help);
    }
    command_print_action("move", "SHARD[,SHARD...]", "move shards to the store named by --to");
    puts("\nThe shards keep serving while they are copied, and clients wait only for the switch.\n"
         "The servers make the move, so it goes on if this command is interrupted.");
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    const char *action = arguments->operands[0];
    const char *target = argument(arguments, "to");
    if (strcmp(action, "move") == 0) {
        if (arguments->operand_count != 2 || !target) {
            return err_set(err, RC_INVALID, "usage: holdfast shard move SHARD --to STORE");
        }
        struct placement_call move = {"POST", "moves", arguments->operands[1], target};
        return moving_run(arguments, move, err);
    }
    for (size_t i = 0; i < COUNT_OF(listings); i++) {
        if (strcmp(action, listings[i].action) != 0) {
            continue;
        }
        if (arguments->operand_count > 1 || target || argument(arguments, "no-wait")) {
            return err_set(err, RC_INVALID, "usage: holdfast shard %s [--json]", action);
        }
        return moving_run(arguments, (struct placement_call){"GET", listings[i].resource}, err);
    }
    return command_refuse_action(arguments->command, action, err);
}

const struct command shard_command = {
    .name = "shard",
    .operands = "ACTION [SHARD]",
    .min_operands = 1,
    .summary = "Show which store has each shard, and move shards between stores.",
    .options = options,
    .print_more_help = print_more_help,
    .run = run,
};
