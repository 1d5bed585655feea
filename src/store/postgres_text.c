#include "store/postgres_text.h"

#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 4, 0))) static enum rc execute(struct pg_link *link,
                                                             PGresult **result, struct err *err,
                                                             const char *format, va_list arguments)
{
    char *sql = NULL;
    if (vasprintf(&sql, format, arguments) < 0) {
        sql = NULL;
    }
    enum rc rc = pg_execute(link, mem_require(sql), result, err);
    free(sql);
    return rc;
}

enum rc pg_tell(struct pg_link *link, struct err *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    enum rc rc = execute(link, NULL, err, format, arguments);
    va_end(arguments);
    return rc;
}

enum rc pg_ask(struct pg_link *link, PGresult **result, struct err *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    enum rc rc = execute(link, result, err, format, arguments);
    va_end(arguments);
    return rc;
}

enum rc pg_ask_number(struct pg_link *link, uint64_t *out, struct err *err, const char *format, ...)
{
    PGresult *result = NULL;
    va_list arguments;
    va_start(arguments, format);
    enum rc rc = execute(link, &result, err, format, arguments);
    va_end(arguments);
    TRY(rc);
    *out = PQntuples(result) > 0 ? pg_text_number(result, 0, 0) : 0;
    PQclear(result);
    return RC_OK;
}

uint64_t pg_text_number(const PGresult *result, int row, int column)
{
    uint64_t number = 0;
    return slice_to_u64(pg_field(result, row, column), &number) ? number : 0;
}

bool pg_text_is_true(const PGresult *result, int row, int column)
{
    return slice_is(pg_field(result, row, column), "t");
}

char *pg_number_list(const uint32_t *numbers, size_t count)
{
    struct buffer list = {0};
    buffer_byte(&list, '{');
    for (size_t i = 0; i < count; i++) {
        buffer_text(&list, i > 0 ? "," : "");
        buffer_decimal(&list, numbers[i]);
    }
    buffer_byte(&list, '}');
    buffer_byte(&list, '\0');
    return list.data;
}
