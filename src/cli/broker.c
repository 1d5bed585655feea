/* broker.c: `holdfast broker`. */
#include "cli/confirm.h"
#include "cli/region_report.h"
#include "cli/remote.h"

static const struct command_option options[] = {
    DATA_OPTION,
    {"json", NULL, "print JSON"},
    {"namespace", "NAME", "another namespace than the default one"},
    {"region", "R", "act on that region's side, in place of the one that is asked"},
    {"definitions-only", NULL, "replicate entities, rules and keys, and no messages or events"},
    {"force", NULL, "go ahead without the active side"},
    {"yes", NULL, "go ahead without asking"},
    {0},
};

struct errand {
    const struct arguments *arguments;
    struct remote remote;
    struct pairing_call call;
    const char *operand; /* NULL if there is none. */
    struct json sides;   /* As the last call left them. */
};

static enum rc fetch_sides(struct errand *errand, struct err *err)
{
    struct remote *remote = &errand->remote;
    struct json regions;
    TRY(operations_fetch_list(&remote->operations, "/api/regions", &remote->arena, &regions, err));
    errand->sides = pairing_sides(&regions, &remote->arena);
    return RC_OK;
}

static enum rc call(struct errand *errand, struct err *err)
{
    struct remote *remote = &errand->remote;
    struct json regions;
    TRY(operations_call_pairing(&remote->operations, errand->call, &remote->arena, &regions, err));
    errand->sides = pairing_sides(&regions, &remote->arena);
    return RC_OK;
}

/* Frees the deed. */
static enum rc confirm_and_call(struct errand *errand, char *deed, struct err *err)
{
    enum rc rc = confirm(errand->arguments, deed, err);
    free(deed);
    return rc == RC_OK ? call(errand, err) : rc;
}

static enum rc pair(struct errand *errand, struct err *err)
{
    errand->call.partner = errand->operand;
    enum rc rc = call(errand, err);
    if (rc != RC_EXISTS) {
        return rc;
    }
    errand->call.overwrite = true;
    return confirm_and_call(errand, mem_printf("delete, with any events, all of %s", err->text),
                            err);
}

/* An absent region means the one that was asked. NULL if it has no side, or is out of reach. */
static const struct json *side_in(const struct errand *errand, struct slice region)
{
    for (uint32_t i = 0; i < errand->sides.count; i++) {
        const struct json *side = &errand->sides.items[i];
        const char *space = errand->call.space;
        bool is_its = space ? slice_is_nocase(json_get_string(side, "namespace"), space)
                            : json_get_boolean(side, "default");
        bool is_there = region.ptr ? slice_equal_nocase(json_get_string(side, "region"), region)
                                   : json_get_boolean(side, "here");
        if (is_its && is_there) {
            return side;
        }
    }
    return NULL;
}

static bool has_role(const struct json *side, const char *role)
{
    return slice_is(json_get_string(side, "role"), role);
}

/* The side that serves knows best what the other lacks. */
static char *describe_risk(const struct errand *errand, const struct json *side)
{
    const struct json *other = side_in(errand, json_get_string(side, "partner"));
    bool is_known = other && !has_role(other, "passive");
    struct buffer deed = {0};
    buffer_printf(&deed, "make '%.*s' active without what it lacks: ",
                  SLICE_ARG(json_get_string(side, "region")));
    if (json_get_boolean(side, "definitionsOnly")) {
        buffer_text(&deed, "all messages and events, and the definitions of the last ");
    }
    pairing_describe_lag(&deed, is_known ? other : side);
    buffer_text(&deed, is_known ? "" : " that it knows of, and all that was sent since");
    buffer_byte(&deed, '\0');
    return deed.data;
}

static enum rc promote(struct errand *errand, struct err *err)
{
    TRY(fetch_sides(errand, err));
    const struct json *own = side_in(errand, SLICE_NONE);
    errand->call.region = errand->operand;
    if (!errand->operand && own && !has_role(own, "passive")) {
        errand->call.region = json_get_string(own, "partner").ptr;
    }
    const struct json *side = side_in(errand, slice_from(errand->call.region));
    errand->call.force &= !side || !has_role(side, "active");
    if (!errand->call.force) {
        return call(errand, err);
    }
    if (!side) {
        return err_set(err, RC_NOT_FOUND,
                       "that region is out of reach, or has no side of that namespace");
    }
    return confirm_and_call(errand, describe_risk(errand, side), err);
}

static enum rc unpair(struct errand *errand, struct err *err)
{
    return confirm_and_call(errand, mem_printf("unpair the namespace, and empty its passive side"),
                            err);
}

static enum rc forget_keys(struct errand *errand, struct err *err)
{
    return confirm_and_call(
        errand, mem_printf("shut out the clients that use the keys of former partners"), err);
}

static const struct action {
    const char *name;
    const char *operands; /* Empty if it has none, and in brackets if it may be left out. */
    enum rc (*run)(struct errand *errand, struct err *err);
    const char *help;
    const char *takes; /* Of the options that only some do. */
} actions[] = {
    {"status", "", fetch_sides, "show each side of each paired namespace, with the lag", ""},
    {"pair", "R", pair, "keep a passive copy of the namespace in the region R",
     "namespace region definitions-only yes"},
    {"promote", "[R]", promote, "make the passive side, or the one in R, the active one",
     "namespace force yes"},
    {"unpair", "", unpair, "end the pairing; the passive side keeps only the definitions",
     "namespace region force yes"},
    {"forget-keys", "", forget_keys, "stop accepting the keys of former partners",
     "namespace region yes"},
};

DEFINE_ACTION_AT(actions)

static const char NOTES[] =
    "A promotion waits until the passive side has everything, and loses nothing. With --force it\n"
    "does not wait, and first shows what is at risk; that comes as dead letters if the old side\n"
    "returns. Pairing asks before it overwrites a namespace that has entities.";

static enum rc check_usage(const struct action *action, const struct errand *errand,
                           struct err *err)
{
    static const char *const restricted[] = {"namespace", "region", "definitions-only", "force",
                                             "yes"};
    if (errand->operand ? *action->operands == '\0' : *action->operands == 'R') {
        return err_set(err, RC_USAGE, "usage: holdfast broker %s [options] %s", action->name,
                       action->operands);
    }
    for (size_t i = 0; i < COUNT_OF(restricted); i++) {
        if (argument(errand->arguments, restricted[i]) && !strstr(action->takes, restricted[i])) {
            return err_set(err, RC_USAGE, "broker %s has no option --%s", action->name,
                           restricted[i]);
        }
    }
    return RC_OK;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    struct errand errand = {
        .arguments = arguments,
        .operand = arguments->operand_count > 1 ? arguments->operands[1] : NULL,
        .call.action = actions[index].name,
        .call.space = argument(arguments, "namespace"),
        .call.region = argument(arguments, "region"),
        .call.definitions_only = argument(arguments, "definitions-only") != NULL,
        .call.force = argument(arguments, "force") != NULL,
    };
    TRY(check_usage(&actions[index], &errand, err));
    enum rc rc = remote_locate(arguments, &errand.remote, err);
    if (rc == RC_OK) {
        rc = actions[index].run(&errand, err);
    }
    if (rc == RC_OK) {
        rc = pairing_report(&errand.sides, argument(arguments, "json") != NULL, err);
    }
    arena_free(&errand.remote.arena);
    return rc;
}

const struct command broker_command = {
    .name = "broker",
    .operands = "ACTION [R]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Pair a namespace with a passive copy in another region, and promote that.",
    .options = options,
    .action_at = action_at,
    .notes = NOTES,
    .run = run,
};
