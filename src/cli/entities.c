/* entities.c: `holdfast entities`. */
#include "cli/entity_call.h"
#include "cli/rows.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"namespace", "NAME", "only that namespace"},
    {"json", NULL, "print a JSON array"},
    {0},
};

static const char NOTES[] =
    "`active` includes messages that are locked or deferred. `oldestSeconds` is the age of the\n"
    "first that is waiting or locked. A topic's size includes its subscriptions'. For the events\n"
    "of a hub, see `holdfast lag`.";

static enum rc list(struct entity_remote *all, struct err *err)
{
    struct json rows;
    TRY(entity_ask(all, &(struct entity_call){"entities"}, &all->remote.arena, &rows, err));
    return rows_print(&rows, all->as_json, err);
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    return entity_remote_with(arguments, NULL, list, err);
}

const struct command entities_command = {
    .name = "entities",
    .summary = "List queues, topics, subscriptions, hubs and consumer groups, with their counts.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
