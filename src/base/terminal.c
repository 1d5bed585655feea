/* terminal.c: escapes, column widths and the status line. */
#include "base/terminal.h"

#include "base/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <utf8proc.h>

#define ERASE_LINE "\r\033[K"

enum {
    REPLACEMENT_CHARACTER = 0xFFFD
};

static const uint64_t REDRAW_INTERVAL_NS = 200 * MILLISECOND_NS;

/* Returns the bytes of the first character. */
static struct slice first_character(struct slice text, utf8proc_int32_t *code_point)
{
    utf8proc_ssize_t len =
        utf8proc_iterate((const uint8_t *)text.ptr, (utf8proc_ssize_t)text.len, code_point);
    if (len < 0) {
        *code_point = REPLACEMENT_CHARACTER;
        len = 1;
    }
    return slice_head(text, (size_t)len);
}

static bool is_unsafe(utf8proc_int32_t code_point)
{
    const utf8proc_property_t *property = utf8proc_get_property(code_point);
    switch (property->bidi_class) {
    case UTF8PROC_BIDI_CLASS_LRE:
    case UTF8PROC_BIDI_CLASS_LRO:
    case UTF8PROC_BIDI_CLASS_RLE:
    case UTF8PROC_BIDI_CLASS_RLO:
    case UTF8PROC_BIDI_CLASS_PDF:
    case UTF8PROC_BIDI_CLASS_LRI:
    case UTF8PROC_BIDI_CLASS_RLI:
    case UTF8PROC_BIDI_CLASS_FSI:
    case UTF8PROC_BIDI_CLASS_PDI:
        return true;
    default:
        return property->category == UTF8PROC_CATEGORY_CC ||
               property->category == UTF8PROC_CATEGORY_ZL ||
               property->category == UTF8PROC_CATEGORY_ZP || code_point == REPLACEMENT_CHARACTER;
    }
}

/* Of the printable ASCII that it starts with, which needs no looking up. */
static size_t plain_length(struct slice text)
{
    size_t len = 0;
    while (len < text.len && text.ptr[len] >= ' ' && text.ptr[len] <= '~') {
        len++;
    }
    return len;
}

void terminal_escape(struct buffer *out, struct slice text)
{
    size_t plain = plain_length(text);
    buffer_append(out, slice_head(text, plain));
    for (text = slice_after(text, plain); text.len > 0;) {
        utf8proc_int32_t code_point;
        struct slice character = first_character(text, &code_point);
        if (code_point == '\n') {
            buffer_text(out, "\\n");
        } else if (is_unsafe(code_point)) {
            buffer_printf(out, "\\u%04x", (unsigned)code_point);
        } else {
            buffer_append(out, character);
        }
        text = slice_after(text, character.len);
    }
}

struct slice terminal_fit(struct slice text, size_t max_width, size_t *width)
{
    size_t len = plain_length(slice_head(text, max_width));
    for (*width = len; len < text.len;) {
        utf8proc_int32_t code_point;
        struct slice character = first_character(slice_after(text, len), &code_point);
        size_t wider = *width + (size_t)utf8proc_charwidth(code_point);
        if (wider > max_width) {
            break;
        }
        *width = wider;
        len += character.len;
    }
    return slice_head(text, len);
}

struct status_line status_line_new(void)
{
    return (struct status_line){.due_ns = isatty(STDERR_FILENO) ? 0 : NEVER};
}

bool status_line_is_due(struct status_line *line, uint64_t now_ns)
{
    if (now_ns < line->due_ns) {
        return false;
    }
    line->due_ns = now_ns + REDRAW_INTERVAL_NS;
    return true;
}

void status_line_draw(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs(ERASE_LINE, stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

void status_line_erase(void)
{
    if (isatty(STDERR_FILENO)) {
        fputs(ERASE_LINE, stderr);
    }
}
