#include "cli/completion/shells.h"

/* The second function takes a count of operands, and then the options that have a value. */
static const char START[] =
    "function __holdfast_is\n"
    "    set -l words (commandline -opc)\n"
    "    test \"$words[2]\" = \"$argv[1]\"\n"
    "end\n"
    "function __holdfast_has_operands\n"
    "    set -l operands 0\n"
    "    set -l previous ''\n"
    "    for word in (commandline -opc)[3..]\n"
    "        if not string match -q -- '-*' $word; and not contains -- $previous $argv[2..]\n"
    "            set operands (math $operands + 1)\n"
    "        end\n"
    "        set previous $word\n"
    "    end\n"
    "    test $operands -eq $argv[1]\n"
    "end\n"
    "complete -c holdfast -e\n"
    "complete -c holdfast -l help -d 'show the help'\n";

/* Fish, unlike other shells, has escapes between single quotes. */
static void end_with_description(struct buffer *out, const char *text)
{
    buffer_text(out, " -d '");
    for (const char *next = text; *next != '\0'; next++) {
        buffer_printf(out, "%s%c", strchr("'\\", *next) ? "\\" : "", *next);
    }
    buffer_text(out, "'\n");
}

static void write_option(struct buffer *out, const struct command *command,
                         const struct command_option *option)
{
    static const char *const completers[VALUE_KINDS] = {
        [VALUE_NONE] = "",
        [VALUE_TEXT] = " -x",
        [VALUE_FILE] = " -r -F",
        [VALUE_DIRECTORY] = " -x -a '(__fish_complete_directories)'"};
    buffer_printf(out, "complete -c holdfast -n '__holdfast_is %s' -l %s%s", command->name,
                  option->name, completers[option_value_of(option)]);
    end_with_description(out, option->help);
}

static void write_action(struct buffer *out, const struct command *command,
                         struct command_action action)
{
    buffer_printf(out, "complete -c holdfast -n '__holdfast_is %s; and __holdfast_has_operands %zu",
                  command->name, command->action_operand);
    for (enum option_value value = VALUE_TEXT; value < VALUE_KINDS; value++) {
        completion_list_options(out, command, value);
    }
    buffer_printf(out, "' -f -a %s", action.name);
    end_with_description(out, action.help);
}

static void write_command(struct buffer *out, const struct command *command)
{
    buffer_printf(out, "complete -c holdfast -n '__holdfast_is \"\"' -f -a %s", command->name);
    end_with_description(out, command->summary);
    if (!command_takes_files(command)) {
        buffer_printf(out, "complete -c holdfast -n '__holdfast_is %s' -f\n", command->name);
    }
    for (const struct command_option *option = command->options; option->name; option++) {
        if (option->help) {
            write_option(out, command, option);
        }
    }
    struct command_action action;
    for (size_t i = 0; (action = command_action_at(command, i)).name; i++) {
        write_action(out, command, action);
    }
}

void completion_write_fish(struct buffer *out, const struct command *const *commands)
{
    buffer_text(out, START);
    for (const struct command *const *command = commands; *command; command++) {
        write_command(out, *command);
    }
}
