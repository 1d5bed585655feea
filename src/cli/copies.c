/* copies.c: `holdfast copies`. */
#include "base/clock.h"
#include "base/report.h"
#include "cli/confirm.h"
#include "cli/exit_status.h"
#include "cli/reporting.h"
#include "cli/rows.h"
#include "reports/upkeep.h"

#include <signal.h>
#include <unistd.h>

enum {
    CONTAINER_OPERAND = 1,
    MAX_OPERANDS = 2,
    ROUND_PAUSE_MS = 500,
    RETRY_PAUSE_MS = 50 /* To find a gap between reports. */
};

static const struct command_option options[] = {
    REPORTING_OPTIONS,
    {"json", NULL, "print a JSON array"},
    {"yes", NULL, "drop without asking"},
    {0},
};

static const char NOTES[] =
    "These are the copies that `holdfast report` reads. It adds and updates them by itself;\n"
    "following only saves it the wait.";

static void write_row(struct buffer *out, struct copy *copy)
{
    struct standing standing = reporting_standing(copy);
    struct slice container = copy->name;
    json_write_separator(out);
    buffer_text(out, "{\"database\":");
    json_write_string(out, slice_cut(&container, '/'));
    json_write_name(out, "container");
    json_write_string(out, container);
    json_write_name(out, "state");
    json_write_string(out, slice_from(standing.word));
    json_write_name(out, "changesBehind");
    char digits[DECIMAL_MAX_SIZE];
    bool is_counted = standing.changes_behind != NEVER;
    buffer_append(out, is_counted ? decimal_of(standing.changes_behind, digits) : SLICE("null"));
    json_write_name(out, "items");
    buffer_decimal(out, shape_item_count(&copy->state.shape));
    json_write_name(out, "bytes");
    buffer_decimal(out, copy_size(copy));
    json_write_name(out, "updated");
    if (copy->state.is_whole) {
        buffer_byte(out, '"');
        clock_write_iso_date(out, copy->state.stored_ms);
        buffer_byte(out, '"');
    } else {
        buffer_text(out, "null");
    }
    buffer_byte(out, '}');
}

static enum rc print_copies(struct reporting *reporting, const struct names *names,
                            struct arena *arena, struct err *err)
{
    struct buffer text = {0};
    enum rc rc = RC_OK;
    buffer_byte(&text, '[');
    for (size_t i = 0; i < names->count && rc == RC_OK; i++) {
        struct copy *copy = NULL;
        rc = copy_open(&reporting->workshop, names->list[i], &copy, err);
        if (rc == RC_OK && (rc = copy_hold_as_it_is(copy, err)) == RC_OK) {
            write_row(&text, copy);
        }
        copy_close(copy);
    }
    buffer_byte(&text, ']');
    struct json rows;
    if (rc == RC_OK) {
        rc = json_parse(buffer_slice(&text), arena, &rows, err);
    }
    buffer_free(&text);
    return rc == RC_OK ? rows_print(&rows, argument(reporting->arguments, "json") != NULL, err)
                       : rc;
}

static enum rc list(struct reporting *reporting, struct arena *arena, struct err *err)
{
    struct names chosen;
    TRY(shelf_list(&reporting->workshop.shelf, arena, &chosen, err));
    return print_copies(reporting, &chosen, arena, err);
}

static struct slice name_given(const struct reporting *reporting)
{
    return slice_from(reporting->arguments->operands[CONTAINER_OPERAND]);
}

static enum rc add(struct reporting *reporting, struct arena *arena, struct err *err)
{
    struct slice name = name_given(reporting);
    struct names existing;
    TRY(upkeep_list_containers(&reporting->workshop, arena, &existing, err));
    if (!names_have(&existing, name)) {
        return err_set(err, RC_NOT_FOUND, "the container %s does not exist", name.ptr);
    }
    TRY(upkeep_change(&reporting->workshop, name, copy_add, err));
    return print_copies(reporting, &(struct names){&name, 1}, arena, err);
}

static enum rc drop(struct reporting *reporting, struct arena *arena, struct err *err)
{
    struct slice name = name_given(reporting);
    struct names chosen;
    TRY(shelf_list(&reporting->workshop.shelf, arena, &chosen, err));
    if (!names_have(&chosen, name)) {
        return err_set(err, RC_NOT_FOUND, "there is no copy of %s", name.ptr);
    }
    char *deed = mem_printf("drop the copy of %s", name.ptr);
    enum rc rc = confirm(reporting->arguments, deed, err);
    free(deed);
    TRY(rc);
    TRY(upkeep_change(&reporting->workshop, name, copy_drop, err));
    return argument(reporting->arguments, "json") ? list(reporting, arena, err) : RC_OK;
}

/* A copy is in order wherever its writer ends. */
static void stop_following(int signal_number)
{
    (void)signal_number;
    _exit(STATUS_DONE);
}

static enum rc follow(struct reporting *reporting, struct arena *arena, struct err *err)
{
    (void)arena;
    signal(SIGINT, stop_following);
    signal(SIGTERM, stop_following);
    struct follower follower = {&reporting->workshop};
    enum rc last = RC_COUNT;
    enum rc rc = RC_OK;
    while (rc != RC_UNAUTHORIZED && engine_is_sound(&reporting->workshop.engine)) {
        rc = follower_do_round(&follower, err);
        if (rc == RC_OK && last != RC_OK) {
            report(SEVERITY_INFO, "following the chosen containers");
        } else if (rc != RC_OK && rc != last) {
            report(SEVERITY_WARNING, "cannot follow for now: %s", err->text);
        }
        last = rc;
        clock_sleep_ms(follower.has_passed_over ? RETRY_PAUSE_MS : ROUND_PAUSE_MS);
        reporting_locate(reporting);
    }
    follower_free(&follower);
    return rc;
}

static const struct action {
    const char *name;
    const char *operands;
    const char *help;
    enum rc (*run)(struct reporting *reporting, struct arena *arena, struct err *err);
} actions[] = {
    {"list", "", "show each copy, and how far behind it is", list},
    {"add", "DB/CONTAINER", "make a copy, or bring it up to date", add},
    {"drop", "DB/CONTAINER", "remove a copy; the container is left alone", drop},
    {"follow", "", "keep all copies up to date, until stopped", follow},
};

DEFINE_ACTION_AT(actions)

static enum rc act(struct reporting *reporting, struct err *err)
{
    size_t index = 0;
    TRY(command_find_action(reporting->arguments, &index, err));
    struct arena arena = {0};
    enum rc rc = actions[index].run(reporting, &arena, err);
    arena_free(&arena);
    return rc;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    const struct action *action = &actions[index];
    bool takes_container = action->operands[0] != '\0';
    if (takes_container != (arguments->operand_count > CONTAINER_OPERAND)) {
        return err_set(err, RC_USAGE, "usage: holdfast copies %s %s", action->name,
                       action->operands);
    }
    if (takes_container) {
        struct slice database;
        struct slice container;
        TRY(remote_split_container(arguments->operands[CONTAINER_OPERAND], &database, &container,
                                   err));
    }
    return reporting_run(arguments, act, err);
}

const struct command copies_command = {
    .name = "copies",
    .operands = "ACTION [DB/CONTAINER]",
    .min_operands = 1,
    .max_operands = MAX_OPERANDS,
    .summary = "List, add, drop or follow the analytical copies of containers.",
    .options = options,
    .action_at = action_at,
    .notes = NOTES,
    .run = run,
};
