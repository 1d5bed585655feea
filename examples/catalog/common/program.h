/* program.h: what the API and the worker both need as processes. */
#pragma once

#include "holdfast.h"

enum {
    EXIT_USAGE = 2
};

/* Call it before any thread starts, so that they all leave SIGINT and SIGTERM to the main one. */
void program_begin(void);
void program_wait_for_stop(void);

/* Prints the error, if there is one, and gives the status to exit with. */
int program_end(enum hf_code code, const struct hf_error *error);

/* Fails if the variable is missing or empty. */
enum hf_code program_variable(const char *name, const char **out, struct hf_error *error);

/* Gives back what was allocated. Like the library, it ends the process if memory has run out. */
void *allocated(void *memory) __attribute__((returns_nonnull));
