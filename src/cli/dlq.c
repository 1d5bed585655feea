/* dlq.c: `holdfast dlq`. */
#include "cli/body_file.h"
#include "cli/dlq_actions.h"

static const struct command_option options[] = {
    DATA_OPTION,
    NAMESPACE_OPTION,
    {"transfer", NULL, "the entity's transfer dead letters"},
    {"json", NULL, "print JSON"},
    /* Each action takes only some of the rest. */
    {"sequence", "N", "the letter with this sequence number", true},
    {"all", NULL, "for resubmit and purge: all that --reason and --search let through"},
    {"reason", "TEXT", "only letters with exactly this reason"},
    {"search", "TEXT", "only letters with this in their body, ids, properties or cause"},
    {"from", "N", "for list and export: start at this sequence number"},
    {"limit", "N", "for list: this many at most"},
    {"body", NULL, "for show: print only the body, as it is"},
    {"body-file", "FILE", "for resubmit: the corrected body; - is standard input"},
    RAW_OPTION,
    {"properties", "JSON", "for resubmit: an object of properties to set; null removes one"},
    {"session-id", "ID", "for resubmit: the session to give it"},
    {"yes", NULL, "for resubmit and purge: do not ask"},
    {0},
};

enum {
    COMMON_OPTIONS = 4
};

static const char NOTES[] =
    "ENTITY is QUEUE, TOPIC/Subscriptions/NAME or HUB/ConsumerGroups/NAME.\n"
    "\n"
    "A resubmitted message goes to the end of its queue or subscription, and to no other, in one\n"
    "atomic move. It keeps its id, session and properties, and gets a new sequence number, "
    "delivery\n"
    "count and time to live. A consumer group's letter goes to its partition, where every group\n"
    "reads it again. Letters that a receiver has locked are left alone.\n"
    "\n"
    "Where a letter's body is text, --body-file is sent in UTF-8 without a byte order mark. It\n"
    "keeps CRLF and a final line end only if the letter had them.\n"
    "\n"
    "  holdfast dlq show orders --sequence 7 --body > order.json\n"
    "  holdfast dlq resubmit orders --sequence 7 --body-file order.json";

static const struct action {
    const char *name;
    const char *operands;
    const char *help;
    dlq_action *run;
    const char *options; /* Beside the common ones. */
} actions[] = {
    {"list", "", "list the letters, with the start of each body", dlq_list,
     "reason search from limit"},
    {"reasons", "", "count the letters by their reason", dlq_reasons, "reason search"},
    {"show", "", "show the letter --sequence whole", dlq_show, "sequence body"},
    {"resubmit", "", "send letters back; --all asks first", dlq_resubmit,
     "sequence all reason search body-file raw properties session-id yes"},
    {"purge", "", "delete letters for good; it asks first", dlq_purge,
     "sequence all reason search yes"},
    {"export", "[FILE]", "write whole letters as JSON Lines; FILE appears once it is complete",
     dlq_export, "reason search from"},
};

DEFINE_ACTION_AT(actions)

static bool takes_option(const struct action *action, const char *name)
{
    for (struct slice rest = slice_from(action->options); rest.len > 0;) {
        if (slice_is(slice_cut(&rest, ' '), name)) {
            return true;
        }
    }
    return false;
}

static enum rc check_usage(const struct arguments *arguments, const struct action *action,
                           struct err *err)
{
    for (const struct command_option *option = options + COMMON_OPTIONS; option->name; option++) {
        if (argument(arguments, option->name) && !takes_option(action, option->name)) {
            return err_set(err, RC_USAGE, "dlq %s takes no --%s", action->name, option->name);
        }
    }
    if (arguments->operand_count > DLQ_FILE_OPERAND && action->run != dlq_export) {
        return err_set(err, RC_USAGE, "usage: holdfast dlq %s ENTITY [options]", action->name);
    }
    return RC_OK;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    TRY(check_usage(arguments, &actions[index], err));
    char *path = mem_printf("%s%s", arguments->operands[DLQ_ENTITY_OPERAND],
                            argument(arguments, "transfer") ? "/$Transfer/$DeadLetterQueue" : "");
    enum rc rc = entity_remote_with(arguments, path, actions[index].run, err);
    free(path);
    return rc;
}

const struct command dlq_command = {
    .name = "dlq",
    .operands = "ACTION ENTITY [FILE]",
    .min_operands = DLQ_FILE_OPERAND,
    .max_operands = DLQ_MAX_OPERANDS,
    .summary = "List, search, correct, resubmit, purge and export dead letters.",
    .options = options,
    .action_at = action_at,
    .notes = NOTES,
    .run = run,
};
