/* error.h: the library's failures and warnings. */
#pragma once

#include "base/error.h"

#include <holdfast.h>

PRINTF_LIKE(2) void error_format(struct hf_error *error, const char *format, ...);
PRINTF_LIKE(2) void error_prefix(struct hf_error *error, const char *format, ...);

/* Like err_set, err_wrap and TRY. */
#define fail(error, failure, ...) (error_format((error), __VA_ARGS__), (error)->code = (failure))
#define fail_within(error, ...) (error_prefix((error), __VA_ARGS__), (error)->code)
#define TRY_HF(expression)                    \
    do {                                      \
        enum hf_code try_code = (expression); \
        if (try_code != HF_OK) {              \
            return try_code;                  \
        }                                     \
    } while (0)

enum hf_code code_of_rc(enum rc rc);

/* Passes on the outcome of a lower layer. Only a failure reads `cause` and fills in `error`. */
static inline enum hf_code pass_on(enum rc rc, const struct err *cause, struct hf_error *error)
{
    if (rc == RC_OK) {
        return HF_OK;
    }
    enum hf_code code = code_of_rc(rc);
    return fail(error, code == HF_OK ? HF_FAILED : code, "%s", cause->text);
}

/* The other way, for the commands. */
enum rc pass_back(enum hf_code code, const struct hf_error *cause, struct err *err);

/* True for a failure that says nothing of what was asked, so that waiting may mend it. */
static inline bool code_may_pass(enum hf_code code)
{
    return code == HF_THROTTLED || code == HF_UNAVAILABLE || code == HF_UNCERTAIN;
}

PRINTF_LIKE(1) void give_warning(const char *format, ...);
