/* rows.c: one row on each line, in either format. */
#include "cli/rows.h"

#include "cli/remote.h"
#include "cli/table.h"

#include "base/terminal.h"

#include <unistd.h>

static void append_row(struct row_writer *writer, const struct json *row, bool for_terminal)
{
    if (writer->as_lines) {
        buffer_text(&writer->unwritten, writer->count == 0 ? "" : "\n");
    } else {
        buffer_text(&writer->unwritten, writer->count == 0 ? "[\n" : ",\n");
    }
    if (for_terminal) {
        writer->row.len = 0;
        json_write(&writer->row, row);
        terminal_escape(&writer->unwritten, buffer_slice(&writer->row));
    } else {
        json_write(&writer->unwritten, row);
    }
    writer->count++;
}

enum rc rows_write(void *context, const struct json *rows, struct err *err)
{
    struct row_writer *writer = context;
    if (rows->count == 0) {
        return RC_OK;
    }
    bool for_terminal = isatty(fileno(writer->output->stream));
    for (uint32_t i = 0; i < rows->count; i++) {
        append_row(writer, &rows->items[i], for_terminal);
    }
    struct slice all_but_last = slice_of(writer->unwritten.data, writer->unwritten.len - 1);
    TRY(output_write(writer->output, all_but_last, err));
    buffer_consume(&writer->unwritten, all_but_last.len);
    return RC_OK;
}

enum rc rows_finish(struct row_writer *writer, enum rc outcome, struct err *err)
{
    if (writer->as_lines) {
        buffer_text(&writer->unwritten, writer->count == 0 ? "" : "\n");
    } else {
        buffer_text(&writer->unwritten, writer->count == 0 ? "[]\n" : "\n]\n");
    }
    if (outcome == RC_OK) {
        outcome = output_write(writer->output, buffer_slice(&writer->unwritten), err);
    }
    buffer_free(&writer->unwritten);
    buffer_free(&writer->row);
    return outcome;
}

enum rc rows_print(const struct json *rows, bool as_json, struct err *err)
{
    struct output output;
    TRY(output_open(&output, "-", err));
    enum rc rc = RC_OK;
    if (as_json) {
        struct row_writer writer = {.output = &output};
        rc = rows_finish(&writer, rows_write(&writer, rows, err), err);
    } else {
        struct table table = {.output = &output};
        rc = table_write(&table, rows, err);
        table_free(&table);
    }
    return output_close(&output, rc, err);
}

enum rc rows_fetch_and_print(const struct arguments *arguments, const char *path, struct err *err)
{
    struct remote remote;
    struct json rows;
    enum rc rc = remote_locate(arguments, &remote, err);
    if (rc == RC_OK) {
        rc = operations_fetch_list(&remote.operations, path, &remote.arena, &rows, err);
    }
    if (rc == RC_OK) {
        rc = rows_print(&rows, argument(arguments, "json") != NULL, err);
    }
    arena_free(&remote.arena);
    return rc;
}
