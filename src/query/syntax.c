/* syntax.c: errors that point into a query's text, and the walk over a select's clauses. */
#include "query/syntax.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MESSAGE_SIZE = 256
};

static size_t characters_before(const struct compilation *compilation, uint32_t offset)
{
    return text_length(slice_head(compilation->text, offset));
}

void compile_error(struct compilation *compilation, struct span span, const char *code,
                   const char *format, ...)
{
    if (compilation->rc != RC_OK) {
        return;
    }
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct buffer quoted = {0};
    json_write_string(&quoted, slice_from(message));
    compilation->rc =
        err_set(compilation->err, RC_INVALID,
                "{\"errors\":[{\"severity\":\"Error\",\"location\":{\"start\":%zu,\"end\":%zu},"
                "\"code\":\"%s\",\"message\":%.*s}]}",
                characters_before(compilation, span.start),
                characters_before(compilation, span.end), code, SLICE_ARG(buffer_slice(&quoted)));
    buffer_free(&quoted);
}

void compile_refuse(struct compilation *compilation, struct span span, const char *feature)
{
    if (compilation->rc == RC_OK) {
        compilation->rc = err_unsupported(compilation->err, "%s: '%.*s' at position %zu", feature,
                                          QUOTED(span_text(compilation->text, span)),
                                          characters_before(compilation, span.start));
    }
}

void select_visit(const struct select *select, void (*visit)(void *context, struct expr *expr),
                  void *context)
{
    for (const struct source *source = select->sources; source; source = source->next) {
        visit(context, source->expr);
    }
    struct expr *clauses[] = {select->filter, select->group_keys, select->value};
    for (size_t i = 0; i < COUNT_OF(clauses); i++) {
        if (clauses[i]) {
            visit(context, clauses[i]);
        }
    }
}
