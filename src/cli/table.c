/* table.c: finds the columns of a page, measures them and prints it. */
#include "cli/table.h"

#include "base/terminal.h"
#include "documents/item.h"

#include <unistd.h>

/* A wider cell is cut on a terminal, and overflows its column anywhere else. */
enum {
    MAX_COLUMN_WIDTH = 48
};

static const char COLUMN_GAP[] = "  ";

/* A query that names a system property gets it. Those that SELECT * brings along are clutter. */
static bool is_hidden(const struct json *row, struct slice name)
{
    return item_is_system_property(name) && json_get_string(row, "_attachments").ptr &&
           json_get_string(row, "_self").ptr && json_get_string(row, "id").ptr;
}

static bool has_column(const struct table *table, struct slice name)
{
    for (size_t i = 0; i < table->column_count; i++) {
        struct slice known = table->columns[i].name;
        if (!known.ptr == !name.ptr && slice_equal(known, name)) {
            return true;
        }
    }
    return false;
}

static size_t count_missing_columns(const struct table *table, const struct json *row)
{
    size_t missing = 0;
    for (uint32_t i = 0; i < row->count; i++) {
        struct slice name = row->members[i].name;
        missing += !has_column(table, name) && !is_hidden(row, name);
    }
    return missing;
}

/* True for what has no properties, and for what has too many. */
static bool is_shown_whole(const struct table *table, const struct json *row)
{
    if (row->type != JSON_OBJECT || row->count == 0) {
        return true;
    }
    size_t missing = count_missing_columns(table, row);
    return missing > 0 && table->column_count + missing > TABLE_MAX_COLUMNS;
}

static void set_cell(struct table *table, const struct json *value)
{
    table->json.len = 0;
    if (value && value->type == JSON_STRING) {
        buffer_append(&table->json, value->text);
    } else if (value && value->type != JSON_UNDEFINED) {
        json_write(&table->json, value);
    }
    table->cell.len = 0;
    terminal_escape(&table->cell, buffer_slice(&table->json));
}

static void set_heading_cell(struct table *table, const struct table_column *column)
{
    table->cell.len = 0;
    terminal_escape(&table->cell, column->name.ptr ? column->name : SLICE("(value)"));
}

static void widen_for_cell(struct table *table, struct table_column *column)
{
    size_t width;
    struct slice fitting = terminal_fit(buffer_slice(&table->cell), MAX_COLUMN_WIDTH, &width);
    width = fitting.len < table->cell.len ? MAX_COLUMN_WIDTH : width;
    if (width > column->width) {
        column->width = width;
        table->needs_heading = true;
    }
}

static void ensure_column(struct table *table, struct slice name)
{
    if (!has_column(table, name)) {
        struct table_column *column = &table->columns[table->column_count++];
        column->name = name.ptr ? arena_copy(&table->names, name) : SLICE_NONE;
        set_heading_cell(table, column);
        widen_for_cell(table, column);
        table->needs_heading = true;
    }
}

/* NULL or undefined if the row has nothing for the column. */
static const struct json *value_in(const struct table_column *column, const struct json *row,
                                   bool whole)
{
    if (!column->name.ptr) {
        return whole ? row : NULL;
    }
    return whole ? NULL : json_get(row, column->name);
}

static void make_room(struct table *table, const struct json *row)
{
    bool whole = is_shown_whole(table, row);
    if (whole) {
        ensure_column(table, SLICE_NONE);
    }
    for (uint32_t i = 0; !whole && i < row->count; i++) {
        if (!is_hidden(row, row->members[i].name)) {
            ensure_column(table, row->members[i].name);
        }
    }
    for (size_t i = 0; i < table->column_count; i++) {
        set_cell(table, value_in(&table->columns[i], row, whole));
        widen_for_cell(table, &table->columns[i]);
    }
}

static void append_repeated(struct buffer *out, char c, size_t count)
{
    memset(buffer_reserve(out, count), c, count);
    out->len += count;
}

static void append_cell(struct table *table, const struct table_column *column)
{
    struct slice text = buffer_slice(&table->cell);
    size_t width;
    bool fits = terminal_fit(text, column->width, &width).len == text.len;
    /* With one column nothing lines up after the cell, and the terminal can wrap it. */
    if (!fits && table->cuts_cells && table->column_count > 1) {
        buffer_append(&table->text, terminal_fit(text, column->width - 1, &width));
        buffer_text(&table->text, "…");
        width++;
    } else {
        buffer_append(&table->text, text);
    }
    append_repeated(&table->text, ' ', column->width - width);
    buffer_text(&table->text, COLUMN_GAP);
}

static void end_line(struct buffer *text)
{
    while (text->len > 0 && text->data[text->len - 1] == ' ') {
        text->len--;
    }
    buffer_byte(text, '\n');
}

static void append_heading(struct table *table)
{
    buffer_text(&table->text, table->row_count > 0 ? "\n" : "");
    for (size_t i = 0; i < table->column_count; i++) {
        set_heading_cell(table, &table->columns[i]);
        append_cell(table, &table->columns[i]);
    }
    end_line(&table->text);
    for (size_t i = 0; i < table->column_count; i++) {
        append_repeated(&table->text, '-', table->columns[i].width);
        buffer_text(&table->text, COLUMN_GAP);
    }
    end_line(&table->text);
    table->needs_heading = false;
}

static void append_row(struct table *table, const struct json *row)
{
    bool whole = is_shown_whole(table, row);
    for (size_t i = 0; i < table->column_count; i++) {
        set_cell(table, value_in(&table->columns[i], row, whole));
        append_cell(table, &table->columns[i]);
    }
    end_line(&table->text);
    table->row_count++;
}

enum rc table_write(void *context, const struct json *rows, struct err *err)
{
    struct table *table = context;
    table->cuts_cells = isatty(fileno(table->output->stream));
    for (uint32_t i = 0; i < rows->count; i++) {
        make_room(table, &rows->items[i]);
    }
    table->text.len = 0;
    if (table->needs_heading) {
        append_heading(table);
    }
    for (uint32_t i = 0; i < rows->count; i++) {
        append_row(table, &rows->items[i]);
    }
    return output_write(table->output, buffer_slice(&table->text), err);
}

void table_free(struct table *table)
{
    arena_free(&table->names);
    buffer_free(&table->json);
    buffer_free(&table->cell);
    buffer_free(&table->text);
}
