/* grouping.c: the rule that a grouped selection sees its rows only through keys and aggregates. */
#include "query/syntax.h"

#include "query/value.h"

enum {
    MAX_GROUP_KEYS = 64 /* Each is compared with every part of the selection. */
};

struct binder {
    struct compilation *compilation;
    const struct select *select;
};

bool expr_same(struct slice text, const struct expr *a, const struct expr *b)
{
    if (a->kind != b->kind || a->count != b->count || a->function != b->function ||
        a->slot != b->slot) {
        return false;
    }
    if (a->select) {
        return slice_equal(span_text(text, a->span), span_text(text, b->span));
    }
    if ((a->kind == EXPR_CONSTANT && !value_equal(&a->value, &b->value)) ||
        (a->kind == EXPR_MEMBER && !slice_equal(a->name, b->name))) {
        return false;
    }
    for (const struct expr *x = a->first, *y = b->first; x && y; x = x->next, y = y->next) {
        if (!slice_equal(x->label, y->label) || !expr_same(text, x, y)) {
            return false;
        }
    }
    return true;
}

static bool bind_if_key(const struct binder *binder, struct expr *expr)
{
    const struct expr *keys = binder->select->group_keys;
    uint32_t slot = binder->select->first_key_slot;
    for (const struct expr *key = keys ? keys->first : NULL; key; key = key->next, slot++) {
        if (expr_same(binder->compilation->text, key, expr)) {
            expr->kind = EXPR_GROUP_KEY;
            expr->slot = slot;
            expr->first = expr->last = NULL;
            expr->count = 0;
            expr->select = NULL;
            return true;
        }
    }
    return false;
}

static void bind_nested(void *context, struct expr *expr);

/* The arguments of the select's own aggregates do see its rows. Those in a subquery do not. */
static void bind(struct binder *binder, struct expr *expr, bool in_subquery)
{
    if (expr->kind == EXPR_CONSTANT || (expr->kind == EXPR_AGGREGATE && !in_subquery) ||
        bind_if_key(binder, expr)) {
        return;
    }
    if (expr->kind == EXPR_ALIAS && expr->source->owner == binder->select) {
        compile_error(binder->compilation, expr->span, "SC2102",
                      "'%.*s' is invalid in the select list because it is not contained in either "
                      "an aggregate function or the GROUP BY clause.",
                      QUOTED(span_text(binder->compilation->text, expr->span)));
    }
    if (expr->select) {
        select_visit(expr->select, bind_nested, binder);
    }
    for (struct expr *operand = expr->first; operand; operand = operand->next) {
        bind(binder, operand, in_subquery);
    }
}

static void bind_nested(void *context, struct expr *expr)
{
    bind(context, expr, true);
}

void syntax_bind_group_keys(struct compilation *compilation, struct select *select)
{
    const struct expr *keys = select->group_keys;
    if (keys && keys->count > MAX_GROUP_KEYS) {
        compile_error(compilation, keys->span, "SC3005",
                      "GROUP BY has more than the limit of %d expressions.", MAX_GROUP_KEYS);
        return;
    }
    select->first_key_slot = compilation->slot_count;
    compilation->slot_count += keys ? keys->count : 0;
    struct binder binder = {compilation, select};
    if (select->selection != SELECTION_COLUMNS) {
        bind(&binder, select->value, false);
        return;
    }
    for (struct expr *column = select->value->first; column; column = column->next) {
        bind(&binder, column, false);
    }
}
