/* peek.c: `holdfast peek`. */
#include "cli/message_report.h"

enum {
    USUAL_LIMIT = 20
};

static const struct command_option options[] = {
    DATA_OPTION,
    NAMESPACE_OPTION,
    {"partition", "N", "for a hub: the partition to read"},
    {"from", "N", "start at this sequence number"},
    {"limit", "N", "show this many at most (default: 20)"},
    {"json", NULL, "print a JSON array, with whole bodies"},
    {0},
};

static const char NOTES[] =
    "ENTITY is QUEUE, TOPIC/Subscriptions/NAME or HUB. Peeking takes no locks and counts no\n"
    "delivery. It also shows messages that are locked, deferred or scheduled.";

static enum rc peek(struct entity_remote *entity, struct err *err)
{
    static const char *const columns[] = {
        "sequenceNumber", "enqueuedTime", "state", "deliveryCount", "messageId", "body", NULL};
    struct entity_call call = {"messages",
                               {{"from"},
                                {"limit"},
                                {"partition", argument(entity->arguments, "partition")},
                                {"whole", entity->as_json ? "true" : NULL}}};
    return messages_print(entity, call, columns, USUAL_LIMIT, err);
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    return entity_remote_with(arguments, arguments->operands[0], peek, err);
}

const struct command peek_command = {
    .name = "peek",
    .operands = "ENTITY",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show an entity's messages, or a hub's events, without receiving them.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
