/* build.c: the tree's constructors, with the limits on its shape. */
#include "query/build.h"

static void deepen(struct compilation *compilation, struct expr *expr, uint32_t depth)
{
    if (depth > expr->depth) {
        expr->depth = depth;
    }
    if (depth > MAX_QUERY_DEPTH) {
        compile_error(compilation, expr->span, "SC3005",
                      "The query is nested deeper than the limit of %d levels.", MAX_QUERY_DEPTH);
    }
}

struct expr *build_leaf(struct compilation *compilation, enum expr_kind kind, struct span span)
{
    struct expr *expr = ARENA_NEW(compilation->arena, struct expr);
    expr->kind = kind;
    expr->span = span;
    return expr;
}

struct expr *build_named(struct compilation *compilation, enum expr_kind kind, struct span name)
{
    struct expr *expr = build_leaf(compilation, kind, name);
    expr->name = span_text(compilation->text, name);
    return expr;
}

struct expr *build_constant(struct compilation *compilation, struct json value, struct span span)
{
    struct expr *expr = build_leaf(compilation, EXPR_CONSTANT, span);
    expr->value = value;
    return expr;
}

struct expr *build_append(struct compilation *compilation, struct expr *parent,
                          struct expr *operand)
{
    *(parent->last ? &parent->last->next : &parent->first) = operand;
    parent->last = operand;
    parent->count++;
    parent->span.end = operand->span.end;
    deepen(compilation, parent, operand->depth + 1);
    return parent;
}

struct expr *build_prefix(struct compilation *compilation, enum expr_kind kind, struct span sign,
                          struct expr *operand)
{
    return build_append(compilation, build_leaf(compilation, kind, sign), operand);
}

/* In standard SQL "NOT a = b" negates the comparison, and in .NET's grammar it negates a. Either
 * guess could silently give other rows than Azure does. */
static void refuse_bare_not(struct compilation *compilation, enum expr_kind kind,
                            const struct expr *first)
{
    static const enum expr_kind tests[] = {
        EXPR_EQUAL,   EXPR_NOT_EQUAL,        EXPR_LESS, EXPR_LESS_OR_EQUAL, EXPR_GREATER,
        EXPR_BETWEEN, EXPR_GREATER_OR_EQUAL, EXPR_IN,   EXPR_LIKE,
    };
    bool is_bare_not = first->kind == EXPR_NOT && compilation->text.ptr[first->span.start] != '(';
    for (size_t i = 0; is_bare_not && i < COUNT_OF(tests); i++) {
        if (kind == tests[i]) {
            compile_refuse(compilation, first->span,
                           "NOT before a comparison without parentheses, as in NOT (a = b)");
        }
    }
}

struct expr *build_operator(struct compilation *compilation, enum expr_kind kind,
                            struct expr *first, struct expr *second)
{
    refuse_bare_not(compilation, kind, first);
    struct expr *expr = build_prefix(compilation, kind, first->span, first);
    return second ? build_append(compilation, expr, second) : expr;
}

/* Moves the operands of `donor` to the end of those of `expr`. Both have some. */
static struct expr *adopt_operands(struct compilation *compilation, struct expr *expr,
                                   const struct expr *donor)
{
    expr->last->next = donor->first;
    expr->last = donor->last;
    expr->count += donor->count;
    expr->span.end = donor->span.end;
    deepen(compilation, expr, donor->depth);
    return expr;
}

struct expr *build_chain(struct compilation *compilation, enum expr_kind kind, struct expr *left,
                         struct expr *right)
{
    struct expr *chain = left->kind == kind ? left : build_operator(compilation, kind, left, NULL);
    return right->kind == kind ? adopt_operands(compilation, chain, right)
                               : build_append(compilation, chain, right);
}

struct expr *build_negated_if(struct compilation *compilation, bool negated, struct expr *expr)
{
    return negated ? build_operator(compilation, EXPR_NOT, expr, NULL) : expr;
}

struct expr *build_in(struct compilation *compilation, struct expr *needle, struct expr *list,
                      struct span close)
{
    list->span.end = close.end;
    return adopt_operands(compilation, build_operator(compilation, EXPR_IN, needle, NULL), list);
}

struct expr *build_member(struct compilation *compilation, struct expr *object, struct span name)
{
    struct expr *expr = build_operator(compilation, EXPR_MEMBER, object, NULL);
    expr->name = span_text(compilation->text, name);
    expr->span.end = name.end;
    return expr;
}

struct expr *build_enclosed(struct expr *list, enum expr_kind kind, struct span open,
                            struct span close)
{
    list->kind = kind;
    list->span = span_between(open, close);
    return list;
}

static void note_depth(void *deepest, struct expr *expr)
{
    uint32_t *depth = deepest;
    if (expr->depth > *depth) {
        *depth = expr->depth;
    }
}

struct expr *build_subquery(struct compilation *compilation, struct select *select,
                            struct span span)
{
    if (select->top || select->sort_keys || select->offset) {
        compile_error(compilation, span, "SC2203",
                      "TOP, ORDER BY and OFFSET LIMIT are not supported in subqueries.");
    }
    struct expr *expr = build_leaf(compilation, EXPR_ROWS, span);
    expr->select = select;
    uint32_t deepest = 0;
    select_visit(select, note_depth, &deepest);
    /* Running a subquery takes several times the stack that an operator does. */
    enum {
        SUBQUERY_DEPTH = 4
    };
    deepen(compilation, expr, deepest + SUBQUERY_DEPTH);
    return expr;
}

/* ALL holds unless some row makes the filter false. */
static struct expr *build_all(struct compilation *compilation, struct select *select,
                              struct span span)
{
    struct json yes = {.type = JSON_BOOLEAN, .boolean = true};
    struct expr *filter = select->filter ? select->filter : build_constant(compilation, yes, span);
    select->filter = build_negated_if(compilation, true, filter);
    struct expr *exception = build_subquery(compilation, select, span);
    exception->kind = EXPR_EXISTS;
    return build_negated_if(compilation, true, exception);
}

struct expr *build_named_subquery(struct compilation *compilation, struct span name,
                                  struct select *select, struct span close)
{
    static const struct {
        const char *name;
        enum expr_kind kind;
    } kinds[] = {
        {"EXISTS", EXPR_EXISTS},
        {"ARRAY", EXPR_ROW_ARRAY},
        {"FIRST", EXPR_FIRST_ROW},
        {"LAST", EXPR_LAST_ROW},
    };
    struct slice word = span_text(compilation->text, name);
    if (slice_is_nocase(word, "ALL")) {
        return build_all(compilation, select, span_between(name, close));
    }
    struct expr *expr = build_subquery(compilation, select, span_between(name, close));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (slice_is_nocase(word, kinds[i].name)) {
            expr->kind = kinds[i].kind;
            return expr;
        }
    }
    compile_error(compilation, name, "SC1001", "Syntax error, '%.*s' cannot take a subquery.",
                  QUOTED(word));
    return expr;
}

/* The last name in a path such as c.a["b"]; absent for any other expression. */
static struct slice implied_name(const struct expr *expr)
{
    if (expr->kind == EXPR_ALIAS || expr->kind == EXPR_MEMBER) {
        return expr->name;
    }
    bool has_quoted_name = expr->kind == EXPR_INDEX && expr->last->value.type == JSON_STRING;
    return has_quoted_name ? expr->last->value.text : SLICE_NONE;
}

static void label_columns(struct compilation *compilation, struct expr *columns)
{
    struct buffer label = {0};
    uint64_t unnamed = 0;
    for (struct expr *column = columns->first; column; column = column->next) {
        if (!column->label.ptr) {
            column->label = implied_name(column);
        }
        if (!column->label.ptr) {
            label.len = 0;
            buffer_byte(&label, '$');
            buffer_decimal(&label, ++unnamed);
            column->label = arena_copy(compilation->arena, buffer_slice(&label));
        }
    }
    buffer_free(&label);
}

struct select *build_select(struct compilation *compilation, enum selection selection,
                            struct expr *value)
{
    struct select *select = ARENA_NEW(compilation->arena, struct select);
    select->selection = selection;
    select->value = value;
    if (selection == SELECTION_COLUMNS) {
        label_columns(compilation, value);
    }
    return select;
}

struct source *build_source(struct compilation *compilation, struct expr *expr, struct span alias,
                            bool iterates)
{
    struct source *source = ARENA_NEW(compilation->arena, struct source);
    source->expr = expr;
    source->iterates = iterates;
    if (alias.start == alias.end) {
        source->alias = implied_name(expr);
        source->span = expr->span;
    } else {
        source->alias = span_text(compilation->text, alias);
        source->span = iterates ? span_between(alias, expr->span) : span_between(expr->span, alias);
    }
    return source;
}

void build_join(struct compilation *compilation, struct source *first, struct source *joined)
{
    if (++compilation->join_count > MAX_JOINS) {
        compile_error(compilation, joined->span, "SC3002",
                      "The query has more than the limit of %d JOINs.", MAX_JOINS);
    }
    while (first->next) {
        first = first->next;
    }
    first->next = joined;
}

void build_from(struct select *select, struct source *first)
{
    select->sources = first;
    for (const struct source *source = first; source; source = source->next) {
        select->from = span_between(first->span, source->span);
    }
}
