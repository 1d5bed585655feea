/* main.c: finds the command and runs it. */
#include "cli/command.h"
#include "cli/exit_status.h"

#include <stdio.h>

// clang-format off
static const struct command *const commands[] = {
    &serve_command,
    &env_command,
    &console_command,
    &status_command,
    &health_command,
    &drain_command,
    &workers_command,
    &region_command,
    &broker_command,
    &conflicts_command,
    &containers_command,
    &query_command,
    &report_command,
    &copies_command,
    &item_command,
    &import_command,
    &export_command,
    &backup_command,
    &restore_command,
    &keys_command,
    &namespaces_command,
    &entities_command,
    &peek_command,
    &send_command,
    &dlq_command,
    &hub_command,
    &lag_command,
    &cluster_command,
    &shard_command,
    &rebalance_command,
    &outbox_command,
    &bench_command,
    &audit_command,
    &plan_command,
    &manual_command,
    &completion_command,
    NULL,
};
// clang-format on

static void print_overview(FILE *stream)
{
    fputs("Holdfast: " PROGRAM_SUMMARY ".\n\n"
          "Usage: holdfast COMMAND [options]\n\nCommands:\n",
          stream);
    for (size_t i = 0; commands[i]; i++) {
        fprintf(stream, "  %-12s%s\n", commands[i]->name, commands[i]->summary);
    }
    fputs("\nExit status:\n", stream);
    for (enum exit_status status = 0; status < STATUS_COUNT; status++) {
        fprintf(stream, "  %u  %s\n", status, exit_status_meaning(status));
    }
    fputs("\nEach command has --help. `holdfast --version` prints the version.\n", stream);
}

static enum rc find_command(const char *name, const struct command **out, struct err *err)
{
    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(name, commands[i]->name) == 0) {
            *out = commands[i];
            return RC_OK;
        }
    }
    return err_set(err, RC_INVALID, "there is no command '%s'; see holdfast --help", name);
}

static enum rc run(struct arguments *arguments, struct err *err)
{
    arguments->all_commands = commands;
    return arguments->command->run(arguments, err);
}

static int fail(const struct err *err, enum exit_status status)
{
    fprintf(stderr, "holdfast: %s\n", err->text);
    return (int)status;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    const struct command *command = NULL;
    struct arguments arguments;
    struct err err;
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_overview(stdout);
    } else if (strcmp(argv[1], "--version") == 0) {
        puts("holdfast " HOLDFAST_VERSION);
    } else if (find_command(argv[1], &command, &err) != RC_OK ||
               arguments_parse(command, argc - 1, argv + 1, &arguments, &err) != RC_OK) {
        return fail(&err, STATUS_USAGE);
    } else if (arguments.wants_help) {
        command_print_help(command);
    } else if (run(&arguments, &err) != RC_OK) {
        return fail(&err, exit_status_of(err.code));
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        err_system(&err, "write the output");
        return fail(&err, exit_status_of(err.code));
    }
    return STATUS_DONE;
}
