/* syntax.h: turns the text of a SQL filter or action into a formula. */
#pragma once

#include "filter/formula.h"

struct parameter {
    struct slice name;
    struct operand value;
    bool used;
};

/* The first failure stays in `rc`. After it the functions below still return a node, and the
 * parser stops at the next token. */
struct parsing {
    struct slice text; /* Valid UTF-8, followed by a NUL. A token is a slice of it. */
    bool is_action;
    struct parameter *parameters;
    size_t parameter_count;
    struct arena *arena;

    struct formula *result;
    enum rc rc;
    struct err *err;
};

/* In lexer.re. Sets `result`. */
enum rc parsing_run(struct parsing *parsing);

/* Fails with RC_INVALID, quoting the token and giving its position. */
void parsing_fail(struct parsing *parsing, struct slice token, const char *fault);

/* What the grammar's actions call. */

struct formula *syntax_constant(struct parsing *parsing, struct operand value);
struct formula *syntax_number(struct parsing *parsing, enum operand_type type, struct slice token);
struct formula *syntax_string(struct parsing *parsing, struct slice token);
struct formula *syntax_parameter(struct parsing *parsing, struct slice token);

/* `scope` is absent if none is written. */
struct formula *syntax_property(struct parsing *parsing, struct slice scope, struct slice token);
struct formula *syntax_call(struct parsing *parsing, struct slice name, struct formula *arguments);

/* `rest` may be NULL, one operand or a list. */
struct formula *syntax_node(struct parsing *parsing, enum formula_kind kind, struct formula *first,
                            struct formula *rest);
struct formula *syntax_operator(struct parsing *parsing, enum sign sign, struct formula *first,
                                struct formula *second);
struct formula *syntax_negated_if(struct parsing *parsing, bool negated, struct formula *predicate);

/* `escape` may be NULL. */
struct formula *syntax_like(struct parsing *parsing, struct slice keyword, struct formula *text,
                            struct formula *pattern, struct formula *escape);

/* Without a value, it is a REMOVE. */
struct formula *syntax_statement(struct parsing *parsing, struct slice keyword,
                                 struct formula *property, struct formula *value);
