#include "base/report.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/terminal.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_MESSAGE_SIZE = 2048
};

static const char *const LEVELS[] = {
    [SEVERITY_INFO] = "info",
    [SEVERITY_WARNING] = "warning",
    [SEVERITY_ERROR] = "error",
};

static bool is_json;
static _Thread_local struct report_source *own_source;

void report_as_json(void)
{
    is_json = true;
}

void report_set_source(struct report_source *source)
{
    own_source = source;
}

struct report_source *report_source(void)
{
    return own_source;
}

static void write_text(struct buffer *line, const char *level, const char *region,
                       const char *message)
{
    clock_write_iso_date(line, clock_wall_ms());
    if (region) {
        buffer_printf(line, " [%s]", region);
    }
    buffer_printf(line, " %s: ", level);
    terminal_escape(line, slice_from(message));
}

/* The message is printable, so JSON has only two of its characters to escape. */
static void write_json(struct buffer *line, const char *level, const char *region,
                       const char *message)
{
    buffer_text(line, "{\"time\":\"");
    clock_write_iso_date(line, clock_wall_ms());
    buffer_printf(line, "\",\"level\":\"%s\",\"region\":", level);
    if (region) {
        buffer_printf(line, "\"%s\"", region);
    } else {
        buffer_text(line, "null");
    }
    buffer_text(line, ",\"message\":\"");
    for (const char *next = message; *next != '\0'; next++) {
        buffer_text(line, *next == '"' || *next == '\\' ? "\\" : "");
        buffer_byte(line, (uint8_t)*next);
    }
    buffer_text(line, "\"}");
}

void report(enum severity severity, const char *format, ...)
{
    char message[MAX_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    make_printable(message);

    struct buffer line = {0};
    const char *region = own_source ? own_source->region : NULL;
    if (is_json) {
        write_json(&line, LEVELS[severity], region, message);
    } else {
        write_text(&line, LEVELS[severity], region, message);
    }
    fprintf(stderr, "%.*s\n", SLICE_ARG(buffer_slice(&line)));
    buffer_free(&line);
}
