#include "cli/completion/shells.h"

static const char START[] =
    "    local flags=--help texts files directories actions action_operand=-1 takes_files\n"
    "    case ${COMP_WORDS[1]} in\n";

/* Bash makes three words of --name=value, and one of each colon. */
static const char END[] =
    "    esac\n"
    "    local valued=\"$texts $files $directories \" option operands=0 i\n"
    "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "        case ${COMP_WORDS[i]} in\n"
    "        =) ;;\n"
    "        :) ((++i)) ;;\n"
    "        *)\n"
    "            if [[ $option ]]; then option=\n"
    "            elif [[ $valued == *\" ${COMP_WORDS[i]} \"* ]]; then option=${COMP_WORDS[i]}\n"
    "            elif [[ ${COMP_WORDS[i]} != -?* ]]; then ((++operands))\n"
    "            fi ;;\n"
    "        esac\n"
    "    done\n"
    "    local word=${COMP_WORDS[COMP_CWORD]#=} choices=()\n"
    "    if ((COMP_CWORD == 1)); then\n"
    "        choices=(-W \"$commands --help --version\")\n"
    "    elif [[ $option ]]; then\n"
    "        [[ \"$files \" == *\" $option \"* ]] && choices=(-f)\n"
    "        [[ \"$directories \" == *\" $option \"* ]] && choices=(-d)\n"
    "    elif [[ $word == -* ]]; then\n"
    "        choices=(-W \"$flags $valued\")\n"
    "    elif ((operands == action_operand)); then\n"
    "        choices=(-W \"$actions\")\n"
    "    elif [[ $takes_files ]]; then\n"
    "        choices=(-f)\n"
    "    fi\n"
    "    [[ $choices == -[fd] ]] && compopt -o filenames 2>/dev/null\n"
    "    mapfile -t COMPREPLY < <(compgen \"${choices[@]}\" -- \"$word\")\n"
    "}\n"
    "complete -F _holdfast holdfast\n";

static void write_case(struct buffer *out, const struct command *command)
{
    static const char *const assignments[VALUE_KINDS] = {
        [VALUE_NONE] = "flags+=",
        [VALUE_TEXT] = "texts=",
        [VALUE_FILE] = "files=",
        [VALUE_DIRECTORY] = "directories=",
    };
    buffer_printf(out, "    %s)\n", command->name);
    for (enum option_value value = 0; value < VALUE_KINDS; value++) {
        buffer_printf(out, "        %s'", assignments[value]);
        completion_list_options(out, command, value);
        buffer_text(out, "'\n");
    }
    if (command->action_at) {
        buffer_printf(out, "        action_operand=%zu actions='", command->action_operand);
        for (size_t i = 0; command->action_at(i).name; i++) {
            buffer_printf(out, " %s", command->action_at(i).name);
        }
        buffer_text(out, "'\n");
    }
    buffer_text(out, command_takes_files(command) ? "        takes_files=1 ;;\n" : "        ;;\n");
}

void completion_write_bash(struct buffer *out, const struct command *const *commands)
{
    buffer_text(out, "_holdfast() {\n    local commands='");
    for (const struct command *const *command = commands; *command; command++) {
        buffer_printf(out, " %s", (*command)->name);
    }
    buffer_text(out, "'\n");
    buffer_text(out, START);
    for (const struct command *const *command = commands; *command; command++) {
        write_case(out, *command);
    }
    buffer_text(out, END);
}
