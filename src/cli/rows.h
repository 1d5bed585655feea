/* rows.h: writes pages of rows as one JSON array, or as JSON Lines. What it has written never looks
 * complete before rows_finish: an array is still open, and the last line lacks its final brace. */
#pragma once

#include "cli/command.h"
#include "cli/output.h"
#include "json/json.h"

/* Zero it and set the first two members. */
struct row_writer {
    struct output *output;
    bool as_lines;

    uint64_t count;
    struct buffer unwritten;
    struct buffer row;
};

/* Takes a struct row_writer, and is a page_taker. */
enum rc rows_write(void *context, const struct json *rows, struct err *err);

/* Completes the text if the outcome so far is RC_OK, and frees the writer's memory. Returns that
 * outcome, or its own failure. */
enum rc rows_finish(struct row_writer *writer, enum rc outcome, struct err *err);

/* Prints a whole array to standard output, as JSON or else as a table. */
enum rc rows_print(const struct json *rows, bool as_json, struct err *err);

/* All of a command that prints one list from the operations API. */
enum rc rows_fetch_and_print(const struct arguments *arguments, const char *path, struct err *err);
