/* completion.c: `holdfast completion`, and what the scripts for all shells share. */
#include "cli/completion/shells.h"

#include <stdio.h>

enum option_value option_value_of(const struct command_option *option)
{
    if (!option->value_name) {
        return VALUE_NONE;
    }
    if (strcmp(option->value_name, "DIR") == 0) {
        return VALUE_DIRECTORY;
    }
    return strcmp(option->value_name, "FILE") == 0 ? VALUE_FILE : VALUE_TEXT;
}

void completion_list_options(struct buffer *out, const struct command *command,
                             enum option_value value)
{
    for (const struct command_option *option = command->options; option->name; option++) {
        if (option->help && option_value_of(option) == value) {
            buffer_printf(out, " --%s", option->name);
        }
    }
}

bool command_takes_files(const struct command *command)
{
    return command->operands && strstr(command->operands, "FILE");
}

static const struct command_option options[] = {{0}};

static const struct {
    const char *name;
    const char *operands;
    const char *help;
    void (*write)(struct buffer *out, const struct command *const *commands);
} shells[] = {
    {"bash", "", "in ~/.bashrc: source <(holdfast completion bash)", completion_write_bash},
    {"zsh", "", "in ~/.zshrc, after compinit: source <(holdfast completion zsh)",
     completion_write_zsh},
    {"fish", "", "in config.fish: holdfast completion fish | source", completion_write_fish},
};

DEFINE_ACTION_AT(shells)

static enum rc run(const struct arguments *arguments, struct err *err)
{
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    struct buffer script = {0};
    shells[index].write(&script, arguments->all_commands);
    printf("%.*s", SLICE_ARG(buffer_slice(&script)));
    buffer_free(&script);
    return RC_OK;
}

const struct command completion_command = {
    .name = "completion",
    .operands = "SHELL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print a script with which a shell completes these commands.",
    .options = options,
    .action_at = action_at,
    .run = run,
};
