/* shells.h: writes each shell's completion script from the command table, which ends with NULL. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

void completion_write_bash(struct buffer *out, const struct command *const *commands);
void completion_write_fish(struct buffer *out, const struct command *const *commands);
void completion_write_zsh(struct buffer *out, const struct command *const *commands);

enum option_value {
    VALUE_NONE,
    VALUE_TEXT,
    VALUE_FILE,
    VALUE_DIRECTORY,
    VALUE_KINDS
};

enum option_value option_value_of(const struct command_option *option);

/* Appends " --NAME" for each option that takes such a value. */
void completion_list_options(struct buffer *out, const struct command *command,
                             enum option_value value);

bool command_takes_files(const struct command *command);
