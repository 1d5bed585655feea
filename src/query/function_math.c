/* function_math.c: mathematics on doubles, and exact arithmetic on 64-bit integers. */
#include "query/function.h"

#include "base/random.h"

#include <float.h>
#include <math.h>

enum integer_operation {
    INTEGER_ADD,
    INTEGER_SUBTRACT,
    INTEGER_MULTIPLY,
    INTEGER_DIVIDE,
    INTEGER_REMAINDER,
    INTEGER_AND,
    INTEGER_OR,
    INTEGER_XOR,
    INTEGER_NOT,
    INTEGER_SHIFT_LEFT,
    INTEGER_SHIFT_RIGHT,
};

enum {
    INTEGER_BITS = 64,
    HALF_TURN_DEGREES = 180,
    DECIMAL = 10,
};

static double cotangent(double radians)
{
    return 1 / tan(radians);
}

static double to_degrees(double radians)
{
    return radians * HALF_TURN_DEGREES / M_PI;
}

static double to_radians(double degrees)
{
    return degrees * M_PI / HALF_TURN_DEGREES;
}

static double sign(double number)
{
    return isnan(number) ? number : (number > 0) - (number < 0);
}

static double square(double number)
{
    return number * number;
}

static struct json unary(const struct call *call)
{
    return value_number(call->function->math(call->arguments[0].number));
}

static struct json angle(const struct call *call)
{
    return value_number(atan2(call->arguments[0].number, call->arguments[1].number));
}

static struct json logarithm(const struct call *call)
{
    double natural = log(call->arguments[0].number);
    return value_number(call->count > 1 ? natural / log(call->arguments[1].number) : natural);
}

static struct json power(const struct call *call)
{
    return value_number(pow(call->arguments[0].number, call->arguments[1].number));
}

static struct json pi(const struct call *call)
{
    (void)call;
    return value_number(M_PI);
}

static struct json random_fraction(const struct call *call)
{
    (void)call;
    uint64_t bits = 0;
    random_fill(&bits, sizeof bits);
    return value_number(ldexp((double)(bits >> (INTEGER_BITS - DBL_MANT_DIG)), -DBL_MANT_DIG));
}

/* ROUND(n, places) is what LINQ makes of Math.Round with digits. */
static struct json round_to_places(const struct call *call)
{
    double number = call->arguments[0].number;
    double scale = pow(DECIMAL, (double)call_integer(call, 1, 0));
    double scaled = round(number * scale);
    if (!isfinite(scaled)) {
        return value_number(number);
    }
    return value_number(scaled == 0 ? 0 : scaled / scale);
}

static struct json number_bin(const struct call *call)
{
    double size = call->count > 1 ? call->arguments[1].number : 1;
    return size == 0 ? UNDEFINED : value_number(floor(call->arguments[0].number / size) * size);
}

/* False if there is no result, or it does not fit. */
static bool calculate(enum integer_operation operation, int64_t a, int64_t b, int64_t *result)
{
    bool divides = b != 0 && (a != INT64_MIN || b != -1);
    bool shifts = b >= 0 && b < INTEGER_BITS;
    switch (operation) {
    case INTEGER_ADD:
        return !__builtin_add_overflow(a, b, result);
    case INTEGER_SUBTRACT:
        return !__builtin_sub_overflow(a, b, result);
    case INTEGER_MULTIPLY:
        return !__builtin_mul_overflow(a, b, result);
    case INTEGER_DIVIDE:
        *result = divides ? a / b : 0;
        return divides;
    case INTEGER_REMAINDER:
        *result = divides ? a % b : 0;
        return b != 0;
    case INTEGER_AND:
        *result = a & b;
        break;
    case INTEGER_OR:
        *result = a | b;
        break;
    case INTEGER_XOR:
        *result = a ^ b;
        break;
    case INTEGER_NOT:
        *result = ~a;
        break;
    case INTEGER_SHIFT_LEFT:
        *result = shifts ? (int64_t)((uint64_t)a << b) : 0;
        return shifts;
    case INTEGER_SHIFT_RIGHT:
        *result = shifts ? a >> b : 0;
        return shifts;
    }
    return true;
}

static struct json integer(const struct call *call)
{
    int64_t result = 0;
    bool exists = calculate(call->function->variant, call_integer(call, 0, 0),
                            call_integer(call, 1, 0), &result);
    return exists ? call_integer_result(call, result) : UNDEFINED;
}

const struct function MATH_FUNCTIONS[] = {
    {"ABS", "n", unary, .math = fabs},
    {"ACOS", "n", unary, .math = acos},
    {"ASIN", "n", unary, .math = asin},
    {"ATAN", "n", unary, .math = atan},
    {"ATN2", "nn", angle},
    {"CEILING", "n", unary, .math = ceil},
    {"COS", "n", unary, .math = cos},
    {"COT", "n", unary, .math = cotangent},
    {"DEGREES", "n", unary, .math = to_degrees},
    {"EXP", "n", unary, .math = exp},
    {"FLOOR", "n", unary, .math = floor},
    {"INTADD", "ii", integer, INTEGER_ADD},
    {"INTBITAND", "ii", integer, INTEGER_AND},
    {"INTBITLEFTSHIFT", "ii", integer, INTEGER_SHIFT_LEFT},
    {"INTBITNOT", "i", integer, INTEGER_NOT},
    {"INTBITOR", "ii", integer, INTEGER_OR},
    {"INTBITRIGHTSHIFT", "ii", integer, INTEGER_SHIFT_RIGHT},
    {"INTBITXOR", "ii", integer, INTEGER_XOR},
    {"INTDIV", "ii", integer, INTEGER_DIVIDE},
    {"INTMOD", "ii", integer, INTEGER_REMAINDER},
    {"INTMUL", "ii", integer, INTEGER_MULTIPLY},
    {"INTSUB", "ii", integer, INTEGER_SUBTRACT},
    {"LOG", "n|n", logarithm},
    {"LOG10", "n", unary, .math = log10},
    {"NUMBERBIN", "n|n", number_bin},
    {"PI", "", pi},
    {"POWER", "nn", power},
    {"RADIANS", "n", unary, .math = to_radians},
    {"RAND", "", random_fraction, .is_volatile = true},
    {"ROUND", "n|i", round_to_places},
    {"SIGN", "n", unary, .math = sign},
    {"SIN", "n", unary, .math = sin},
    {"SQRT", "n", unary, .math = sqrt},
    {"SQUARE", "n", unary, .math = square},
    {"TAN", "n", unary, .math = tan},
    {"TRUNC", "n", unary, .math = trunc},
    {0},
};
