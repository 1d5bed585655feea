/* report.h: one line on standard error for each event that an operator should know of.
 * Never pass keys or users' data. Any thread may call. */
#pragma once

#include "base/memory.h"

enum severity {
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_ERROR
};

PRINTF_LIKE(2) void report(enum severity severity, const char *format, ...);
