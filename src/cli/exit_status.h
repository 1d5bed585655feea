/* exit_status.h: how a command's outcome is told to a script. */
#pragma once

#include "base/error.h"

enum exit_status {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_NOT_FOUND,
    STATUS_REFUSED,
    STATUS_CONFLICT,
    STATUS_UNREACHABLE,
    STATUS_YELLOW,
    STATUS_RED,
    STATUS_COUNT,
};

enum exit_status exit_status_of(enum rc outcome);

/* A sentence, for --help and the manual. */
const char *exit_status_meaning(enum exit_status status);
