/* operators.c: logic, comparison and arithmetic. */
#include "query/operators.h"

#include "query/value.h"

#include <math.h>

enum {
    SHIFT_MASK = 31
};

static const double UINT32_END = 0x1p32;

static bool is_false(const struct json *value)
{
    return value->type == JSON_BOOLEAN && !value->boolean;
}

struct json operator_not(struct json operand)
{
    return operand.type == JSON_BOOLEAN ? value_boolean(!operand.boolean) : UNDEFINED;
}

struct json operator_and(struct json a, struct json b)
{
    if (is_false(&a) || is_false(&b)) {
        return value_boolean(false);
    }
    return value_is_true(&a) && value_is_true(&b) ? a : UNDEFINED;
}

struct json operator_or(struct json a, struct json b)
{
    return operator_not(operator_and(operator_not(a), operator_not(b)));
}

/* Any defined value can be told from null, or `!= null` would never hold. */
static struct json equality(const struct json *a, const struct json *b)
{
    bool comparable = a->type == b->type || a->type == JSON_NULL || b->type == JSON_NULL;
    if (!comparable || !value_is_defined(a) || !value_is_defined(b)) {
        return UNDEFINED;
    }
    return value_boolean(value_equal(a, b));
}

struct json operator_compare(enum expr_kind kind, const struct json *a, const struct json *b)
{
    if (kind == EXPR_EQUAL) {
        return equality(a, b);
    }
    if (kind == EXPR_NOT_EQUAL) {
        return operator_not(equality(a, b));
    }
    if (a->type != b->type || !value_is_scalar(a)) {
        return UNDEFINED;
    }
    if (a->type == JSON_NUMBER && isunordered(a->number, b->number)) {
        return value_boolean(false);
    }
    int order = value_compare(a, b);
    if (order == 0) {
        return value_boolean(kind == EXPR_LESS_OR_EQUAL || kind == EXPR_GREATER_OR_EQUAL);
    }
    return value_boolean((order < 0) == (kind == EXPR_LESS || kind == EXPR_LESS_OR_EQUAL));
}

/* The low 32 bits of the whole part, as in JavaScript. */
static uint32_t low_bits(double number)
{
    return isfinite(number) ? (uint32_t)(int64_t)fmod(number, UINT32_END) : 0;
}

static double calculate_bits(enum expr_kind kind, uint32_t a, uint32_t b)
{
    switch (kind) {
    case EXPR_BIT_NOT:
        return (int32_t)~a;
    case EXPR_BIT_AND:
        return (int32_t)(a & b);
    case EXPR_BIT_OR:
        return (int32_t)(a | b);
    case EXPR_BIT_XOR:
        return (int32_t)(a ^ b);
    case EXPR_SHIFT_LEFT:
        return (int32_t)(a << (b & SHIFT_MASK));
    case EXPR_SHIFT_RIGHT:
        return (int32_t)a >> (b & SHIFT_MASK);
    default:
        return a >> (b & SHIFT_MASK);
    }
}

struct json operator_calculate(enum expr_kind kind, const struct json *a, const struct json *b)
{
    if (a->type != JSON_NUMBER || b->type != JSON_NUMBER) {
        return UNDEFINED;
    }
    switch (kind) {
    case EXPR_PLUS:
        return *a;
    case EXPR_NEGATE:
        return value_number(-a->number);
    case EXPR_ADD:
        return value_number(a->number + b->number);
    case EXPR_SUBTRACT:
        return value_number(a->number - b->number);
    case EXPR_MULTIPLY:
        return value_number(a->number * b->number);
    case EXPR_DIVIDE:
        return value_number(a->number / b->number);
    case EXPR_REMAINDER:
        return value_number(fmod(a->number, b->number));
    default:
        return value_number(calculate_bits(kind, low_bits(a->number), low_bits(b->number)));
    }
}

bool like_pattern_of(const struct json *pattern, const struct json *escape,
                     struct like_pattern *out)
{
    *out = (struct like_pattern){.text = pattern->text, .escape = LIKE_NO_ESCAPE, .has_sets = true};
    if (escape && (escape->type != JSON_STRING || !like_set_escape(out, escape->text))) {
        return false;
    }
    return pattern->type == JSON_STRING;
}
