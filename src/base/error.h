/* error.h: a code for callers and a sentence for people.
 * Each protocol maps the codes to its own statuses in one table. */
#pragma once

#include "base/memory.h"

enum rc {
    RC_OK,
    RC_INVALID,      /* The input is malformed or breaks a rule. */
    RC_UNAUTHORIZED, /* Credentials are missing or wrong. */
    RC_FORBIDDEN,    /* The credentials are right and the request is still not allowed. */
    RC_NOT_FOUND,
    RC_EXISTS,
    RC_PRECONDITION, /* The caller's expectation of the current version is out of date. */
    RC_TOO_BIG,
    RC_QUOTA,
    RC_DISABLED,
    RC_NO_MESSAGE, /* The queue is there and the message is not. */
    RC_NO_TRANSACTION,
    RC_LOCK_LOST,
    RC_SESSION_LOST,
    RC_SESSION_HELD, /* By another receiver. */
    RC_OUT_OF_RANGE,
    RC_STOLEN,          /* A reader with a higher owner level has the partition. */
    RC_PRODUCER_STOLEN, /* A producer with a higher epoch has. */
    RC_OUT_OF_ORDER,
    RC_TIMEOUT,
    RC_UNSUPPORTED, /* Azure has the feature and Holdfast does not. */
    RC_UNAVAILABLE, /* Worth retrying. A write that ends this way may or may not have happened. */
    RC_CORRUPT,     /* Stored data cannot be read. */
    /* Only the commands fail in these ways. */
    RC_USAGE,       /* The command line is wrong. */
    RC_UNREACHABLE, /* No server answers, so nothing was done. */
    RC_DEGRADED,    /* The health that was asked for is yellow. */
    RC_UNHEALTHY,   /* It is red. */
    RC_COUNT,
};

enum {
    ERR_TEXT_SIZE = 512
};

struct err {
    enum rc code;
    /* Valid UTF-8 without control characters, whatever was formatted into it. */
    char text[ERR_TEXT_SIZE];
};

/* Makes any text like that, in place. */
void make_printable(char *text);

PRINTF_LIKE(2) void err_format(struct err *err, const char *format, ...);
PRINTF_LIKE(2) void err_prefix(struct err *err, const char *format, ...);

/* Records a failure and evaluates to its code. A macro so that analysers can see the result. */
#define err_set(err, failure, ...) (err_format((err), __VA_ARGS__), (err)->code = (failure))

/* Puts context before the text, as in "open data: permission denied". Evaluates to the code. */
#define err_wrap(err, ...) (err_prefix((err), __VA_ARGS__), (err)->code)

/* Like err_set, for a failed system call: the text ends with errno's description. */
PRINTF_LIKE(2) enum rc err_system(struct err *err, const char *format, ...);

/* The one wording of a refusal. `feature` is a noun phrase, such as "scheduled messages". */
#define err_unsupported(err, feature, ...) \
    err_set((err), RC_UNSUPPORTED, "Holdfast does not support " feature, ##__VA_ARGS__)

/* Returns from the calling function if the expression fails. Only for functions that hold nothing
 * to release. */
#define TRY(expression)                    \
    do {                                   \
        enum rc try_result = (expression); \
        if (try_result != RC_OK) {         \
            return try_result;             \
        }                                  \
    } while (0)
