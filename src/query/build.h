/* build.h: what the grammar's actions call to make the tree.
 * After a failure they still return a node, and the parser stops at the next token. */
#pragma once

#include "query/syntax.h"

struct expr *build_leaf(struct compilation *compilation, enum expr_kind kind, struct span span);
struct expr *build_named(struct compilation *compilation, enum expr_kind kind, struct span name);
struct expr *build_constant(struct compilation *compilation, struct json value, struct span span);
struct expr *build_number(struct compilation *compilation, struct span span);
struct expr *build_string(struct compilation *compilation, struct span span);

/* Adds an operand, widens the parent's span to hold it, and returns the parent. */
struct expr *build_append(struct compilation *compilation, struct expr *parent,
                          struct expr *operand);

/* An operator whose text starts with its first operand. `second` may be NULL. */
struct expr *build_operator(struct compilation *compilation, enum expr_kind kind,
                            struct expr *first, struct expr *second);
struct expr *build_prefix(struct compilation *compilation, enum expr_kind kind, struct span sign,
                          struct expr *operand);

/* AND or OR, merged with operands of the same kind. */
struct expr *build_chain(struct compilation *compilation, enum expr_kind kind, struct expr *left,
                         struct expr *right);
struct expr *build_negated_if(struct compilation *compilation, bool negated, struct expr *expr);
struct expr *build_in(struct compilation *compilation, struct expr *needle, struct expr *list,
                      struct span close);
struct expr *build_member(struct compilation *compilation, struct expr *object, struct span name);

/* Gives a list its kind, and the span from one bracket to the other. */
struct expr *build_enclosed(struct expr *list, enum expr_kind kind, struct span open,
                            struct span close);

struct expr *build_subquery(struct compilation *compilation, struct select *select,
                            struct span span);

/* EXISTS(...), ARRAY(...), FIRST(...), LAST(...) or ALL(...). */
struct expr *build_named_subquery(struct compilation *compilation, struct span name,
                                  struct select *select, struct span close);

struct select *build_select(struct compilation *compilation, enum selection selection,
                            struct expr *value);

/* `alias` is empty if there is none. */
struct source *build_source(struct compilation *compilation, struct expr *expr, struct span alias,
                            bool iterates);
void build_join(struct compilation *compilation, struct source *first, struct source *joined);
void build_from(struct select *select, struct source *first);
