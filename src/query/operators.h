/* operators.h: SQL's operators on values. Operands of the wrong type give undefined. */
#pragma once

#include "base/like.h"
#include "query/syntax.h"

/* Three-valued: anything but a boolean counts as unknown. */
struct json operator_not(struct json operand);
struct json operator_and(struct json a, struct json b);
struct json operator_or(struct json a, struct json b);

/* `kind` is one of the six comparisons. */
struct json operator_compare(enum expr_kind kind, const struct json *a, const struct json *b);

/* Arithmetic and bits. A unary operator takes its operand twice. */
struct json operator_calculate(enum expr_kind kind, const struct json *a, const struct json *b);

/* `escape` is NULL without ESCAPE. False unless the pattern is a string and the escape a string of
 * one character. */
bool like_pattern_of(const struct json *pattern, const struct json *escape,
                     struct like_pattern *out);
