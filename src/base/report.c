#include "base/report.h"

#include "base/clock.h"

#include <stdarg.h>
#include <stdio.h>

void report(enum severity severity, const char *format, ...)
{
    static const char *const names[] = {
        [SEVERITY_INFO] = "info",
        [SEVERITY_WARNING] = "warning",
        [SEVERITY_ERROR] = "error",
    };
    struct buffer date = {0};
    clock_write_iso_date(&date, clock_wall_ms());

    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    fprintf(stderr, "%.*s %s: ", SLICE_ARG(buffer_slice(&date)), names[severity]);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
    va_end(arguments);
    buffer_free(&date);
}
