/* formula.h: the tree of a filter or an action. It lives in its rule's arena and never changes.
 * Every node takes a character of the text at least, which bounds all recursion over it. */
#pragma once

#include "filter/operators.h"
#include "filter/system.h"

enum formula_kind {
    /* Expressions */
    FORMULA_CONSTANT,
    FORMULA_PROPERTY,
    FORMULA_PROPERTY_NAMED_BY,
    FORMULA_NEW_ID,
    FORMULA_SIGNED,
    FORMULA_ARITHMETIC,

    /* Predicates */
    FORMULA_COMPARISON,
    FORMULA_CORRELATION, /* Its operand, a property, is the same as `constant`. */
    FORMULA_IS_NULL,
    FORMULA_EXISTS,
    FORMULA_IN,
    FORMULA_LIKE,
    FORMULA_NOT,
    FORMULA_AND, /* Of any number of operands, like OR. With none, it is true and OR is false. */
    FORMULA_OR,

    /* Statements, whose first operand is a property. */
    FORMULA_SET,
    FORMULA_REMOVE,
};

struct formula {
    enum formula_kind kind;
    enum sign sign;
    struct formula *first; /* Operand. */
    struct formula *next;  /* Operand of the same parent, or statement of the same action. */

    const struct system_property *system; /* NULL for a user property, which has a name. */
    struct slice name;
    struct operand constant;
};

static inline struct formula *formula_new(struct arena *arena, enum formula_kind kind,
                                          struct formula *first)
{
    struct formula *formula = ARENA_NEW(arena, struct formula);
    formula->kind = kind;
    formula->first = first;
    return formula;
}
