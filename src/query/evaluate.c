/* evaluate.c: walks an expression to its value. */
#include "query/evaluate.h"

#include "query/function.h"
#include "query/operators.h"

enum {
    ARGUMENTS_ON_STACK = 4
};

static struct json evaluate_index(struct run *run, const struct expr *expr)
{
    struct json container = evaluate(run, expr->first);
    struct json index = evaluate(run, expr->last);
    if (index.type == JSON_STRING) {
        return *json_get(&container, index.text);
    }
    int64_t place = 0;
    bool found = container.type == JSON_ARRAY && value_to_integer(&index, &place) && place >= 0 &&
                 place < container.count;
    return found ? container.items[place] : UNDEFINED;
}

static struct json evaluate_array(struct run *run, const struct expr *expr)
{
    struct json *items = RUN_NEW_ARRAY(run, struct json, expr->count);
    size_t count = 0;
    for (const struct expr *item = expr->first; item; item = item->next) {
        items[count] = evaluate(run, item);
        count += value_is_defined(&items[count]);
    }
    return run_admit(run, value_array(items, count));
}

static struct json evaluate_object(struct run *run, const struct expr *expr)
{
    struct json_member *members = RUN_NEW_ARRAY(run, struct json_member, expr->count);
    size_t count = 0;
    for (const struct expr *member = expr->first; member; member = member->next) {
        members[count] = (struct json_member){member->label, evaluate(run, member)};
        count += value_is_defined(&members[count].value);
    }
    return run_admit(run, value_object(members, count));
}

static struct json evaluate_call(struct run *run, const struct expr *expr)
{
    struct json few[ARGUMENTS_ON_STACK] = {0};
    struct json *arguments =
        expr->count <= COUNT_OF(few) ? few : RUN_NEW_ARRAY(run, struct json, expr->count);
    size_t count = 0;
    for (const struct expr *argument = expr->first; argument; argument = argument->next) {
        arguments[count++] = evaluate(run, argument);
    }
    return run_admit(run, function_call(run, expr->function, arguments, count));
}

static struct json evaluate_chain(struct run *run, const struct expr *expr)
{
    bool decisive = expr->kind == EXPR_OR;
    struct json result = value_boolean(!decisive);
    for (const struct expr *operand = expr->first; operand; operand = operand->next) {
        struct json value = evaluate(run, operand);
        if (value.type != JSON_BOOLEAN) {
            result = UNDEFINED;
        } else if (value.boolean == decisive) {
            return value;
        }
    }
    return result;
}

static struct json compare(struct run *run, enum expr_kind kind, const struct json *a,
                           const struct json *b)
{
    run_step(run, a->count + a->text.len / BYTES_PER_STEP);
    return operator_compare(kind, a, b);
}

static struct json evaluate_in(struct run *run, const struct expr *expr)
{
    struct json needle = evaluate(run, expr->first);
    struct json found = value_boolean(false);
    for (const struct expr *item = expr->first->next; item && !value_is_true(&found);
         item = item->next) {
        struct json value = evaluate(run, item);
        found = operator_or(found, compare(run, EXPR_EQUAL, &needle, &value));
    }
    return found;
}

static struct json evaluate_between(struct run *run, const struct expr *expr)
{
    struct json value = evaluate(run, expr->first);
    struct json low = evaluate(run, expr->first->next);
    struct json high = evaluate(run, expr->last);
    return operator_and(compare(run, EXPR_GREATER_OR_EQUAL, &value, &low),
                        compare(run, EXPR_LESS_OR_EQUAL, &value, &high));
}

static bool count_steps(void *run, size_t steps)
{
    return run_step(run, steps);
}

static struct json evaluate_like(struct run *run, const struct expr *expr)
{
    const struct expr *escape_expr = expr->first->next->next;
    struct json text = evaluate(run, expr->first);
    struct json written = evaluate(run, expr->first->next);
    struct json escape = escape_expr ? evaluate(run, escape_expr) : UNDEFINED;
    struct like_pattern pattern;
    if (text.type != JSON_STRING ||
        !like_pattern_of(&written, escape_expr ? &escape : NULL, &pattern)) {
        return UNDEFINED;
    }
    return value_boolean(like_matches(pattern, text.text, count_steps, run));
}

/* Unlike the other arithmetic, it keeps all 64 bits: a negative literal is a negation. */
static struct json evaluate_negation(struct run *run, const struct expr *expr)
{
    struct json operand = evaluate(run, expr->first);
    int64_t integer = 0;
    if (value_to_integer(&operand, &integer) && integer != 0 && integer != INT64_MIN) {
        return value_integer(run->scratch->arena, -integer);
    }
    return operator_calculate(EXPR_NEGATE, &operand, &operand);
}

static struct json evaluate_operator(struct run *run, const struct expr *expr)
{
    struct json a = evaluate(run, expr->first);
    struct json b = expr->count > 1 ? evaluate(run, expr->last) : a;
    if (expr->kind >= EXPR_EQUAL && expr->kind <= EXPR_GREATER_OR_EQUAL) {
        return compare(run, expr->kind, &a, &b);
    }
    if (expr->kind != EXPR_CONCATENATE) {
        return operator_calculate(expr->kind, &a, &b);
    }
    if (a.type != JSON_STRING || b.type != JSON_STRING) {
        return UNDEFINED;
    }
    run_append(run, a.text);
    run_append(run, b.text);
    return run_take_string(run);
}

struct subquery {
    struct sink sink;
    struct run *run;
    enum expr_kind kind;
    struct json latest;
    struct value_list rows;
};

static bool take_subquery_row(struct sink *sink, const struct json *row)
{
    struct subquery *subquery = CONTAINER_OF(sink, struct subquery, sink);
    struct run *run = subquery->run;
    if (subquery->kind == EXPR_ROWS && value_is_defined(&subquery->latest)) {
        run_fail(run, RC_INVALID,
                 "a scalar subquery gave more than one row; use ARRAY, FIRST or LAST around it");
    } else if (subquery->kind == EXPR_ROW_ARRAY) {
        value_list_add(run, run->scratch, &subquery->rows, *row);
    }
    subquery->latest = *row;
    return subquery->kind != EXPR_EXISTS && subquery->kind != EXPR_FIRST_ROW;
}

static struct json evaluate_subquery(struct run *run, const struct expr *expr)
{
    struct subquery subquery = {.sink = {take_subquery_row}, .run = run, .kind = expr->kind};
    select_rows(run, expr->select, &subquery.sink);
    if (expr->kind == EXPR_EXISTS) {
        return value_boolean(value_is_defined(&subquery.latest));
    }
    return expr->kind == EXPR_ROW_ARRAY ? run_admit(run, value_list_array(&subquery.rows))
                                        : subquery.latest;
}

struct json evaluate(struct run *run, const struct expr *expr)
{
    if (!run_step(run, 1)) {
        return UNDEFINED;
    }
    struct json first;
    switch (expr->kind) {
    case EXPR_CONSTANT:
        return expr->value;
    case EXPR_ITEM:
        return run->item;
    case EXPR_ALIAS:
    case EXPR_GROUP_KEY:
    case EXPR_AGGREGATE:
        return run->slots[expr->slot];
    case EXPR_MEMBER:
        first = evaluate(run, expr->first);
        return *json_get(&first, expr->name);
    case EXPR_INDEX:
        return evaluate_index(run, expr);
    case EXPR_ARRAY:
        return evaluate_array(run, expr);
    case EXPR_OBJECT:
        return evaluate_object(run, expr);
    case EXPR_CALL:
        return evaluate_call(run, expr);
    case EXPR_AND:
    case EXPR_OR:
        return evaluate_chain(run, expr);
    case EXPR_NOT:
        return operator_not(evaluate(run, expr->first));
    case EXPR_IN:
        return evaluate_in(run, expr);
    case EXPR_BETWEEN:
        return evaluate_between(run, expr);
    case EXPR_LIKE:
        return evaluate_like(run, expr);
    case EXPR_NEGATE:
        return evaluate_negation(run, expr);
    case EXPR_CONDITIONAL:
        first = evaluate(run, expr->first);
        return evaluate(run, value_is_true(&first) ? expr->first->next : expr->last);
    case EXPR_COALESCE:
        first = evaluate(run, expr->first);
        return value_is_defined(&first) ? first : evaluate(run, expr->last);
    default:
        return expr->select ? evaluate_subquery(run, expr) : evaluate_operator(run, expr);
    }
}
