/* records.c: finds the ends of records by their lines, or by their brackets. */
#include "cli/records.h"

#include <errno.h>
#include <unistd.h>

enum {
    END_OF_INPUT = -1
};

static const size_t READ_SIZE = 64 * KIB;
static const struct slice BYTE_ORDER_MARK = SLICE_INIT("\xEF\xBB\xBF");

static void refill(struct record_reader *reader)
{
    buffer_consume(&reader->window, reader->offset);
    reader->offset = 0;
    ssize_t len = read(reader->fd, buffer_reserve(&reader->window, READ_SIZE), READ_SIZE);
    if (len > 0) {
        reader->window.len += (size_t)len;
        reader->bytes_read += (uint64_t)len;
    } else if (len == 0 || errno != EINTR) {
        reader->drained = true;
        reader->read_errno = len == 0 ? 0 : errno;
    }
}

static int peek(struct record_reader *reader, size_t ahead)
{
    while (reader->offset + ahead >= reader->window.len) {
        if (reader->drained) {
            return END_OF_INPUT;
        }
        refill(reader);
    }
    return (uint8_t)reader->window.data[reader->offset + ahead];
}

static bool is_line_end(int c)
{
    return c == '\n' || c == '\r';
}

static bool is_space(int c)
{
    return c == ' ' || c == '\t' || is_line_end(c);
}

/* Moves past a byte that has been peeked at. */
static void skip(struct record_reader *reader)
{
    int c = peek(reader, 0);
    reader->offset++;
    reader->column++;
    if (c == '\n' || (c == '\r' && peek(reader, 0) != '\n')) {
        reader->lines_ended++;
        reader->column = 0;
    }
}

/* Like skip, for a byte of the record. */
static void keep(struct record_reader *reader, struct record *record)
{
    int c = peek(reader, 0);
    if (reader->text.len < RECORD_MAX_SIZE) {
        buffer_byte(&reader->text, (uint8_t)c);
    } else {
        record->too_big = true;
    }
    if (!is_space(c)) {
        record->last_line = reader->lines_ended + 1;
    }
    skip(reader);
}

static bool skip_byte_order_mark(struct record_reader *reader)
{
    for (size_t i = 0; i < BYTE_ORDER_MARK.len; i++) {
        if (peek(reader, i) != (uint8_t)BYTE_ORDER_MARK.ptr[i]) {
            return false;
        }
    }
    reader->offset += BYTE_ORDER_MARK.len;
    return true;
}

/* Moves to the first byte of the next record, or to the end. */
static void skip_to_record(struct record_reader *reader)
{
    for (int c; (c = peek(reader, 0)) != END_OF_INPUT;) {
        bool in_array = reader->layout == LAYOUT_ARRAY;
        if (c == '[' && reader->layout == LAYOUT_UNKNOWN) {
            reader->layout = LAYOUT_ARRAY;
        } else if (c == ']' && in_array) {
            reader->layout = LAYOUT_UNKNOWN;
        } else if (skip_byte_order_mark(reader)) {
            continue;
        } else if (!is_space(c) && !(c == ',' && in_array)) {
            return;
        }
        skip(reader);
    }
}

static void cut_line(struct record_reader *reader, struct record *record)
{
    for (int c; (c = peek(reader, 0)) != END_OF_INPUT && !is_line_end(c);) {
        keep(reader, record);
    }
}

/* False if its line ends first, which no string in JSON may do. */
static bool keep_string(struct record_reader *reader, struct record *record)
{
    keep(reader, record);
    bool escaped = false;
    for (int c; (c = peek(reader, 0)) != END_OF_INPUT && !is_line_end(c);) {
        keep(reader, record);
        if (c == '"' && !escaped) {
            return true;
        }
        escaped = c == '\\' && !escaped;
    }
    return false;
}

static int innermost(const struct buffer *open_brackets)
{
    return open_brackets->len > 0 ? open_brackets->data[open_brackets->len - 1] : 0;
}

static void track_bracket(struct buffer *open_brackets, int c)
{
    if ((c == '{' || c == '[') && open_brackets->len < RECORD_MAX_SIZE) {
        buffer_byte(open_brackets, (uint8_t)c);
    } else if (c == ']' && innermost(open_brackets) == '[') {
        open_brackets->len--;
    } else if (c == '}') {
        /* It also closes any arrays that were left open inside its object. */
        while (innermost(open_brackets) == '[') {
            open_brackets->len--;
        }
        if (open_brackets->len > 0) {
            open_brackets->len--;
        }
    }
}

/* A record that lacks a brace or a quote would run on to the end of the input. So it is also ended
 * by a { that lines up with its own start, and that cannot be a part of it. */
static void cut_value(struct record_reader *reader, struct record *record)
{
    struct buffer *open_brackets = &reader->open_brackets;
    open_brackets->len = 0;
    size_t start_column = reader->column;
    bool broken = false;
    int previous = 0;
    for (int c; (c = peek(reader, 0)) != END_OF_INPUT;) {
        bool begun = reader->text.len > 0;
        if (begun && open_brackets->len == 0 &&
            (previous == '}' || c == ',' || c == ']' || is_line_end(c))) {
            return;
        }
        bool lines_up = reader->column == start_column && reader->lines_ended >= record->last_line;
        bool out_of_place = broken || (innermost(open_brackets) == '{' && previous != ':');
        if (begun && c == '{' && lines_up && out_of_place) {
            return;
        }
        if (c == '"') {
            broken |= !keep_string(reader, record);
        } else {
            track_bracket(open_brackets, c);
            keep(reader, record);
        }
        previous = is_space(c) ? previous : c;
    }
}

static void cut_record(struct record_reader *reader, struct record *record)
{
    /* Any other line, such as a title, is a bad record that says nothing about what follows. */
    if (reader->layout == LAYOUT_UNKNOWN && peek(reader, 0) == '{') {
        reader->layout = is_line_end(peek(reader, 1)) ? LAYOUT_OBJECTS : LAYOUT_LINES;
    }
    reader->text.len = 0;
    reader->count++;
    record->first_line = reader->lines_ended + 1;
    if (reader->layout == LAYOUT_ARRAY || reader->layout == LAYOUT_OBJECTS) {
        cut_value(reader, record);
    } else {
        cut_line(reader, record);
    }
    record->text = buffer_slice(&reader->text);
}

enum rc record_read(struct record_reader *reader, struct record *out, struct err *err)
{
    *out = (struct record){0};
    skip_to_record(reader);
    if (peek(reader, 0) != END_OF_INPUT) {
        cut_record(reader, out);
    }
    if (reader->read_errno != 0) {
        errno = reader->read_errno;
        return err_system(err, "read");
    }
    if (!out->text.ptr && reader->layout == LAYOUT_ARRAY) {
        return err_set(err, RC_INVALID,
                       "the array has no closing ], so the input may be cut short");
    }
    if (out->text.ptr && reader->count == 1 && memchr(out->text.ptr, '\0', out->text.len)) {
        return err_set(err, RC_INVALID,
                       "it holds NUL bytes, as UTF-16 and compressed files do; save it as UTF-8");
    }
    return RC_OK;
}

void record_reader_free(struct record_reader *reader)
{
    buffer_free(&reader->window);
    buffer_free(&reader->text);
    buffer_free(&reader->open_brackets);
}
