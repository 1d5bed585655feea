/* operators.h: comparison and arithmetic, with C#'s promotions and its checks for overflow.
 * Each fails with RC_INVALID where C# would refuse the types or throw. New bytes go in the arena.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "filter/operand.h"

/* In this order, AND is the lesser of two truths and OR the greater. */
enum truth {
    TRUTH_FALSE,
    TRUTH_UNKNOWN,
    TRUTH_TRUE,
};

static inline enum truth truth_of(bool holds)
{
    return holds ? TRUTH_TRUE : TRUTH_FALSE;
}

enum sign {
    SIGN_EQUAL,
    SIGN_NOT_EQUAL,
    SIGN_LESS,
    SIGN_LESS_OR_EQUAL,
    SIGN_GREATER,
    SIGN_GREATER_OR_EQUAL,
    SIGN_PLUS,
    SIGN_MINUS,
    SIGN_TIMES,
    SIGN_DIVIDE,
    SIGN_REMAINDER,
};

enum rc operands_compare(enum sign sign, const struct operand *left, const struct operand *right,
                         struct arena *arena, enum truth *out, struct err *err);

/* Equality as a correlation filter means it: values of different kinds are merely unequal. */
bool operands_are_same(const struct operand *left, const struct operand *right);

/* These leave the result in their first operand. */
enum rc operands_calculate(enum sign sign, struct operand *left, const struct operand *right,
                           struct arena *arena, struct err *err);
enum rc operand_apply_sign(enum sign sign, struct operand *operand, struct err *err);
