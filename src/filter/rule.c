/* rule.c: compiles every kind of filter to one predicate, and runs a rule. */
#include "filter/rule.h"

#include "base/text.h"
#include "filter/action.h"
#include "filter/evaluate.h"
#include "filter/syntax.h"

static const size_t MAX_SQL_LENGTH = 1024;

struct rule {
    struct arena arena;
    struct formula filter;  /* An AND of its conditions; an OR of none if it is always false. */
    struct formula *action; /* NULL if it has none. */
};

/* Reads an encoded map, which may be absent. */
static enum rc read_parameters(struct slice encoded, struct arena *arena, struct parameter **out,
                               size_t *count, struct err *err)
{
    *count = 0;
    if (encoded.len == 0) {
        return RC_OK;
    }
    struct amqp_value map = amqp_decode(encoded);
    bool is_map = map.type == AMQP_MAP || (map.type == AMQP_NULL && map.encoded.len > 0);
    if (!is_map || !amqp_is_well_formed(&map)) {
        return err_set(err, RC_INVALID, "its values are not a well-formed map");
    }
    *out = arena_alloc(arena, map.number / 2 * sizeof **out);
    struct amqp_items items = amqp_items_of(&map);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        struct parameter parameter = {amqp_text(&key), operand_of_amqp(&value)};
        if (!parameter.name.ptr || parameter.value.type == OPERAND_OTHER) {
            return err_set(err, RC_INVALID,
                           "its values must be scalars, under names that are text");
        }
        (*out)[(*count)++] = parameter;
    }
    return RC_OK;
}

static enum rc compile_sql(struct parsing *parsing, struct slice text, struct slice parameters,
                           struct formula **out)
{
    struct err *err = parsing->err;
    if (!slice_is_utf8(text)) {
        return err_set(err, RC_INVALID, "it is not valid UTF-8");
    }
    if (text_length(text) > MAX_SQL_LENGTH) {
        return err_set(err, RC_INVALID, "it has %zu characters, and the limit is %zu",
                       text_length(text), MAX_SQL_LENGTH);
    }
    parsing->text = arena_copy(parsing->arena, text);
    TRY(read_parameters(parameters, parsing->arena, &parsing->parameters, &parsing->parameter_count,
                        err));
    TRY(parsing_run(parsing));
    for (size_t i = 0; i < parsing->parameter_count; i++) {
        if (!parsing->parameters[i].used) {
            return err_set(err, RC_INVALID, "it does not use the parameter '%.*s'",
                           SLICE_ARG(parsing->parameters[i].name));
        }
    }
    *out = parsing->result;
    return RC_OK;
}

/* Puts a condition before those that the filter has, and returns its property to be named. */
static struct formula *add_condition(struct rule *rule, struct operand value)
{
    struct formula *property = formula_new(&rule->arena, FORMULA_PROPERTY, NULL);
    struct formula *condition = formula_new(&rule->arena, FORMULA_CORRELATION, property);
    condition->constant = value;
    condition->next = rule->filter.first;
    rule->filter.first = condition;
    return property;
}

static enum rc compile_correlation(struct rule *rule, const struct rule_definition *definition,
                                   struct err *err)
{
    struct parameter *properties = NULL;
    size_t count = 0;
    TRY(read_parameters(definition->values, &rule->arena, &properties, &count, err));
    for (size_t i = 0; i < count; i++) {
        add_condition(rule, properties[i].value)->name = properties[i].name;
    }
    /* Fields need no search, so they are tried first. */
    for (enum correlation_field field = 0; field < CORRELATION_FIELDS; field++) {
        if (definition->fields[field].ptr) {
            struct operand value = operand_bytes(OPERAND_STRING, definition->fields[field]);
            add_condition(rule, value)->system = system_property_correlated(field);
        }
    }
    if (!rule->filter.first) {
        return err_set(err, RC_INVALID, "a correlation filter needs at least one condition");
    }
    return RC_OK;
}

static enum rc compile_filter(struct rule *rule, const struct rule_definition *definition,
                              struct err *err)
{
    rule->filter.kind = definition->kind == FILTER_FALSE ? FORMULA_OR : FORMULA_AND;
    if (definition->kind == FILTER_SQL) {
        struct parsing parsing = {.arena = &rule->arena, .err = err};
        return compile_sql(&parsing, definition->expression, definition->values,
                           &rule->filter.first);
    }
    if (definition->kind == FILTER_CORRELATION) {
        return compile_correlation(rule, definition, err);
    }
    return RC_OK;
}

static enum rc compile(struct rule *rule, const struct rule_definition *definition, struct err *err)
{
    if (compile_filter(rule, definition, err) != RC_OK) {
        return err_wrap(err, "the rule's filter");
    }
    struct parsing parsing = {.is_action = true, .arena = &rule->arena, .err = err};
    if (definition->action.len > 0 &&
        compile_sql(&parsing, definition->action, definition->action_parameters, &rule->action) !=
            RC_OK) {
        return err_wrap(err, "the rule's action");
    }
    return RC_OK;
}

enum rc rule_compile(const struct rule_definition *definition, struct rule **out, struct err *err)
{
    struct rule *rule = NEW(struct rule);
    enum rc rc = compile(rule, definition, err);
    if (rc != RC_OK) {
        rule_free(rule);
        return rc;
    }
    *out = rule;
    return RC_OK;
}

void rule_free(struct rule *rule)
{
    if (rule) {
        arena_free(&rule->arena);
        free(rule);
    }
}

/* Both give back what they took from the arena, which may have to last for thousands of rules. */

enum rc rule_matches(const struct rule *rule, const struct rule_subject *subject, bool *matches,
                     struct err *err)
{
    struct arena before = *subject->arena;
    struct evaluation evaluation = {.subject = subject, .err = err};
    enum truth truth = TRUTH_FALSE;
    enum rc rc = evaluate_predicate(&evaluation, &rule->filter, &truth);
    arena_rewind(subject->arena, before);
    *matches = rc == RC_OK && truth == TRUTH_TRUE;
    return rc;
}

enum rc rule_act(const struct rule *rule, const struct rule_subject *subject, struct buffer *edits,
                 struct err *err)
{
    struct arena before = *subject->arena;
    size_t edits_before = edits->len;
    enum rc rc = action_run(rule->action, subject, edits, err);
    arena_rewind(subject->arena, before);
    if (rc != RC_OK) {
        edits->len = edits_before;
    }
    return rc;
}
