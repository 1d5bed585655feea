#include "cli/completion/shells.h"
#include "cli/shell.h"

static const char START[] = "#compdef holdfast\n"
                            "_holdfast() {\n"
                            "    local -a holdfast_commands holdfast_actions specs\n"
                            "    local command=$words[2]\n";

/* It works both when it is sourced and as a file in $fpath. */
static const char END[] = "    esac\n"
                          "    shift words\n"
                          "    (( CURRENT-- ))\n"
                          "    _arguments '--help[show its help]' $specs\n"
                          "}\n"
                          "if [[ $funcstack[1] == _holdfast ]]; then _holdfast \"$@\"; else "
                          "compdef _holdfast holdfast; fi\n";

/* Frees the text. */
static void write_word(struct buffer *out, struct buffer *text)
{
    buffer_text(out, "\n            ");
    shell_quote(out, buffer_slice(text));
    buffer_free(text);
}

static void write_described(struct buffer *out, const char *name, const char *description)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s:%s", name, description);
    write_word(out, &text);
}

static void write_option(struct buffer *out, const struct command_option *option)
{
    static const char *const completers[VALUE_KINDS] = {
        [VALUE_TEXT] = " ", [VALUE_FILE] = "_files", [VALUE_DIRECTORY] = "_files -/"};
    struct buffer spec = {0};
    buffer_printf(&spec, "%s--%s%s[", option->repeats ? "*" : "", option->name,
                  option->value_name ? "=" : "");
    for (const char *next = option->help; *next != '\0'; next++) {
        buffer_printf(&spec, "%s%c", strchr("[]:\\", *next) ? "\\" : "", *next);
    }
    buffer_byte(&spec, ']');
    if (option->value_name) {
        buffer_printf(&spec, ":value:%s", completers[option_value_of(option)]);
    }
    write_word(out, &spec);
}

static void write_case(struct buffer *out, const struct command *command)
{
    buffer_printf(out, "    %s)\n        holdfast_actions=(", command->name);
    struct command_action action;
    for (size_t i = 0; (action = command_action_at(command, i)).name; i++) {
        write_described(out, action.name, action.help);
    }
    buffer_text(out, ")\n        specs=(");
    for (const struct command_option *option = command->options; option->name; option++) {
        if (option->help) {
            write_option(out, option);
        }
    }
    if (command->action_at) {
        buffer_printf(out, "\n            '%zu:action:{_describe action holdfast_actions}'",
                      command->action_operand + 1);
    }
    if (command->operands) {
        buffer_printf(out, "\n            '*:operand:%s'",
                      command_takes_files(command) ? "_files" : " ");
    }
    buffer_text(out, ") ;;\n");
}

void completion_write_zsh(struct buffer *out, const struct command *const *commands)
{
    buffer_text(out, START);
    buffer_text(out, "    if (( CURRENT == 2 )); then\n        holdfast_commands=(");
    for (const struct command *const *command = commands; *command; command++) {
        write_described(out, (*command)->name, (*command)->summary);
    }
    buffer_text(out, ")\n        _describe command holdfast_commands\n        return\n    fi\n    "
                     "case $command in\n");
    for (const struct command *const *command = commands; *command; command++) {
        write_case(out, *command);
    }
    buffer_text(out, END);
}
