/* evaluate.h: works out formulas for one message. It allocates only in the subject's arena. */
#pragma once

#include "filter/formula.h"

/* A user property. */
struct binding {
    struct slice name;    /* As the message spells it. */
    struct operand value; /* Unknown if the message has none. */
    const struct binding *earlier;
};

struct evaluation {
    const struct rule_subject *subject;
    const struct binding *changes; /* What an action has done so far, latest first. */
    size_t like_steps;
    struct err *err;
};

/* Ignores case, unless the message has names that differ in nothing else. */
struct binding evaluation_find(const struct evaluation *evaluation, struct slice name);

enum rc evaluate_expression(struct evaluation *evaluation, const struct formula *expression,
                            struct operand *out);
enum rc evaluate_predicate(struct evaluation *evaluation, const struct formula *predicate,
                           enum truth *out);
