/* report.c: `holdfast report`. */
#include "base/clock.h"
#include "base/file.h"
#include "base/terminal.h"
#include "cli/output.h"
#include "cli/pages.h"
#include "cli/reporting.h"
#include "reports/answer.h"

#include <inttypes.h>

static const size_t MAX_SQL_SIZE = MIB;

static const struct command_option options[] = {
    REPORTING_OPTIONS,
    {"as-is", NULL, "do not catch up, and say how far behind each copy is"},
    {"parquet", "FILE", "write the rows to that Parquet file"},
    {"json", NULL, "print a JSON array of rows"},
    {0},
};

static const char NOTES[] =
    "The SQL is DuckDB's, and a table is written database.container. Naming a container makes a\n"
    "copy of it, which later reports bring up to date; see `holdfast copies`. The answer has\n"
    "every write that was acknowledged before the command began. For SQL, - is standard input.\n\n"
    "Each property is a column. One with values of several types has the members number, string,\n"
    "boolean and json. _document is the whole item.\n\n"
    "Example:\n"
    "  holdfast report 'SELECT category, avg(price) FROM shop.items GROUP BY category'";

static void tell_standing(struct copy *copy)
{
    struct standing standing = reporting_standing(copy);
    struct buffer line = {0};
    terminal_escape(&line, copy->name);
    buffer_text(&line, " was updated at ");
    clock_write_iso_date(&line, copy->state.stored_ms);
    if (standing.changes_behind == NEVER) {
        buffer_printf(&line, ", and it is not known how far behind: %s", standing.cause.text);
    } else {
        buffer_printf(&line, ", %" PRIu64 " %s behind", standing.changes_behind,
                      standing.changes_behind == 1 ? "change" : "changes");
    }
    fprintf(stderr, "%.*s\n", SLICE_ARG(buffer_slice(&line)));
    buffer_free(&line);
}

static enum rc export(struct answer *answer, const char *path, struct err *err) {
    struct output output; TRY(output_open(&output, path, err));
        return output_close(&output, answer_in_parquet(answer, fileno(output.stream), err), err);
}

static enum rc produce_rows(void *answer, page_taker take, void *context, struct err *err)
{
    return answer_in_rows(answer, take, context, err);
}

static enum rc read_sql(const char *operand, struct buffer *out, struct err *err)
{
    if (strcmp(operand, "-") == 0) {
        TRY(file_read_up_to(NULL, MAX_SQL_SIZE, out, err));
    } else {
        buffer_text(out, operand);
    }
    struct slice sql = buffer_slice(out);
    return slice_is_utf8(sql) && !memchr(sql.ptr, '\0', sql.len)
               ? RC_OK
               : err_set(err, RC_USAGE, "the SQL must be text in UTF-8");
}

static enum rc answer_sql(struct reporting *reporting, struct err *err)
{
    const struct arguments *arguments = reporting->arguments;
    const char *parquet = argument(arguments, "parquet");
    struct buffer sql = {0};
    enum rc rc = read_sql(arguments->operands[0], &sql, err);
    struct answer answer = {&reporting->workshop, buffer_slice(&sql),
                            argument(arguments, "as-is") != NULL};
    if (rc == RC_OK) {
        rc = answer_prepare(&answer, err);
    }
    for (size_t i = 0; rc == RC_OK && answer.is_as_is && i < answer.tables.count; i++) {
        tell_standing(answer.copies[i]);
    }
    if (rc == RC_OK && parquet) {
        rc = export(&answer, parquet, err);
    } else if (rc == RC_OK) {
        rc = pages_print_from(produce_rows, &answer, argument(arguments, "json") != NULL, err);
    }
    answer_free(&answer);
    buffer_free(&sql);
    return rc;
}

static enum rc run(const struct arguments *arguments, struct err *err)
{
    if (argument(arguments, "parquet") && argument(arguments, "json")) {
        return err_set(err, RC_USAGE, "give either --parquet or --json");
    }
    return reporting_run(arguments, answer_sql, err);
}

const struct command report_command = {
    .name = "report",
    .operands = "SQL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run DuckDB SQL on analytical copies of containers.",
    .options = options,
    .notes = NOTES,
    .run = run,
};
