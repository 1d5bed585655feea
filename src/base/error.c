#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <utf8proc.h>

enum {
    FIRST_NONCHARACTER = 0xFFFE,
    LAST_NONCHARACTER = 0xFFFF
};

/* Error texts quote clients' bytes and may be cut short, yet go into JSON, XML, AMQP and logs. */
void make_printable(char *text)
{
    while (*text != '\0') {
        utf8proc_int32_t code_point;
        utf8proc_ssize_t width = utf8proc_iterate((const uint8_t *)text, -1, &code_point);
        if (width < 0 || code_point == FIRST_NONCHARACTER || code_point == LAST_NONCHARACTER) {
            *text++ = '?';
        } else if (utf8proc_category(code_point) == UTF8PROC_CATEGORY_CC) {
            memset(text, ' ', (size_t)width);
        } else {
            text += width;
        }
    }
}

/* Writes "<formatted>: <cause>", or only the first part if the cause is empty. */
__attribute__((format(printf, 3, 0))) static void compose(struct err *err, const char *cause,
                                                          const char *format, va_list arguments)
{
    char text[ERR_TEXT_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    if (*cause != '\0') {
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, ": %s", cause);
    }
    make_printable(text);
    memcpy(err->text, text, strlen(text) + 1);
}

void err_format(struct err *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, "", format, arguments);
    va_end(arguments);
}

void err_prefix(struct err *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, err->text, format, arguments);
    va_end(arguments);
}

enum rc err_system(struct err *err, const char *format, ...)
{
    const char *cause = strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    compose(err, cause, format, arguments);
    va_end(arguments);
    return err->code = RC_UNAVAILABLE;
}
