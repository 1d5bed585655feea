/* lag.c: `holdfast lag`. */
#include "cli/remote.h"
#include "cli/rows.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"group", "NAME", "only that consumer group"},
    {"namespace", "NAME", "only that namespace"},
    {"json", NULL, "print a JSON array"},
    {0},
};

static const char NOTES[] =
    "`events` counts the retained events after the group's checkpoint, and `seconds` is the\n"
    "age of the oldest of them. Checkpoints and owners are those that consumers keep in this\n"
    "server's Blob storage. Without a checkpoint, every retained event counts.";

static enum rc run(const struct arguments *arguments, struct err *err)
{
    struct lag_filter filter = {
        .space = argument(arguments, "namespace"),
        .hub = arguments->operand_count > 0 ? arguments->operands[0] : NULL,
        .group = argument(arguments, "group"),
    };
    struct remote remote;
    struct json rows;
    enum rc rc = remote_locate(arguments, &remote, err);
    if (rc == RC_OK) {
        rc = operations_fetch_lag(&remote.operations, filter, &remote.arena, &rows, err);
    }
    if (rc == RC_OK) {
        rc = rows_print(&rows, argument(arguments, "json") != NULL, err);
    }
    arena_free(&remote.arena);
    return rc;
}

const struct command lag_command = {
    .name = "lag",
    .operands = "[HUB]",
    .max_operands = 1,
    .summary = "Show how far each consumer group is behind, by partition.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
