/* output.h: where a command's data goes: standard output, or a file that gets its name only once it
 * is whole. A process has one at a time. */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct output {
    FILE *stream;
    const char *path;
    char *draft; /* NULL if the stream is the destination itself. */
};

/* Borrows the path; "-" is standard output. */
enum rc output_open(struct output *output, const char *path, struct err *err);

/* Any destination but a plain file may be standard output under another name. */
static inline FILE *output_stream_for_summary(const struct output *output)
{
    return output->draft ? stdout : stderr;
}

/* Nothing is left in a buffer. */
enum rc output_write(struct output *output, struct slice bytes, struct err *err);

/* Keeps the file if the outcome of writing it was RC_OK, and otherwise removes it. Returns that
 * outcome, or its own failure. */
enum rc output_close(struct output *output, enum rc outcome, struct err *err);
