#include "cli/command.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    FIRST_OPTION_CODE = 256,
    HELP_COLUMN = 26
};

static enum rc take_option(struct arguments *out, size_t index, struct err *err)
{
    const struct command_option *option = &out->command->options[index];
    if (!option->help) {
        return err_unsupported(err, "--%s", option->name);
    }
    struct argument_list *given = &out->given[index];
    if (given->count > 0 && !option->repeats) {
        return err_unsupported(err, "more than one --%s", option->name);
    }
    if (option->value_name && *optarg == '\0') {
        return err_set(err, RC_USAGE, "--%s needs a value", option->name);
    }
    if (given->count == MAX_REPEATS) {
        return err_unsupported(err, "more than %d of --%s", MAX_REPEATS, option->name);
    }
    given->values[given->count++] = option->value_name ? optarg : "";
    return RC_OK;
}

enum rc arguments_parse(const struct command *command, int argc, char **argv, struct arguments *out,
                        struct err *err)
{
    *out = (struct arguments){.command = command};
    struct option known[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; command->options[i].name; i++) {
        int takes = command->options[i].value_name ? required_argument : no_argument;
        known[i + 1] =
            (struct option){command->options[i].name, takes, NULL, FIRST_OPTION_CODE + i};
    }
    for (int code; (code = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        struct slice given = slice_from(argv[optind - 1]);
        given = slice_cut(&given, '='); /* The value may be a password. */
        if (code == 'h') {
            out->wants_help = true;
        } else if (code == ':') {
            return err_set(err, RC_USAGE, "%.*s needs a value", SLICE_ARG(given));
        } else if (code < FIRST_OPTION_CODE) {
            return err_set(err, RC_USAGE, "%s has no option %.*s", command->name, SLICE_ARG(given));
        } else {
            TRY(take_option(out, (size_t)(code - FIRST_OPTION_CODE), err));
        }
    }
    out->operands = argv + optind;
    out->operand_count = (size_t)(argc - optind);
    if (out->operand_count > 0 && !command->operands) {
        return err_set(err, RC_USAGE, "%s takes options only, and got '%s'", command->name,
                       out->operands[0]);
    }
    bool too_many = command->max_operands > 0 && out->operand_count > command->max_operands;
    if (!out->wants_help && (too_many || out->operand_count < command->min_operands)) {
        return err_set(err, RC_USAGE, "usage: holdfast %s [options] %s", command->name,
                       command->operands);
    }
    return RC_OK;
}

const struct argument_list *argument_list(const struct arguments *arguments, const char *name)
{
    static const struct argument_list none;
    for (size_t i = 0; arguments->command->options[i].name; i++) {
        if (strcmp(arguments->command->options[i].name, name) == 0) {
            return &arguments->given[i];
        }
    }
    return &none;
}

const char *argument(const struct arguments *arguments, const char *name)
{
    return argument_list(arguments, name)->values[0];
}

enum rc argument_number(const struct arguments *arguments, const char *name,
                        struct number_limits limits, int64_t *out, struct err *err)
{
    struct slice digits = slice_from(argument(arguments, name));
    *out = limits.fallback;
    if (!digits.ptr) {
        return RC_OK;
    }
    int64_t sign = slice_strip_prefix(&digits, "-") ? -1 : 1;
    uint64_t magnitude = 0;
    bool valid = slice_to_u64(digits, &magnitude) && magnitude <= INT64_MAX;
    *out = valid ? sign * (int64_t)magnitude : 0;
    if (!valid || *out < limits.min || *out > limits.max) {
        return err_set(err, RC_USAGE, "--%s must be a whole number from %" PRId64 " to %" PRId64,
                       name, limits.min, limits.max);
    }
    return RC_OK;
}

struct command_action command_action_at(const struct command *command, size_t index)
{
    return command->action_at ? command->action_at(index) : (struct command_action){0};
}

enum rc command_find_action(const struct arguments *arguments, size_t *index, struct err *err)
{
    const struct command *command = arguments->command;
    const char *name = arguments->operands[command->action_operand];
    for (*index = 0; command_action_at(command, *index).name; ++*index) {
        if (strcmp(command_action_at(command, *index).name, name) == 0) {
            return RC_OK;
        }
    }
    return err_set(err, RC_USAGE, "there is no action '%s'; see holdfast %s --help", name,
                   command->name);
}

/* The help goes on the next line if its column has been passed. */
static void print_beside(int used_width, const char *help)
{
    if (used_width >= HELP_COLUMN) {
        putchar('\n');
        used_width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - used_width, "", help);
}

void command_print_help(const struct command *command)
{
    printf("%s\n\nUsage: holdfast %s [options] %s\n\nOptions:\n", command->summary, command->name,
           command->operands ? command->operands : "");
    for (const struct command_option *option = command->options; option->name; option++) {
        if (option->help) {
            int width =
                printf("  --%s %s", option->name, option->value_name ? option->value_name : "");
            print_beside(width, option->help);
        }
    }
    struct command_action action;
    for (size_t i = 0; (action = command_action_at(command, i)).name; i++) {
        fputs(i == 0 ? "\nActions:\n" : "", stdout);
        print_beside(printf("  %s %s", action.name, action.operands), action.help);
    }
    if (command->notes) {
        printf("\n%s\n", command->notes);
    }
}
