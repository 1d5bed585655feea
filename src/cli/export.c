/* export.c: `holdfast export`. */
#include "cli/pages.h"
#include "cli/progress.h"
#include "cli/rows.h"

#include <inttypes.h>
#include <unistd.h>

struct export_run {
    struct output output;
    struct row_writer writer;
    struct progress_bar progress;
    bool shows_progress;
};

static const struct command_option options[] = {
    DATA_OPTION,
    {"format", "FORMAT", "array or lines (default: array if FILE ends in .json, else lines)"},
    {"json", NULL, "print the summary as a JSON object"},
    {0},
};

static const char NOTES[] =
    "Without FILE, or with -, the items go to standard output and the summary to standard\n"
    "error. FILE appears only once it is whole. An export is not a snapshot: it may or may\n"
    "not include writes made while it runs.";

static enum rc choose_format(const char *format, const char *path, bool *as_lines, struct err *err)
{
    if (!format) {
        struct slice name = slice_from(path);
        *as_lines = !slice_strip_suffix(&name, ".json");
        return RC_OK;
    }
    *as_lines = strcmp(format, "lines") == 0;
    if (!*as_lines && strcmp(format, "array") != 0) {
        return err_set(err, RC_USAGE, "--format must be array or lines");
    }
    return RC_OK;
}

static enum rc take_count(void *context, const struct json *rows, struct err *err)
{
    (void)err;
    struct progress_bar *progress = context;
    if (rows->count > 0) {
        slice_to_u64(rows->items[0].text, &progress->total);
    }
    return RC_OK;
}

static enum rc take_items(void *context, const struct json *rows, struct err *err)
{
    struct export_run *run = context;
    TRY(rows_write(&run->writer, rows, err));
    if (run->shows_progress) {
        progress_update(&run->progress, run->writer.count, run->writer.count);
    }
    return RC_OK;
}

static enum rc write_items(struct export_run *run, struct hf_container *container, struct err *err)
{
    run->shows_progress = isatty(STDERR_FILENO) && !isatty(fileno(run->output.stream));
    if (run->shows_progress) {
        /* The count only gives the bar its length, so the export goes on without it. */
        pages_of_query(container, &(struct hf_query_options){"SELECT VALUE COUNT(1) FROM c"},
                       take_count, &run->progress, err);
    }
    enum rc rc = pages_of_query(container, &(struct hf_query_options){"SELECT * FROM c"},
                                take_items, run, err);
    if (run->shows_progress) {
        status_line_erase();
    }
    return rows_finish(&run->writer, rc, err);
}

static void print_summary(FILE *stream, const struct export_run *run, bool as_json)
{
    uint64_t count = run->writer.count;
    double seconds = progress_seconds(&run->progress);
    if (as_json) {
        fprintf(stream, "{\"exported\":%" PRIu64 ",\"seconds\":%.3f}\n", count, seconds);
    } else {
        fprintf(stream, "Exported %" PRIu64 " %s in %.1f s.\n", count,
                count == 1 ? "item" : "items", seconds);
    }
}

static enum rc export_from(const struct arguments *arguments, struct hf_container *container,
                           struct err *err)
{
    const char *path = arguments->operand_count > 1 ? arguments->operands[1] : "-";
    struct export_run run = {
        .writer = {.output = &run.output},
        .progress = progress_start("Exporting", 0),
    };
    TRY(choose_format(argument(arguments, "format"), path, &run.writer.as_lines, err));
    TRY(output_open(&run.output, path, err));
    FILE *summary_stream = output_stream_for_summary(&run.output);
    TRY(output_close(&run.output, write_items(&run, container, err), err));
    print_summary(summary_stream, &run, argument(arguments, "json") != NULL);
    return RC_OK;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    return remote_with_container(arguments, export_from, err);
}

const struct command export_command = {
    .name = "export",
    .operands = "DB/CONTAINER [FILE]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Write a container's items as a JSON array or as JSON Lines.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
