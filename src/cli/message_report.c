#include "cli/message_report.h"

#include "base/encoding.h"
#include "base/terminal.h"
#include "cli/rows.h"
#include "cli/table.h"

enum {
    NAME_WIDTH = 18
};

struct message_table {
    struct table table;
    const char *const *columns;
    size_t column_count;
};

static struct json cell_of(const struct json *message, const char *column)
{
    if (strcmp(column, "body") == 0 && json_get_string(message, "bodyBase64").ptr) {
        return (struct json){JSON_STRING, .text = SLICE("(binary)")};
    }
    return *json_get(message, slice_from(column));
}

static enum rc write_columns(void *context, const struct json *messages, struct err *err)
{
    struct message_table *shown = context;
    struct arena arena = {0};
    struct json rows = {JSON_ARRAY, messages->count,
                        .items = arena_alloc(&arena, messages->count * sizeof *rows.items)};
    for (uint32_t i = 0; i < rows.count; i++) {
        struct json_member *cells = arena_alloc(&arena, shown->column_count * sizeof *cells);
        for (size_t column = 0; column < shown->column_count; column++) {
            const char *name = shown->columns[column];
            cells[column] =
                (struct json_member){slice_from(name), cell_of(&messages->items[i], name)};
        }
        rows.items[i] = (struct json){JSON_OBJECT, (uint32_t)shown->column_count, .members = cells};
    }
    enum rc rc = table_write(&shown->table, &rows, err);
    arena_free(&arena);
    return rc;
}

enum rc messages_print(const struct entity_remote *entity, struct entity_call call,
                       const char *const *columns, int64_t usual_limit, struct err *err)
{
    int64_t limit = 0;
    struct output output;
    TRY(argument_number(entity->arguments, "limit",
                        (struct number_limits){1, INT64_MAX, usual_limit}, &limit, err));
    TRY(output_open(&output, "-", err));
    if (entity->as_json) {
        struct row_writer writer = {.output = &output};
        enum rc rc = entity_take_pages(entity, call, (uint64_t)limit, rows_write, &writer, err);
        return output_close(&output, rows_finish(&writer, rc, err), err);
    }
    struct message_table shown = {{.output = &output}, columns};
    while (columns[shown.column_count]) {
        shown.column_count++;
    }
    enum rc rc = entity_take_pages(entity, call, (uint64_t)limit, write_columns, &shown, err);
    if (rc == RC_OK && shown.table.row_count == 0) {
        fputs("There are none.\n", stderr);
    }
    table_free(&shown.table);
    return output_close(&output, rc, err);
}

void lines_escape(struct buffer *out, struct slice text)
{
    while (text.len > 0) {
        struct slice line = slice_cut(&text, '\n');
        slice_strip_suffix(&line, "\r");
        terminal_escape(out, line);
        buffer_byte(out, '\n');
    }
}

static void describe_member(struct buffer *out, const struct json_member *member)
{
    struct buffer text = {0};
    if (member->value.type == JSON_STRING) {
        buffer_append(&text, member->value.text);
    } else {
        json_write(&text, &member->value);
    }
    buffer_printf(out, "%-*.*s", NAME_WIDTH, SLICE_ARG(member->name));
    terminal_escape(out, buffer_slice(&text));
    buffer_byte(out, '\n');
    buffer_free(&text);
}

void message_describe(struct buffer *out, const struct json *message)
{
    for (uint32_t i = 0; i < message->count; i++) {
        struct slice name = message->members[i].name;
        if (!slice_is(name, "body") && !slice_is(name, "bodyTruncated")) {
            describe_member(out, &message->members[i]);
        }
    }
    struct slice body = json_get_string(message, "body");
    buffer_text(out, body.len > 0 ? "\n" : "");
    lines_escape(out, body);
}

void message_append_body(struct buffer *out, const struct json *message)
{
    buffer_append(out, json_get_string(message, "body"));
    base64_decode(out, json_get_string(message, "bodyBase64"));
}
