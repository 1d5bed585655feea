/* backup.c: `holdfast backup`. */
#include "cli/backup/work.h"
#include "cli/rows.h"

#include <inttypes.h>

static const struct command_option options[] = {
    DATA_OPTION,
    KEY_FILE_OPTION,
    {"full", NULL, "copy everything, even if DEST has a backup to go on from"},
    {"every", "TIME", "stay, and take one this often, such as 15m or 6h"},
    {"continuous", NULL, "stay, and take one each second in which something has changed"},
    {"keep", "TIME", "remove the backups that no moment within this time needs, such as 14d"},
    {"json", NULL, "print JSON"},
    {0},
};

static const char NOTES[] =
    "Without an action, it adds a backup of the running server to the directory DEST. The first\n"
    "is full, and later ones hold what has changed. With --key-file they are encrypted;\n"
    "`openssl rand -base64 32` makes a key.";

static enum rc list(struct work *work, const struct series *series, struct err *err)
{
    struct buffer text = {0};
    buffer_byte(&text, '[');
    for (const struct series_file *file = series->files; file < series->files + series->count;
         file++) {
        json_write_separator(&text);
        buffer_printf(&text, "{\"number\":%" PRIu64 ",\"kind\":\"%s\"", file->number,
                      file->is_full ? "full" : "incremental");
        write_time_member(&text, "taken", file->taken_ms);
        buffer_printf(&text, ",\"bytes\":%" PRIu64 "}", file->size);
    }
    buffer_byte(&text, ']');
    struct arena arena = {0};
    struct json rows;
    enum rc rc = json_parse(buffer_slice(&text), &arena, &rows, err);
    if (rc == RC_OK) {
        rc = rows_print(&rows, argument(work->arguments, "json") != NULL, err);
    }
    arena_free(&arena);
    buffer_free(&text);
    return rc;
}

static enum rc read_records(void *context, size_t place, struct backup_reader *reader,
                            struct err *err)
{
    (void)context;
    (void)place;
    const struct backup_record *record = NULL;
    do {
        TRY(backup_reader_next(reader, &record, err));
    } while (record);
    return RC_OK;
}

static enum rc verify(struct work *work, const struct series *series, struct err *err)
{
    size_t last = series->count - 1;
    size_t first_full = 0;
    uint64_t size = series_size(series, 0, last);
    TRY(series_check_start(series, err));
    TRY(series_check_end(series, err));
    TRY(series_find_full(series, 0, &first_full, err));
    work_begin_stage(work, "Verifying", size);
    TRY(series_walk(series, (struct series_walk){0, last, read_records, NULL, &work->watch.meter},
                    err));
    struct restore_plan plan;
    enum rc rc = restore_plan_make(&plan, series, (struct restore_wish){NEVER}, err);
    restore_plan_free(&plan);
    TRY(rc);

    struct buffer json = {0};
    struct buffer text = {0};
    buffer_printf(&json, "{\"backups\":%zu,\"bytes\":%" PRIu64, series->count, size);
    write_time_member(&json, "from", series->files[0].taken_ms);
    write_time_member(&json, "to", series->files[last].taken_ms);
    buffer_byte(&json, '}');
    buffer_printf(&text, "Backups that are whole: %zu, from ", series->count);
    clock_write_iso_date(&text, series->files[0].taken_ms);
    buffer_text(&text, " to ");
    clock_write_iso_date(&text, series->files[last].taken_ms);
    buffer_byte(&text, '.');
    work_print(work, &json, &text);
    return RC_OK;
}

static const struct {
    const char *name;
    const char *operands;
    const char *help;
    enum rc (*run)(struct work *work, const struct series *series, struct err *err);
} actions[] = {
    {"list", "DEST", "list the backups, by the names of their files", list},
    {"verify", "DEST", "read every byte of every backup, and check that none is missing", verify},
};

DEFINE_ACTION_AT(actions)

static enum rc run_action(struct work *work, struct err *err)
{
    static const char *const for_taking[] = {"full", "every", "continuous", "keep"};
    const struct arguments *arguments = work->arguments;
    size_t index = 0;
    TRY(command_find_action(arguments, &index, err));
    for (size_t i = 0; i < COUNT_OF(for_taking); i++) {
        if (argument(arguments, for_taking[i])) {
            return err_set(err, RC_USAGE, "%s takes no --%s", actions[index].name, for_taking[i]);
        }
    }
    struct series series;
    enum rc rc = series_open(&series, arguments->operands[1], work->secret, err);
    if (rc == RC_OK) {
        rc = actions[index].run(work, &series, err);
    }
    series_close(&series);
    return rc;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    size_t index = 0;
    bool has_action = arguments->operand_count > 1;
    if (!has_action && command_find_action(arguments, &index, err) == RC_OK) {
        return err_set(err, RC_USAGE, "usage: holdfast backup %s DEST", actions[index].name);
    }
    struct work work;
    enum rc rc = work_begin(&work, arguments, err);
    if (rc == RC_OK) {
        rc = has_action ? run_action(&work, err) : backup_take(&work, arguments->operands[0], err);
    }
    work_end(&work);
    return rc;
}

const struct command backup_command = {
    .name = "backup",
    .operands = "[ACTION] DEST",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Back up a region while it serves, or check its backups.",
    .options = options,
    .action_at = action_at,
    .notes = NOTES,
    .run = run,
};
