#include "filter/evaluate.h"

#include "base/encoding.h"
#include "base/like.h"
#include "base/random.h"
#include "base/text.h"
#include "filter/convert.h"

/* For all the patterns of a filter. Rules run on the namespace's one writer, so a slow one holds up
 * every queue. */
static const size_t MAX_LIKE_STEPS = 1000000;

struct binding evaluation_find(const struct evaluation *evaluation, struct slice name)
{
    for (const struct binding *change = evaluation->changes; change; change = change->earlier) {
        if (text_equal_nocase(change->name, name)) {
            return *change;
        }
    }
    struct binding found = {.name = name};
    struct amqp_items items = amqp_items_of(&evaluation->subject->message->application_properties);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        struct slice spelling = amqp_text(&key);
        if (spelling.ptr && text_equal_nocase(spelling, name)) {
            found = (struct binding){spelling, operand_of_amqp(&value)};
            if (slice_equal(spelling, name)) {
                break;
            }
        }
    }
    return found;
}

/* Expressions */

static struct operand read_property(const struct evaluation *evaluation,
                                    const struct formula *property)
{
    if (property->system) {
        return system_property_read(property->system, evaluation->subject);
    }
    return evaluation_find(evaluation, property->name).value;
}

/* Replaces a name with the value of the property that has it. */
static enum rc look_up(const struct evaluation *evaluation, struct operand *operand)
{
    if (operand->type == OPERAND_STRING) {
        *operand = evaluation_find(evaluation, operand->bytes).value;
    } else if (operand->type != OPERAND_UNKNOWN) {
        return err_set(evaluation->err, RC_INVALID, "property() needs a string, and not '%s'",
                       operand_type_name(operand->type));
    }
    return RC_OK;
}

static struct operand new_id(struct arena *arena)
{
    char *bytes = arena_alloc(arena, UUID_SIZE);
    random_uuid(bytes);
    return operand_bytes(OPERAND_GUID, slice_of(bytes, UUID_SIZE));
}

enum rc evaluate_expression(struct evaluation *evaluation, const struct formula *expression,
                            struct operand *out)
{
    struct arena *arena = evaluation->subject->arena;
    struct operand right;
    switch (expression->kind) {
    case FORMULA_PROPERTY:
        *out = read_property(evaluation, expression);
        return RC_OK;
    case FORMULA_PROPERTY_NAMED_BY:
        TRY(evaluate_expression(evaluation, expression->first, out));
        return look_up(evaluation, out);
    case FORMULA_NEW_ID:
        *out = new_id(arena);
        return RC_OK;
    case FORMULA_SIGNED:
        TRY(evaluate_expression(evaluation, expression->first, out));
        return operand_apply_sign(expression->sign, out, evaluation->err);
    case FORMULA_ARITHMETIC:
        TRY(evaluate_expression(evaluation, expression->first, out));
        TRY(evaluate_expression(evaluation, expression->first->next, &right));
        return operands_calculate(expression->sign, out, &right, arena, evaluation->err);
    default:
        *out = expression->constant;
        return RC_OK;
    }
}

/* Predicates */

static enum rc compare_with(struct evaluation *evaluation, enum sign sign,
                            const struct operand *left, const struct formula *expression,
                            enum truth *out)
{
    struct operand right;
    TRY(evaluate_expression(evaluation, expression, &right));
    return operands_compare(sign, left, &right, evaluation->subject->arena, out, evaluation->err);
}

static enum rc evaluate_in(struct evaluation *evaluation, const struct operand *sought,
                           const struct formula *list, enum truth *out)
{
    *out = TRUTH_FALSE;
    for (const struct formula *item = list; item && *out != TRUTH_TRUE; item = item->next) {
        enum truth equal = TRUTH_FALSE;
        TRY(compare_with(evaluation, SIGN_EQUAL, sought, item, &equal));
        *out = equal > *out ? equal : *out;
    }
    return RC_OK;
}

static bool count_like_steps(void *context, size_t steps)
{
    struct evaluation *evaluation = context;
    evaluation->like_steps += steps;
    return evaluation->like_steps <= MAX_LIKE_STEPS;
}

static enum rc evaluate_like(struct evaluation *evaluation, struct operand *text,
                             const struct formula *written, enum truth *out)
{
    struct operand pattern;
    struct operand escape = NULL_OPERAND;
    TRY(evaluate_expression(evaluation, written, &pattern));
    if (written->next) {
        TRY(evaluate_expression(evaluation, written->next, &escape));
    }
    if (text->type == OPERAND_UNKNOWN || pattern.type == OPERAND_UNKNOWN ||
        escape.type == OPERAND_UNKNOWN) {
        *out = TRUTH_UNKNOWN;
        return RC_OK;
    }
    if (text->type == OPERAND_NULL || pattern.type == OPERAND_NULL) {
        *out = TRUTH_FALSE;
        return RC_OK;
    }
    struct like_pattern like = {.text = pattern.bytes, .escape = LIKE_NO_ESCAPE};
    if (pattern.type != OPERAND_STRING ||
        (written->next &&
         (escape.type != OPERAND_STRING || !like_set_escape(&like, escape.bytes)))) {
        return err_set(evaluation->err, RC_INVALID,
                       "LIKE needs a pattern that is a string, and any ESCAPE to be one character");
    }
    TRY(operand_convert(text, OPERAND_STRING, evaluation->subject->arena, evaluation->err));
    *out = truth_of(like_matches(like, text->bytes, count_like_steps, evaluation));
    if (evaluation->like_steps > MAX_LIKE_STEPS) {
        return err_set(evaluation->err, RC_INVALID, "LIKE takes more than the limit of %zu steps",
                       MAX_LIKE_STEPS);
    }
    return RC_OK;
}

/* AND or OR. It stops at the first operand that is `decisive`. */
static enum rc evaluate_junction(struct evaluation *evaluation, const struct formula *operands,
                                 enum truth decisive, enum truth *out)
{
    enum truth neutral = TRUTH_TRUE - decisive;
    *out = neutral;
    for (const struct formula *next = operands; next && *out != decisive; next = next->next) {
        enum truth truth = neutral;
        TRY(evaluate_predicate(evaluation, next, &truth));
        *out = truth == neutral ? *out : truth;
    }
    return RC_OK;
}

/* A predicate whose first operand is an expression. */
static enum rc evaluate_test(struct evaluation *evaluation, const struct formula *test,
                             enum truth *out)
{
    struct operand value;
    TRY(evaluate_expression(evaluation, test->first, &value));
    switch (test->kind) {
    case FORMULA_CORRELATION:
        *out = truth_of(operands_are_same(&value, &test->constant));
        return RC_OK;
    case FORMULA_IS_NULL:
        *out = truth_of(operand_is_absent(&value));
        return RC_OK;
    case FORMULA_EXISTS:
        *out = truth_of(value.type != OPERAND_UNKNOWN);
        return RC_OK;
    case FORMULA_IN:
        return evaluate_in(evaluation, &value, test->first->next, out);
    case FORMULA_LIKE:
        return evaluate_like(evaluation, &value, test->first->next, out);
    default:
        return compare_with(evaluation, test->sign, &value, test->first->next, out);
    }
}

enum rc evaluate_predicate(struct evaluation *evaluation, const struct formula *predicate,
                           enum truth *out)
{
    switch (predicate->kind) {
    case FORMULA_AND:
        return evaluate_junction(evaluation, predicate->first, TRUTH_FALSE, out);
    case FORMULA_OR:
        return evaluate_junction(evaluation, predicate->first, TRUTH_TRUE, out);
    case FORMULA_NOT:
        TRY(evaluate_predicate(evaluation, predicate->first, out));
        *out = TRUTH_TRUE - *out;
        return RC_OK;
    default:
        return evaluate_test(evaluation, predicate, out);
    }
}
