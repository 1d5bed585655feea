/* derive.c: turns filters into conditions that an index can answer.
 * Each function returns something that holds whenever its expression is true, and clears `exact` if
 * the converse may fail. */
#include "query/compiled.h"

#include "query/condition.h"
#include "query/function.h"
#include "query/operators.h"

enum {
    /* Each use of an array parameter adds all its items, so the text does not bound their sum. */
    MAX_LISTED_VALUES = 100 * 1000
};

struct deriver {
    struct arena *arena;
    bool exact;
    size_t listed_values;
};

static struct condition derive(struct deriver *deriver, const struct expr *expr);

static struct condition unknown(struct deriver *deriver)
{
    deriver->exact = false;
    return ALWAYS;
}

static bool is_constant(const struct expr *expr)
{
    return expr->kind == EXPR_CONSTANT;
}

static bool is_boolean(const struct expr *expr, bool boolean)
{
    return is_constant(expr) && expr->value.type == JSON_BOOLEAN && expr->value.boolean == boolean;
}

static bool find_path(struct deriver *deriver, const struct expr *expr, struct query_path *path)
{
    return path_of_expr(expr, deriver->arena, path) && path->count > 0;
}

/* "path <kind> value", for any comparison but !=. */
static struct condition compare_path(struct deriver *deriver, struct query_path path,
                                     enum expr_kind kind, const struct json *value)
{
    if (!value_is_defined(value) || (value_is_container(value) && kind != EXPR_EQUAL)) {
        return NEVER_TRUE;
    }
    if (value_is_container(value) || !value_is_finite(value)) {
        return unknown(deriver);
    }
    struct query_bound bound = {*value, kind != EXPR_LESS && kind != EXPR_GREATER};
    struct condition condition = {.kind = kind == EXPR_EQUAL ? CONDITION_EQUAL : CONDITION_RANGE,
                                  .path = path};
    *(kind == EXPR_LESS || kind == EXPR_LESS_OR_EQUAL ? &condition.high : &condition.low) = bound;
    return condition;
}

static enum expr_kind mirrored(enum expr_kind kind)
{
    switch (kind) {
    case EXPR_LESS:
        return EXPR_GREATER;
    case EXPR_LESS_OR_EQUAL:
        return EXPR_GREATER_OR_EQUAL;
    case EXPR_GREATER:
        return EXPR_LESS;
    case EXPR_GREATER_OR_EQUAL:
        return EXPR_LESS_OR_EQUAL;
    default:
        return kind;
    }
}

static struct condition derive_comparison(struct deriver *deriver, enum expr_kind kind,
                                          const struct expr *left, const struct expr *right)
{
    if (is_constant(left) && !is_constant(right)) {
        return derive_comparison(deriver, mirrored(kind), right, left);
    }
    if (kind == EXPR_EQUAL && is_boolean(right, true)) {
        return derive(deriver, left);
    }
    struct query_path path;
    if (!is_constant(right) || !find_path(deriver, left, &path)) {
        return unknown(deriver);
    }
    return compare_path(deriver, path, kind, &right->value);
}

static struct condition derive_between(struct deriver *deriver, const struct expr *expr)
{
    const struct expr *value = expr->first;
    struct condition low = derive_comparison(deriver, EXPR_GREATER_OR_EQUAL, value, value->next);
    struct condition high = derive_comparison(deriver, EXPR_LESS_OR_EQUAL, value, expr->last);
    struct junction all = {.kind = CONDITION_ALL};
    /* One value meets both bounds, so they merge even on a path with array steps. */
    if (low.kind == CONDITION_RANGE && high.kind == CONDITION_RANGE && !is_constant(value) &&
        low.low.value.type == high.high.value.type) {
        low.high = high.high;
    } else {
        junction_add(&all, high);
    }
    junction_add(&all, low);
    return junction_finish(&all, deriver->arena);
}

static struct condition derive_in(struct deriver *deriver, const struct expr *expr)
{
    struct junction any = {.kind = CONDITION_ANY};
    for (const struct expr *item = expr->first->next; item && !any.decided; item = item->next) {
        junction_add(&any, derive_comparison(deriver, EXPR_EQUAL, expr->first, item));
    }
    return junction_finish(&any, deriver->arena);
}

static struct condition derive_chain(struct deriver *deriver, const struct expr *expr)
{
    struct junction junction = {.kind = expr->kind == EXPR_AND ? CONDITION_ALL : CONDITION_ANY};
    for (const struct expr *operand = expr->first; operand; operand = operand->next) {
        junction_add(&junction, derive(deriver, operand));
    }
    return junction_finish(&junction, deriver->arena);
}

static struct condition on_text(enum condition_kind kind, struct query_path path, struct slice text)
{
    return (struct condition){.kind = kind, .path = path, .low = {value_string(text), true}};
}

static struct condition derive_like(struct deriver *deriver, const struct expr *expr)
{
    const struct expr *written = expr->first->next;
    const struct expr *escape = written->next;
    struct query_path path;
    if (!is_constant(written) || (escape && !is_constant(escape)) ||
        !find_path(deriver, expr->first, &path)) {
        return unknown(deriver);
    }
    struct like_pattern pattern;
    if (!like_pattern_of(&written->value, escape ? &escape->value : NULL, &pattern)) {
        return NEVER_TRUE;
    }
    struct slice prefix;
    enum like_tail tail = like_prefix(pattern, deriver->arena, &prefix);
    deriver->exact &= tail != LIKE_SOME_PATTERN;
    return on_text(tail == LIKE_NOTHING_MORE ? CONDITION_EQUAL : CONDITION_PREFIX, path, prefix);
}

/* STARTSWITH or STRINGEQUALS. */
static struct condition derive_text_call(struct deriver *deriver, const struct expr *call,
                                         enum condition_kind kind)
{
    const struct expr *text = call->first->next;
    struct query_path path;
    if (!is_constant(text) || (text->next && !is_boolean(text->next, false)) ||
        !find_path(deriver, call->first, &path)) {
        return unknown(deriver);
    }
    return text->value.type == JSON_STRING ? on_text(kind, path, text->value.text) : NEVER_TRUE;
}

static struct query_path extended(struct deriver *deriver, struct query_path path,
                                  struct slice step)
{
    struct slice *steps = arena_alloc(deriver->arena, (path.count + 1) * sizeof *steps);
    memcpy(steps, path.steps, path.count * sizeof *steps);
    steps[path.count] = step;
    return (struct query_path){steps, path.count + 1};
}

static bool may_list(struct deriver *deriver, const struct json *container)
{
    deriver->listed_values += container->count;
    return deriver->listed_values <= MAX_LISTED_VALUES;
}

/* Whether it matches in whole or in part, an object has the members that were asked for. */
static struct condition has_element(struct deriver *deriver, struct query_path elements,
                                    const struct json *wanted)
{
    if (wanted->type != JSON_OBJECT || !may_list(deriver, wanted)) {
        return compare_path(deriver, elements, EXPR_EQUAL, wanted);
    }
    deriver->exact = false;
    struct junction all = {.kind = CONDITION_ALL};
    for (uint32_t i = 0; i < wanted->count; i++) {
        const struct json_member *member = &wanted->members[i];
        junction_add(&all, compare_path(deriver, extended(deriver, elements, member->name),
                                        EXPR_EQUAL, &member->value));
    }
    return junction_finish(&all, deriver->arena);
}

/* ARRAY_CONTAINS(@list, c.x), which is how an application passes a list for IN. */
static struct condition is_listed(struct deriver *deriver, struct query_path path,
                                  const struct json *list)
{
    if (list->type != JSON_ARRAY || !may_list(deriver, list)) {
        return unknown(deriver);
    }
    struct junction any = {.kind = CONDITION_ANY};
    for (uint32_t i = 0; i < list->count; i++) {
        junction_add(&any, compare_path(deriver, path, EXPR_EQUAL, &list->items[i]));
    }
    return junction_finish(&any, deriver->arena);
}

static struct condition derive_array_contains(struct deriver *deriver, const struct expr *call)
{
    const struct expr *array = call->first;
    const struct expr *wanted = array->next;
    const struct expr *in_part = wanted->next;
    deriver->exact &= !in_part || is_boolean(in_part, true) || is_boolean(in_part, false);
    struct query_path path;
    if (is_constant(wanted) && find_path(deriver, array, &path)) {
        return has_element(deriver, extended(deriver, path, SLICE_NONE), &wanted->value);
    }
    if (is_constant(array) && find_path(deriver, wanted, &path)) {
        return is_listed(deriver, path, &array->value);
    }
    return unknown(deriver);
}

static struct condition derive_contains_several(struct deriver *deriver, const struct expr *call,
                                                enum condition_kind kind)
{
    struct query_path path;
    if (!find_path(deriver, call->first, &path)) {
        return unknown(deriver);
    }
    struct query_path elements = extended(deriver, path, SLICE_NONE);
    struct junction junction = {.kind = kind};
    for (const struct expr *wanted = call->first->next; wanted; wanted = wanted->next) {
        junction_add(&junction, is_constant(wanted) ? has_element(deriver, elements, &wanted->value)
                                                    : unknown(deriver));
    }
    return junction_finish(&junction, deriver->arena);
}

static struct condition paths_equals(struct deriver *deriver, const struct expr *expr,
                                     struct json value)
{
    struct query_path path;
    return find_path(deriver, expr, &path) ? compare_path(deriver, path, EXPR_EQUAL, &value)
                                           : unknown(deriver);
}

static struct condition derive_call(struct deriver *deriver, const struct expr *call)
{
    struct slice name = slice_from(call->function->name);
    if (slice_is(name, "STARTSWITH")) {
        return derive_text_call(deriver, call, CONDITION_PREFIX);
    }
    if (slice_is(name, "STRINGEQUALS")) {
        return derive_text_call(deriver, call, CONDITION_EQUAL);
    }
    if (slice_is(name, "ARRAY_CONTAINS")) {
        return derive_array_contains(deriver, call);
    }
    if (slice_is(name, "ARRAY_CONTAINS_ALL")) {
        return derive_contains_several(deriver, call, CONDITION_ALL);
    }
    if (slice_is(name, "ARRAY_CONTAINS_ANY")) {
        return derive_contains_several(deriver, call, CONDITION_ANY);
    }
    if (slice_is(name, "IS_NULL")) {
        return paths_equals(deriver, call->first, (struct json){.type = JSON_NULL});
    }
    return unknown(deriver);
}

static struct condition derive_subquery(struct deriver *deriver, const struct select *select);

/* What holds if some combination of the select's sources passes its filter. */
static struct condition derive_select(struct deriver *deriver, const struct select *select)
{
    struct junction all = {.kind = CONDITION_ALL};
    for (const struct source *source = select->sources; source; source = source->next) {
        if (source->expr->select) {
            junction_add(&all, derive_subquery(deriver, source->expr->select));
        }
    }
    if (select->filter) {
        junction_add(&all, derive(deriver, select->filter));
    }
    return junction_finish(&all, deriver->arena);
}

/* Aggregates without GROUP BY give a row for an item even if nothing in it passes. */
static struct condition derive_subquery(struct deriver *deriver, const struct select *select)
{
    deriver->exact = false;
    bool always_has_row = select->aggregates && !select->group_keys && !select->reads_items;
    return always_has_row ? ALWAYS : derive_select(deriver, select);
}

static struct condition derive(struct deriver *deriver, const struct expr *expr)
{
    switch (expr->kind) {
    case EXPR_CONSTANT:
        return value_is_true(&expr->value) ? ALWAYS : NEVER_TRUE;
    case EXPR_AND:
    case EXPR_OR:
        return derive_chain(deriver, expr);
    case EXPR_EQUAL:
    case EXPR_LESS:
    case EXPR_LESS_OR_EQUAL:
    case EXPR_GREATER:
    case EXPR_GREATER_OR_EQUAL:
        return derive_comparison(deriver, expr->kind, expr->first, expr->last);
    case EXPR_BETWEEN:
        return derive_between(deriver, expr);
    case EXPR_IN:
        return derive_in(deriver, expr);
    case EXPR_LIKE:
        return derive_like(deriver, expr);
    case EXPR_CALL:
        return derive_call(deriver, expr);
    case EXPR_EXISTS:
        return derive_subquery(deriver, expr->select);
    case EXPR_NOT:
        return paths_equals(deriver, expr->first, value_boolean(false));
    default:
        return paths_equals(deriver, expr, value_boolean(true));
    }
}

struct condition condition_of_select(const struct select *select, struct arena *arena, bool *exact)
{
    struct deriver deriver = {.arena = arena, .exact = true};
    struct condition condition = derive_select(&deriver, select);
    *exact = deriver.exact;
    return condition;
}
