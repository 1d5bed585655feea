/* manual.c: `holdfast manual`, which writes the man page from the command table. */
#include "cli/command.h"
#include "cli/exit_status.h"

#include <stdio.h>

static const struct command_option options[] = {{0}};

static const char NOTES[] = "Example:\n  holdfast manual | man -l -";

static const struct {
    const char *name;
    const char *meaning;
} VARIABLES[] = {
    {"HOLDFAST_URL", "The operations port of the server, for a command without --data."},
    {"HOLDFAST_KEY", "Its operator key."},
    {"HOLDFAST_CA_FILE", "The certificate of its authority, for an https URL."},
    {"HOLDFAST_REGION_SECRET", "The account's secret, for serve --join."},
};

/* Escaped, so that it is shown, and can be copied, as it was written. */
static void print_text(struct slice text)
{
    static const char *const escapes[UINT8_MAX + 1] = {
        ['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq", ['`'] = "\\(ga", ['"'] = "\\(dq",
    };
    for (size_t i = 0; i < text.len; i++) {
        const char *escape = escapes[(uint8_t)text.ptr[i]];
        if (escape) {
            fputs(escape, stdout);
        } else {
            putchar(text.ptr[i]);
        }
    }
}

static void print_line(struct slice text)
{
    fputs(slice_starts_with(text, SLICE(".")) ? "\\&" : "", stdout);
    print_text(text);
    putchar('\n');
}

/* The arguments may be NULL. */
static void print_term(const char *prefix, const char *term, const char *arguments,
                       const char *meaning)
{
    printf(".TP\n\\fB%s", prefix);
    print_text(slice_from(term));
    fputs(arguments && *arguments != '\0' ? "\\fR \\fI" : "", stdout);
    print_text(slice_from(arguments));
    puts("\\fR");
    print_line(slice_from(meaning));
}

static void print_notes(struct slice notes)
{
    bool in_example = false;
    for (bool starts_paragraph = true; notes.len > 0;) {
        struct slice line = slice_cut(&notes, '\n');
        if (slice_starts_with(line, SLICE(" ")) != in_example) {
            in_example = !in_example;
            puts(in_example ? ".EX" : ".EE");
        }
        if (line.len > 0) {
            fputs(starts_paragraph ? ".PP\n" : "", stdout);
            print_line(line);
        }
        starts_paragraph = line.len == 0;
    }
    fputs(in_example ? ".EE\n" : "", stdout);
}

static void print_command(const struct command *command)
{
    printf(".SS \"holdfast %s [options]%s", command->name, command->operands ? " " : "");
    print_text(slice_from(command->operands));
    puts("\"");
    print_line(slice_from(command->summary));
    struct command_action action;
    for (size_t i = 0; (action = command_action_at(command, i)).name; i++) {
        print_term("", action.name, action.operands, action.help);
    }
    for (const struct command_option *option = command->options; option->name; option++) {
        if (option->help) {
            print_term("\\-\\-", option->name, option->value_name, option->help);
        }
    }
    print_notes(slice_from(command->notes));
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    (void)err;
    puts(".nr HY 0\n.TH HOLDFAST 1 \"\" \"Holdfast " HOLDFAST_VERSION "\"\n.ad l\n.SH NAME");
    print_line(SLICE("holdfast - " PROGRAM_SUMMARY));
    puts(".SH SYNOPSIS\n\\fBholdfast\\fR \\fICOMMAND\\fR [options]\n.SH DESCRIPTION");
    print_line(SLICE(
        "`holdfast serve` runs a server. Most other commands find one by its data directory, or "
        "by the environment. Each has --help, and `holdfast --version` prints the version."));
    puts(".SH COMMANDS");
    for (const struct command *const *command = arguments->all_commands; *command; command++) {
        print_command(*command);
    }
    puts(".SH EXIT STATUS");
    for (enum exit_status status = 0; status < STATUS_COUNT; status++) {
        printf(".TP\n.B %u\n", status);
        print_line(slice_from(exit_status_meaning(status)));
    }
    puts(".SH ENVIRONMENT");
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        print_term("", VARIABLES[i].name, NULL, VARIABLES[i].meaning);
    }
    return RC_OK;
}

const struct command manual_command = {
    .name = "manual",
    .summary = "Print the man page.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
