/* command.h: commands as data, from which parsing, --help, the manual and completion are made. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define PROGRAM_SUMMARY "a durable document database and message broker for Azure's SDKs"

enum {
    MAX_OPTIONS = 24,
    MAX_REPEATS = 64
};

struct command_option {
    const char *name;
    const char *value_name; /* NULL for a flag. Shells complete a FILE and a DIR. */
    const char *help;       /* NULL for an option that is refused as not supported. */
    bool repeats;
};

struct argument_list {
    const char *values[MAX_REPEATS];
    size_t count;
};

struct arguments {
    const struct command *command;
    const struct command *const *all_commands; /* Ends with NULL. The parser's caller sets it. */
    struct argument_list given[MAX_OPTIONS];   /* A flag's value is empty. */
    char **operands;
    size_t operand_count;
    bool wants_help;
};

/* A word that chooses what a command does. */
struct command_action {
    const char *name;
    const char *operands; /* Empty if it has none. */
    const char *help;
};

/* Defines `action_at`, for a command, from a table whose rows have those three members. */
#define DEFINE_ACTION_AT(table)                                                      \
    static struct command_action action_at(size_t index)                             \
    {                                                                                \
        if (index >= COUNT_OF(table)) {                                              \
            return (struct command_action){0};                                       \
        }                                                                            \
        return (struct command_action){(table)[index].name, (table)[index].operands, \
                                       (table)[index].help};                         \
    }

struct command {
    const char *name;
    const char *operands; /* For the usage line; NULL if it takes none. */
    size_t min_operands;
    size_t max_operands; /* 0 for no limit. */
    const char *summary;
    const struct command_option *options; /* Ends with a zeroed entry. */
    enum rc (*run)(const struct arguments *arguments, struct err *err);

    /* The rest may be left out. */
    struct command_action (*action_at)(size_t index); /* Zeroed after the last. */
    size_t action_operand;                            /* Which operand names the action. */
    const char *notes; /* Paragraphs. A line that begins with a space is shown as it is. */
};

extern const struct command serve_command;
extern const struct command env_command;
extern const struct command console_command;
extern const struct command status_command;
extern const struct command health_command;
extern const struct command drain_command;
extern const struct command workers_command;
extern const struct command region_command;
extern const struct command broker_command;
extern const struct command conflicts_command;
extern const struct command query_command;
extern const struct command report_command;
extern const struct command copies_command;
extern const struct command containers_command;
extern const struct command item_command;
extern const struct command audit_command;
extern const struct command plan_command;
extern const struct command manual_command;
extern const struct command completion_command;
extern const struct command import_command;
extern const struct command export_command;
extern const struct command backup_command;
extern const struct command restore_command;
extern const struct command keys_command;
extern const struct command namespaces_command;
extern const struct command cluster_command;
extern const struct command hub_command;
extern const struct command lag_command;
extern const struct command shard_command;
extern const struct command rebalance_command;
extern const struct command outbox_command;
extern const struct command entities_command;
extern const struct command peek_command;
extern const struct command send_command;
extern const struct command dlq_command;
extern const struct command bench_command;

/* argv[0] is the command's name. */
enum rc arguments_parse(const struct command *command, int argc, char **argv, struct arguments *out,
                        struct err *err);

/* The option's value; NULL if it was not given. */
const char *argument(const struct arguments *arguments, const char *name);

/* Every value of an option that repeats. */
const struct argument_list *argument_list(const struct arguments *arguments, const char *name);

struct number_limits {
    int64_t min;
    int64_t max;
    int64_t fallback;
};

enum rc argument_number(const struct arguments *arguments, const char *name,
                        struct number_limits limits, int64_t *out, struct err *err);

/* The index of the action that the arguments name. They must have that operand. */
enum rc command_find_action(const struct arguments *arguments, size_t *index, struct err *err);

/* Zeroed after the last. */
struct command_action command_action_at(const struct command *command, size_t index);

void command_print_help(const struct command *command);
