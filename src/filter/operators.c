#include "filter/operators.h"

#include "filter/convert.h"

#include <math.h>

static const size_t MAX_STRING_SIZE = 32 * KIB;

enum order {
    LESS = 1 << 0,
    EQUAL = 1 << 1,
    GREATER = 1 << 2,
    UNEQUAL = 1 << 3, /* And in no order, like two strings, or a number and NaN. */
};

static const struct {
    const char *text;
    unsigned true_of; /* For a comparison, a set of orders. */
} SIGNS[] = {
    [SIGN_EQUAL] = {"=", EQUAL},
    [SIGN_NOT_EQUAL] = {"<>", LESS | GREATER | UNEQUAL},
    [SIGN_LESS] = {"<", LESS},
    [SIGN_LESS_OR_EQUAL] = {"<=", LESS | EQUAL},
    [SIGN_GREATER] = {">", GREATER},
    [SIGN_GREATER_OR_EQUAL] = {">=", GREATER | EQUAL},
    [SIGN_PLUS] = {"+"},
    [SIGN_MINUS] = {"-"},
    [SIGN_TIMES] = {"*"},
    [SIGN_DIVIDE] = {"/"},
    [SIGN_REMAINDER] = {"%"},
};

static enum rc refuse_types(enum sign sign, const struct operand *left, const struct operand *right,
                            struct err *err)
{
    return err_set(err, RC_INVALID, "'%s' cannot be applied to operands of type '%s' and '%s'",
                   SIGNS[sign].text, operand_type_name(left->type), operand_type_name(right->type));
}

/* The type in which C# works on two numbers; unknown if it has none. */
static enum operand_type promote(enum operand_type left, enum operand_type right)
{
    if (!is_number_type(left) || !is_number_type(right)) {
        return OPERAND_UNKNOWN;
    }
    enum operand_type wider = left > right ? left : right;
    enum operand_type narrower = left > right ? right : left;
    if (is_real_type(wider)) {
        return narrower == OPERAND_DECIMAL ? OPERAND_UNKNOWN : wider;
    }
    if (wider == OPERAND_ULONG || wider == OPERAND_UINT) {
        bool narrower_is_signed = operand_type_holds(narrower, -1);
        if (narrower_is_signed) {
            return wider == OPERAND_UINT ? OPERAND_LONG : OPERAND_UNKNOWN;
        }
    }
    return wider > OPERAND_INT ? wider : OPERAND_INT;
}

/* Comparison */

static enum order order_of_integers(__int128 left, __int128 right)
{
    if (left == right) {
        return EQUAL;
    }
    return left < right ? LESS : GREATER;
}

static enum order order_of_numbers(long double left, long double right)
{
    if (isunordered(left, right)) {
        return UNEQUAL;
    }
    return order_of_integers(left > right, left < right);
}

static double real_of(const struct operand *number, enum operand_type type)
{
    return operand_real(type, (double)operand_number(number)).real;
}

/* False unless the two types have an order in common. */
static bool find_order(const struct operand *left, const struct operand *right, enum order *out)
{
    enum operand_type type = promote(left->type, right->type);
    bool are_times = (is_moment_type(left->type) && is_moment_type(right->type)) ||
                     (left->type == OPERAND_TIME_SPAN && right->type == OPERAND_TIME_SPAN);
    if (is_integer_type(type) || are_times) {
        *out = order_of_integers(left->integer, right->integer);
    } else if (is_real_type(type)) {
        *out = order_of_numbers(real_of(left, type), real_of(right, type));
    } else if (type == OPERAND_DECIMAL) {
        *out = order_of_numbers(operand_number(left), operand_number(right));
    } else {
        return false;
    }
    return true;
}

/* False unless the two can at least be told equal or not. */
static bool find_equality(const struct operand *left, const struct operand *right, enum order *out)
{
    bool equal = false;
    if (left->type == OPERAND_NULL || right->type == OPERAND_NULL) {
        equal = left->type == right->type;
    } else if (left->type == OPERAND_BOOLEAN && right->type == OPERAND_BOOLEAN) {
        equal = left->integer == right->integer;
    } else if (left->type == right->type && left->type >= OPERAND_STRING &&
               left->type != OPERAND_OTHER) {
        equal = slice_equal(left->bytes, right->bytes);
    } else {
        return find_order(left, right, out);
    }
    *out = equal ? EQUAL : UNEQUAL;
    return true;
}

/* Azure's one addition to C#: the language has no other way to write a Guid. */
static enum rc compare_guid_with_text(enum sign sign, const struct operand *guid,
                                      struct operand text, struct arena *arena, enum truth *out,
                                      struct err *err)
{
    TRY(operand_convert(&text, OPERAND_GUID, arena, err));
    return operands_compare(sign, guid, &text, arena, out, err);
}

enum rc operands_compare(enum sign sign, const struct operand *left, const struct operand *right,
                         struct arena *arena, enum truth *out, struct err *err)
{
    if (left->type == OPERAND_UNKNOWN || right->type == OPERAND_UNKNOWN) {
        *out = TRUTH_UNKNOWN;
        return RC_OK;
    }
    enum order order = UNEQUAL;
    if (sign != SIGN_EQUAL && sign != SIGN_NOT_EQUAL) {
        bool has_null = left->type == OPERAND_NULL || right->type == OPERAND_NULL;
        if (!has_null && !find_order(left, right, &order)) {
            return refuse_types(sign, left, right, err);
        }
    } else if (left->type == OPERAND_GUID && right->type == OPERAND_STRING) {
        return compare_guid_with_text(sign, left, *right, arena, out, err);
    } else if (left->type == OPERAND_STRING && right->type == OPERAND_GUID) {
        return compare_guid_with_text(sign, right, *left, arena, out, err);
    } else if (!find_equality(left, right, &order)) {
        return refuse_types(sign, left, right, err);
    }
    *out = truth_of(SIGNS[sign].true_of & order);
    return RC_OK;
}

bool operands_are_same(const struct operand *left, const struct operand *right)
{
    if (is_integer_type(left->type) && is_integer_type(right->type)) {
        return left->integer == right->integer;
    }
    enum order order = UNEQUAL;
    return find_equality(left, right, &order) && order == EQUAL;
}

/* Arithmetic */

static double calculate_real(enum sign sign, double left, double right)
{
    switch (sign) {
    case SIGN_PLUS:
        return left + right;
    case SIGN_MINUS:
        return left - right;
    case SIGN_TIMES:
        return left * right;
    case SIGN_DIVIDE:
        return left / right;
    default:
        return fmod(left, right);
    }
}

static enum rc calculate_integer(enum sign sign, enum operand_type type, struct operand *left,
                                 __int128 right, struct err *err)
{
    __int128 result = left->integer;
    bool overflowed = false;
    if (sign == SIGN_PLUS) {
        result += right;
    } else if (sign == SIGN_MINUS) {
        result -= right;
    } else if (sign == SIGN_TIMES) {
        overflowed = __builtin_mul_overflow(result, right, &result);
    } else if (right == 0) {
        return err_set(err, RC_INVALID, "attempted to divide by zero");
    } else {
        result = sign == SIGN_DIVIDE ? result / right : result % right;
    }
    if (overflowed || !operand_type_holds(type, result)) {
        return err_set(err, RC_INVALID, "the result of '%s' overflows type '%s'", SIGNS[sign].text,
                       operand_type_name(type));
    }
    *left = operand_integer(type, result);
    return RC_OK;
}

/* Unknown if C# has no such operator. */
static enum operand_type result_type(enum sign sign, enum operand_type left,
                                     enum operand_type right)
{
    bool shifts = (sign == SIGN_PLUS || sign == SIGN_MINUS) && right == OPERAND_TIME_SPAN;
    if (shifts && (is_moment_type(left) || left == OPERAND_TIME_SPAN)) {
        return left;
    }
    if (sign == SIGN_MINUS && is_moment_type(left) && is_moment_type(right)) {
        return OPERAND_TIME_SPAN;
    }
    return promote(left, right);
}

static enum rc concatenate(struct operand *left, struct operand right, struct arena *arena,
                           struct err *err)
{
    TRY(operand_convert(left, OPERAND_STRING, arena, err));
    TRY(operand_convert(&right, OPERAND_STRING, arena, err));
    if (left->type == OPERAND_NULL || right.type == OPERAND_NULL) {
        *left = left->type == OPERAND_NULL ? right : *left;
        return RC_OK;
    }
    size_t size = left->bytes.len + right.bytes.len;
    if (size > MAX_STRING_SIZE) {
        return err_set(err, RC_INVALID, "'+' would make a string of %zu bytes; the limit is %zu KB",
                       size, MAX_STRING_SIZE / KIB);
    }
    char *joined = arena_alloc(arena, size);
    memcpy(joined, left->bytes.ptr, left->bytes.len);
    memcpy(joined + left->bytes.len, right.bytes.ptr, right.bytes.len);
    left->bytes = slice_of(joined, size);
    return RC_OK;
}

enum rc operands_calculate(enum sign sign, struct operand *left, const struct operand *right,
                           struct arena *arena, struct err *err)
{
    if (left->type == OPERAND_UNKNOWN || right->type == OPERAND_UNKNOWN) {
        left->type = OPERAND_UNKNOWN;
        return RC_OK;
    }
    if (sign == SIGN_PLUS && (left->type == OPERAND_STRING || right->type == OPERAND_STRING)) {
        return concatenate(left, *right, arena, err);
    }
    if (left->type == OPERAND_NULL || right->type == OPERAND_NULL) {
        left->type = OPERAND_NULL;
        return RC_OK;
    }
    enum operand_type type = result_type(sign, left->type, right->type);
    if (type == OPERAND_UNKNOWN) {
        return refuse_types(sign, left, right, err);
    }
    if (type == OPERAND_DECIMAL) {
        return err_set(err, RC_INVALID, "Holdfast does not support arithmetic on decimals");
    }
    if (is_real_type(type)) {
        *left = operand_real(type, calculate_real(sign, real_of(left, type), real_of(right, type)));
        return RC_OK;
    }
    return calculate_integer(sign, type, left, right->integer, err);
}

enum rc operand_apply_sign(enum sign sign, struct operand *operand, struct err *err)
{
    if (operand_is_absent(operand)) {
        return RC_OK;
    }
    if (is_real_type(operand->type)) {
        operand->real = sign == SIGN_MINUS ? -operand->real : operand->real;
        return RC_OK;
    }
    /* A sign promotes as if a zero stood before it, and a minus as if that zero were signed. */
    enum operand_type zero_type = sign == SIGN_MINUS ? OPERAND_INT : OPERAND_BYTE;
    enum operand_type type =
        operand->type == OPERAND_TIME_SPAN ? operand->type : promote(zero_type, operand->type);
    if (type == OPERAND_UNKNOWN || type == OPERAND_DECIMAL) {
        return err_set(err, RC_INVALID, "'%s' cannot be applied to an operand of type '%s'",
                       SIGNS[sign].text, operand_type_name(operand->type));
    }
    __int128 integer = operand->integer;
    operand->integer = 0;
    return calculate_integer(sign, type, operand, integer, err);
}
