#include "library/error.h"

#include "base/report.h"

#include <stdarg.h>
#include <stdio.h>

_Static_assert((int)HF_ERROR_SIZE == (int)ERR_TEXT_SIZE, "their texts are copied whole");

const char *hf_code_name(enum hf_code code)
{
    static const char *const names[] = {
        [HF_OK] = "ok",
        [HF_INVALID] = "invalid",
        [HF_DENIED] = "denied",
        [HF_NOT_FOUND] = "not found",
        [HF_EXISTS] = "exists",
        [HF_CHANGED] = "changed",
        [HF_REPEATED] = "repeated",
        [HF_TOO_BIG] = "too big",
        [HF_LOCK_LOST] = "lock lost",
        [HF_THROTTLED] = "throttled",
        [HF_UNAVAILABLE] = "unavailable",
        [HF_UNCERTAIN] = "uncertain",
        [HF_FAILED] = "failed",
    };
    return (size_t)code < COUNT_OF(names) ? names[code] : names[HF_FAILED];
}

/* The arguments may point into `out`. */
__attribute__((format(printf, 3, 0))) static void
compose(char out[HF_ERROR_SIZE], const char *cause, const char *format, va_list arguments)
{
    char text[HF_ERROR_SIZE];
    struct err printable;
    vsnprintf(text, sizeof text, format, arguments);
    err_format(&printable, "%s%s%s", text, *cause != '\0' ? ": " : "", cause);
    memcpy(out, printable.text, strlen(printable.text) + 1);
}

enum hf_code hf_fail(struct hf_error *error, enum hf_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error->message, "", format, arguments);
    va_end(arguments);
    return error->code = code;
}

void error_format(struct hf_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error->message, "", format, arguments);
    va_end(arguments);
}

void error_prefix(struct hf_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error->message, error->message, format, arguments);
    va_end(arguments);
}

enum hf_code code_of_rc(enum rc rc)
{
    switch (rc) {
    case RC_OK:
        return HF_OK;
    case RC_UNAUTHORIZED:
        return HF_DENIED;
    case RC_NOT_FOUND:
    case RC_NO_MESSAGE:
        return HF_NOT_FOUND;
    case RC_EXISTS:
        return HF_EXISTS;
    case RC_PRECONDITION:
        return HF_CHANGED;
    case RC_TOO_BIG:
        return HF_TOO_BIG;
    case RC_LOCK_LOST:
    case RC_SESSION_LOST:
    case RC_SESSION_HELD:
    case RC_STOLEN:
        return HF_LOCK_LOST;
    case RC_QUOTA:
    case RC_DISABLED:
    case RC_TIMEOUT:
    case RC_UNAVAILABLE:
    case RC_CORRUPT:
        return HF_UNAVAILABLE;
    default:
        return HF_INVALID;
    }
}

enum rc pass_back(enum hf_code code, const struct hf_error *cause, struct err *err)
{
    static const enum rc kept_apart[] = {
        [HF_DENIED] = RC_FORBIDDEN,
        [HF_NOT_FOUND] = RC_NOT_FOUND,
        [HF_EXISTS] = RC_EXISTS,
        [HF_CHANGED] = RC_PRECONDITION,
    };
    if (code == HF_OK) {
        return RC_OK;
    }
    enum rc rc = code_may_pass(code) ? RC_UNAVAILABLE : RC_INVALID;
    if ((size_t)code < COUNT_OF(kept_apart) && kept_apart[code] != RC_OK) {
        rc = kept_apart[code];
    }
    return err_set(err, rc, "%s", cause->message);
}

static void print_warning(void *context, const char *message)
{
    (void)context;
    report(SEVERITY_WARNING, "%s", message);
}

static void (*warning_hook)(void *context, const char *message) = print_warning;
static void *warning_context;

void hf_on_warning(void (*hook)(void *context, const char *message), void *context)
{
    warning_hook = hook ? hook : print_warning;
    warning_context = context;
}

void give_warning(const char *format, ...)
{
    char message[HF_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    compose(message, "", format, arguments);
    va_end(arguments);
    warning_hook(warning_context, message);
}
