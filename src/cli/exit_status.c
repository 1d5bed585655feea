#include "cli/exit_status.h"

enum exit_status exit_status_of(enum rc outcome)
{
    switch (outcome) {
    case RC_OK:
        return STATUS_DONE;
    case RC_USAGE:
        return STATUS_USAGE;
    case RC_NOT_FOUND:
    case RC_NO_MESSAGE:
        return STATUS_NOT_FOUND;
    case RC_UNAUTHORIZED:
    case RC_FORBIDDEN:
        return STATUS_REFUSED;
    case RC_EXISTS:
    case RC_PRECONDITION:
        return STATUS_CONFLICT;
    case RC_UNREACHABLE:
        return STATUS_UNREACHABLE;
    case RC_DEGRADED:
        return STATUS_YELLOW;
    case RC_UNHEALTHY:
        return STATUS_RED;
    default:
        return STATUS_FAILED;
    }
}

const char *exit_status_meaning(enum exit_status status)
{
    static const char *const meanings[STATUS_COUNT] = {
        [STATUS_DONE] = "Done.",
        [STATUS_FAILED] = "Failed, for another reason than those below. It may be partly done.",
        [STATUS_USAGE] = "The command line is wrong.",
        [STATUS_NOT_FOUND] = "What was named does not exist.",
        [STATUS_REFUSED] = "Refused: the key is wrong, it is not allowed, or it was not confirmed.",
        [STATUS_CONFLICT] = "It exists already, or has changed since it was read.",
        [STATUS_UNREACHABLE] = "The server is not running or cannot be reached.",
        [STATUS_YELLOW] = "From `health`: it is yellow.",
        [STATUS_RED] = "From `health`: it is red.",
    };
    return meanings[status];
}
