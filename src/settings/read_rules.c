/* read_rules.c: a subscription's rule, with its filter and action. */
#include "filter/rule.h"
#include "message/encode.h"
#include "settings/reading.h"

#include <math.h>

/* The fields in their own order, and then what else a correlation filter may have. Aspire writes
 * RequiresPreprocessing, a hint to Azure that changes no result. */
static const char *const correlation_members[] = {
    [CORRELATION_ID] = "CorrelationId",
    [CORRELATION_MESSAGE_ID] = "MessageId",
    [CORRELATION_TO] = "To",
    [CORRELATION_REPLY_TO] = "ReplyTo",
    [CORRELATION_LABEL] = "Label",
    [CORRELATION_SESSION_ID] = "SessionId",
    [CORRELATION_REPLY_TO_SESSION_ID] = "ReplyToSessionId",
    [CORRELATION_CONTENT_TYPE] = "ContentType",
    [CORRELATION_FIELDS] = "Subject",
    "Properties",
    "RequiresPreprocessing",
    NULL,
};

static enum rc put_number(struct buffer *out, const struct node *source, struct err *err)
{
    struct slice digits = source->text;
    int64_t sign = slice_strip_prefix(&digits, "-") ? -1 : 1;
    uint64_t magnitude = 0;
    bool is_whole = slice_to_u64(digits, &magnitude);
    double number = strtod(source->text.ptr, NULL);
    if (magnitude > INT64_MAX || !isfinite(number)) {
        return node_refuse(source, err, "the number is out of range");
    }
    if (!is_whole) {
        amqp_put_double(out, number);
    } else if (magnitude <= INT32_MAX) {
        amqp_put_int(out, (int32_t)(sign * (int64_t)magnitude));
    } else {
        amqp_put_long(out, sign * (int64_t)magnitude);
    }
    return RC_OK;
}

/* Here quotes do matter: a message's property is either a string or a number. */
static enum rc put_value(struct buffer *out, const struct node *source, struct err *err)
{
    switch (source->type) {
    case NODE_STRING:
        amqp_put_string(out, source->text);
        return RC_OK;
    case NODE_BOOLEAN:
        amqp_put_boolean(out, slice_is(source->text, "true"));
        return RC_OK;
    case NODE_NUMBER:
        return put_number(out, source, err);
    default:
        return node_refuse(source, err, "it must be a string, a number, true or false");
    }
}

static enum rc read_values(struct reading *reading, const struct node *properties,
                           struct slice *out)
{
    TRY(node_check_object(properties, reading->err));
    if (!properties || properties->count == 0) {
        return RC_OK;
    }
    struct buffer map = {0};
    size_t mark = amqp_open_map(&map);
    enum rc rc = RC_OK;
    for (size_t i = 0; i < properties->count && rc == RC_OK; i++) {
        amqp_put_string(&map, properties->children[i].name);
        rc = put_value(&map, &properties->children[i], reading->err);
    }
    if (rc == RC_OK) {
        amqp_close_map(&map, mark);
        *out = arena_copy(reading->arena, buffer_slice(&map));
    }
    buffer_free(&map);
    return rc;
}

/* An empty field is one that is not set. */
static enum rc read_field(const struct node *source, struct slice *field, struct err *err)
{
    if (node_says_nothing(source)) {
        return RC_OK;
    }
    if (field->ptr) {
        return node_refuse(source, err, "it is another name for Label; give one of them");
    }
    return node_read_text(source, field, err);
}

static enum rc read_correlation(struct reading *reading, const struct node *filter,
                                struct rule_definition *out)
{
    struct err *err = reading->err;
    TRY(node_check_members(filter, correlation_members, err));
    TRY(read_values(reading, node_get(filter, "Properties"), &out->values));
    for (size_t i = 0; i < CORRELATION_FIELDS; i++) {
        TRY(read_field(node_get(filter, correlation_members[i]), &out->fields[i], err));
    }
    TRY(read_field(node_get(filter, "Subject"), &out->fields[CORRELATION_LABEL], err));
    return RC_OK;
}

static bool correlates(const struct rule_definition *definition)
{
    for (size_t i = 0; i < CORRELATION_FIELDS; i++) {
        if (definition->fields[i].ptr) {
            return true;
        }
    }
    return definition->values.ptr != NULL;
}

static enum rc read_sql(const struct node *source, struct slice *out, struct err *err)
{
    static const char *const known[] = {"SqlExpression", NULL};
    TRY(node_check_members(source, known, err));
    return read_field(node_get(source, "SqlExpression"), out, err);
}

/* Tools write both filters and leave one empty, and people leave the type out. */
static enum rc choose_kind(const struct node *properties, struct rule_definition *definition,
                           struct err *err)
{
    bool is_sql = definition->expression.ptr != NULL;
    if (is_sql == correlates(definition)) {
        return node_refuse(properties, err,
                           "it needs either a SqlFilter with a SqlExpression or a "
                           "CorrelationFilter with something to match%s",
                           is_sql ? ", and has both" : "");
    }
    definition->kind = is_sql ? FILTER_SQL : FILTER_CORRELATION;
    const char *expected = is_sql ? "Sql" : "Correlation";
    const struct node *type = node_get(properties, "FilterType");
    struct slice given = type ? type->text : slice_from(expected);
    slice_strip_suffix(&given, "Filter");
    if (!slice_is_nocase(given, expected)) {
        return node_refuse(type, err, "it must be %s, as the rule has a %sFilter", expected,
                           expected);
    }
    return RC_OK;
}

static enum rc check_compiles(const struct rule_definition *definition, const struct node *culprit,
                              struct err *err)
{
    struct rule *rule = NULL;
    if (rule_compile(definition, &rule, err) != RC_OK) {
        return node_blame(culprit, err);
    }
    rule_free(rule);
    return RC_OK;
}

static enum rc read_filter_and_action(struct reading *reading, const struct node *properties,
                                      struct rule_definition *out)
{
    static const char *const known[] = {"FilterType", "SqlFilter", "CorrelationFilter", "Action",
                                        NULL};
    struct err *err = reading->err;
    const struct node *sql = node_get(properties, "SqlFilter");
    const struct node *correlation = node_get(properties, "CorrelationFilter");
    const struct node *action = node_get(properties, "Action");
    TRY(node_check_members(properties, known, err));
    TRY(read_sql(sql, &out->expression, err));
    TRY(read_correlation(reading, correlation, out));
    TRY(choose_kind(properties, out, err));
    TRY(check_compiles(out, out->kind == FILTER_SQL ? sql : correlation, err));
    TRY(read_sql(action, &out->action, err));
    return out->action.ptr ? check_compiles(out, action, err) : RC_OK;
}

enum rc read_rule(struct reading *reading, const struct node *source)
{
    static const char *const known[] = {"Name", "Properties", NULL};
    struct err *err = reading->err;
    struct declared_rule *rule = ARENA_NEW(reading->arena, struct declared_rule);
    struct rule_definition *definition = &rule->definition;
    TRY(node_check_members(source, known, err));
    TRY(node_require_text(source, "Name", &definition->name, err));
    if (rule_name_check(definition->name, err) != RC_OK) {
        return node_blame(node_get(source, "Name"), err);
    }
    const struct node *properties = node_get(source, "Properties");
    if (!properties) {
        return node_refuse(source, err, "it needs Properties, with a filter");
    }
    TRY(read_filter_and_action(reading, properties, definition));
    rule->declared = (struct declared){.source = source, .name = definition->name};
    return declarations_add(reading->declarations, &reading->subscription->rules, &rule->declared,
                            err);
}
