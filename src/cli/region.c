/* region.c: `holdfast region`. The server checks the values of a drill's settings. */
#include "base/terminal.h"
#include "cli/confirm.h"
#include "cli/region_report.h"
#include "cli/remote.h"
#include "cli/shell.h"

#include <stdio.h>

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print JSON"},
    {"ms", "N", "the delay, or the injected latency, in milliseconds"},
    {"fault", "KIND", "what to inject: 429, 503 or latency"},
    {"rate", "SHARE", "the share of requests for items that get it, from 0 to 1"},
    {"seconds", "N", "for how long it is injected"},
    {"force", NULL, "remove at once, and lose the writes that only that region has"},
    {"yes", NULL, "remove without asking"},
    {0},
};

/* The options that only some actions take. */
enum {
    OPTION_MS = 1,
    OPTIONS_OF_FAULT = 2,
    OPTIONS_OF_REMOVAL = 4,
};

static const struct {
    const char *name;
    unsigned group;
} restricted_options[] = {
    {"ms", OPTION_MS},
    {"fault", OPTIONS_OF_FAULT},
    {"rate", OPTIONS_OF_FAULT},
    {"seconds", OPTIONS_OF_FAULT},
    {"force", OPTIONS_OF_REMOVAL},
    {"yes", OPTIONS_OF_REMOVAL},
};

static enum rc invite(const struct arguments *arguments, struct remote *remote, struct err *err)
{
    struct json invitation;
    TRY(operations_fetch_invitation(&remote->operations, &remote->arena, &invitation, err));
    struct buffer line = {0};
    if (argument(arguments, "json")) {
        json_write(&line, &invitation);
    } else {
        /* In the environment, the secret stays out of the list of processes. */
        buffer_text(&line, "HOLDFAST_REGION_SECRET=");
        shell_quote(&line, json_get_string(&invitation, "secret"));
        buffer_text(&line, " holdfast serve --join ");
        shell_quote(&line, json_get_string(&invitation, "address"));
        buffer_text(&line, " --region NAME --data DIR");
    }
    struct buffer shown = {0};
    terminal_escape(&shown, buffer_slice(&line));
    printf("%.*s\n", SLICE_ARG(buffer_slice(&shown)));
    buffer_free(&shown);
    buffer_free(&line);
    return RC_OK;
}

static enum rc call_and_report(const struct arguments *arguments, struct remote *remote,
                               struct err *err)
{
    struct region_call call = {
        .region = arguments->operands[1],
        .action = arguments->operands[0],
        .ms = argument(arguments, "ms"),
        .fault = argument(arguments, "fault"),
        .rate = argument(arguments, "rate"),
        .seconds = argument(arguments, "seconds"),
        .force = argument(arguments, "force") != NULL,
    };
    struct json regions;
    TRY(operations_call_region(&remote->operations, call, &remote->arena, &regions, err));
    return region_report(&regions, argument(arguments, "json") != NULL, err);
}

static enum rc remove_region(const struct arguments *arguments, struct remote *remote,
                             struct err *err)
{
    const char *loss = argument(arguments, "force") ? ", and lose what it has not sent" : "";
    char *deed = mem_printf("remove the region '%s' for good%s", arguments->operands[1], loss);
    enum rc rc = confirm(arguments, deed, err);
    free(deed);
    return rc == RC_OK ? call_and_report(arguments, remote, err) : rc;
}

static const struct action {
    const char *name;
    const char *operands; /* Empty if it has none. */
    enum rc (*run)(const struct arguments *arguments, struct remote *remote, struct err *err);
    const char *help;
    unsigned needs;
    unsigned may_take;
} actions[] = {
    {"invite", "", invite, "print the command with which a new region joins"},
    {"remove", "R", remove_region, "take its last writes, and remove it from the account",
     .may_take = OPTIONS_OF_REMOVAL},
    {"isolate", "R", call_and_report, "cut it off from the other regions"},
    {"fail", "R", call_and_report, "cut it off from its clients too"},
    {"delay", "R", call_and_report, "hold back what it sends and receives by --ms",
     .needs = OPTION_MS},
    {"inject", "R", call_and_report, "give requests a --fault at a --rate for --seconds",
     .needs = OPTIONS_OF_FAULT, .may_take = OPTION_MS},
    {"heal", "R", call_and_report, "end all its drills"},
};

DEFINE_ACTION_AT(actions)

static const char NOTES[] =
    "Any region can be asked about any other. Drills last over a restart, and holdfast status\n"
    "shows them. An invitation holds the secret that gives access to all documents.";

static enum rc check_usage(const struct action *action, const struct arguments *arguments,
                           struct err *err)
{
    bool names_region = arguments->operand_count > 1;
    if (names_region != (*action->operands != '\0')) {
        return err_set(err, RC_USAGE, "usage: holdfast region %s [options] %s", action->name,
                       action->operands);
    }
    for (size_t i = 0; i < COUNT_OF(restricted_options); i++) {
        const char *option = restricted_options[i].name;
        unsigned group = restricted_options[i].group;
        bool is_given = argument(arguments, option) != NULL;
        if (is_given && !(group & (action->needs | action->may_take))) {
            return err_set(err, RC_USAGE, "region %s has no option --%s", action->name, option);
        }
        if (!is_given && (group & action->needs)) {
            return err_set(err, RC_USAGE, "region %s needs --%s", action->name, option);
        }
    }
    return RC_OK;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    const struct action *action = &actions[index];
    TRY(check_usage(action, arguments, err));
    struct remote remote;
    enum rc rc = remote_locate(arguments, &remote, err);
    if (rc == RC_OK) {
        rc = action->run(arguments, &remote, err);
    }
    arena_free(&remote.arena);
    return rc;
}

const struct command region_command = {
    .name = "region",
    .operands = "ACTION [R]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Invite and remove regions, and put them through drills.",
    .options = options,
    .action_at = action_at,
    .notes = NOTES,
    .run = run,
};
