/* conflicts.c: `holdfast conflicts`. */
#include "cli/confirm.h"
#include "cli/pages.h"

#include <stdio.h>

static const struct command_option options[] = {
    DATA_OPTION,
    {"item", "ID", "list only those of the items with this id"},
    {"json", NULL, "print JSON"},
    {"yes", NULL, "restore or dismiss without asking"},
    {0},
};

enum {
    ACTION_OPERAND = 1,
    CONFLICT_OPERAND = 2,
    OPERANDS_OF_ACTION = 3
};

static const struct action {
    const char *name;
    const char *operands;
    const char *outcome;
    const char *help;
} actions[] = {
    {"restore", "CONFLICT", "restored",
     "write the losing version again, over the item as it now is"},
    {"dismiss", "CONFLICT", "dismissed", "forget the losing version"},
};

DEFINE_ACTION_AT(actions)

static const char NOTES[] =
    "Without an action it lists them. `cause` is what the version lost to: a concurrent write\n"
    "or delete, or another item's unique key. `region` is where it was written.";

static enum rc settle(struct remote *remote, struct container_call call, const char *outcome,
                      bool as_json, struct err *err)
{
    struct json nothing;
    TRY(operations_call_container(&remote->operations, call, &remote->arena, &nothing, err));
    if (as_json) {
        printf("{\"%s\":true}\n", outcome);
    } else {
        printf("The losing version was %s.\n", outcome);
    }
    return RC_OK;
}

/* NULL if the conflicts are to be listed. */
static enum rc find_action(const struct arguments *arguments, const struct action **out,
                           struct err *err)
{
    if (arguments->operand_count <= ACTION_OPERAND) {
        return RC_OK;
    }
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    *out = &actions[index];
    if (arguments->operand_count != OPERANDS_OF_ACTION || argument(arguments, "item")) {
        return err_set(err, RC_USAGE, "usage: holdfast conflicts DB/CONTAINER %s CONFLICT",
                       (*out)->name);
    }
    return RC_OK;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    struct container_call call = {"conflicts", .item = slice_from(argument(arguments, "item"))};
    const struct action *action = NULL;
    TRY(remote_split_container(arguments->operands[0], &call.database, &call.container, err));
    TRY(find_action(arguments, &action, err));
    if (action) {
        TRY(confirm(arguments, action->help, err));
    }
    bool as_json = argument(arguments, "json") != NULL;
    struct remote remote;
    enum rc rc = remote_locate(arguments, &remote, err);
    if (rc == RC_OK && action) {
        call.action = action->name;
        call.changes = true;
        call.id_name = "conflict";
        call.id = slice_from(arguments->operands[CONFLICT_OPERAND]);
        rc = settle(&remote, call, action->outcome, as_json, err);
    } else if (rc == RC_OK) {
        rc = pages_print(&remote, call, "conflict", as_json, err);
    }
    arena_free(&remote.arena);
    return rc;
}

const struct command conflicts_command = {
    .name = "conflicts",
    .operands = "DB/CONTAINER [ACTION CONFLICT]",
    .min_operands = 1,
    .max_operands = OPERANDS_OF_ACTION,
    .summary = "List the writes that lost to another region's, or restore or dismiss one.",
    .options = options,
    .action_at = action_at,
    .action_operand = ACTION_OPERAND,
    .notes = NOTES,
    .run = run,
};
