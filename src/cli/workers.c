/* workers.c: `holdfast workers`. */
#include "cli/entity_call.h"
#include "cli/rows.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"within", "SECONDS", "how soon a backlog is to be cleared (60)"},
    {"namespace", "NAME", "only that namespace; for an ENTITY, if it is not the default one"},
    {"json", NULL, "print a JSON array"},
    {0},
};

static const char NOTES[] =
    "A worker handles one message or session at a time, or some of a hub's partitions. `workers`\n"
    "is how many would keep up with what arrives and clear the backlog in time, if each needs\n"
    "`secondsEach` for a message. `busy` is how many have work in hand now.";

static enum rc recommend(struct entity_remote *entity, struct err *err)
{
    struct entity_call call = {"workers", {{"within", argument(entity->arguments, "within")}}};
    struct json answer;
    TRY(entity_ask(entity, &call, &entity->remote.arena, &answer, err));
    struct json lone_row = {JSON_ARRAY, 1, .items = &answer};
    return rows_print(entity->path ? &lone_row : &answer, entity->as_json, err);
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    const char *path = arguments->operand_count > 0 ? arguments->operands[0] : NULL;
    TRY(argument_check_seconds(arguments, "within", err));
    return entity_remote_with(arguments, path, recommend, err);
}

const struct command workers_command = {
    .name = "workers",
    .operands = "[ENTITY]",
    .max_operands = 1,
    .summary = "Recommend how many workers each queue, subscription and consumer group needs.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
