/* report.h: one line on standard error for each event that an operator should know of.
 * Never pass keys or users' data, nor an error that may quote them. Any thread may call. */
#pragma once

#include "base/memory.h"

enum severity {
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_ERROR
};

PRINTF_LIKE(2) void report(enum severity severity, const char *format, ...);

/* Lines are text for people until this is called, which must be before there are threads. */
void report_as_json(void);

/* Whom a thread's lines are about. A process may hold several regions. */
struct report_source {
    const char *_Atomic region; /* NULL until it is known. It needs no escapes in JSON. */
};

/* For the calling thread, and for those that it starts, which the source must outlive. NULL stands
 * for the process as a whole. */
void report_set_source(struct report_source *source);
struct report_source *report_source(void);
