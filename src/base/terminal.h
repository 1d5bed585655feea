/* terminal.h: showing users' text and a command's progress to a person. */
#pragma once

#include "base/buffer.h"

/* Appends UTF-8 text, with JSON's escapes in place of the characters that would command a terminal
 * or reorder a line. JSON without white space keeps its meaning. */
void terminal_escape(struct buffer *out, struct slice text);

/* The longest start of the text that fills at most max_width columns, and how many it fills. */
struct slice terminal_fit(struct slice text, size_t max_width, size_t *width);

/* One line on standard error that is drawn again and again, if that is a terminal. */
struct status_line {
    uint64_t due_ns; /* NEVER without a terminal. */
};

struct status_line status_line_new(void);

/* True a few times a second. Takes the steady clock. */
bool status_line_is_due(struct status_line *line, uint64_t now_ns);

PRINTF_LIKE(1) void status_line_draw(const char *format, ...);

/* Call before printing anything else. */
void status_line_erase(void);
