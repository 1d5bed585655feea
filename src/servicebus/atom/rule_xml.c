#include "servicebus/atom/rule_xml.h"

#include "servicebus/atom/elements.h"
#include "servicebus/atom/values_xml.h"

#define ONLY_COMPATIBILITY_LEVEL "20"
#define ALWAYS_TRUE "1=1"
#define ALWAYS_FALSE "1=0"

enum rule_field {
    RULE_FILTER,
    RULE_ACTION,
    RULE_CREATED_AT, /* Only a server sets it. */
    RULE_NAME,
    RULE_FIELDS
};
static const char *const rule_names[RULE_FIELDS] = {"Filter", "Action", "CreatedAt", "Name"};

/* Of a filter or an action. */
enum sql_field {
    SQL_EXPRESSION,
    SQL_COMPATIBILITY_LEVEL,
    SQL_PARAMETERS,
    SQL_REQUIRES_PREPROCESSING, /* A hint that it has yet to be compiled, which it always is. */
    SQL_FIELDS
};
static const char *const sql_names[SQL_FIELDS] = {"SqlExpression", "CompatibilityLevel",
                                                  "Parameters", "RequiresPreprocessing"};

enum {
    CORRELATION_PROPERTIES = CORRELATION_FIELDS,
    CORRELATION_ELEMENTS
};
static const char *const correlation_names[CORRELATION_ELEMENTS] = {
    [CORRELATION_ID] = "CorrelationId",
    [CORRELATION_MESSAGE_ID] = "MessageId",
    [CORRELATION_TO] = "To",
    [CORRELATION_REPLY_TO] = "ReplyTo",
    [CORRELATION_LABEL] = "Label",
    [CORRELATION_SESSION_ID] = "SessionId",
    [CORRELATION_REPLY_TO_SESSION_ID] = "ReplyToSessionId",
    [CORRELATION_CONTENT_TYPE] = "ContentType",
    [CORRELATION_PROPERTIES] = "Properties",
};

static const char *const filter_types[FILTER_KINDS] = {
    [FILTER_TRUE] = "TrueFilter",
    [FILTER_FALSE] = "FalseFilter",
    [FILTER_SQL] = "SqlFilter",
    [FILTER_CORRELATION] = "CorrelationFilter",
};

static enum rc read_sql(const struct xml_element *element, struct arena *arena,
                        struct slice *expression, struct slice *parameters, struct err *err)
{
    const struct xml_element *fields[SQL_FIELDS];
    TRY(element_fields(element, sql_names, SQL_FIELDS, fields, err));
    TRY(element_check_fixed(fields[SQL_COMPATIBILITY_LEVEL], ONLY_COMPATIBILITY_LEVEL, err));
    TRY(element_text(fields[SQL_EXPRESSION], expression, err));
    return values_xml_read(fields[SQL_PARAMETERS], arena, parameters, err);
}

static enum rc require_expression(struct slice expression, const char *type, struct err *err)
{
    if (expression.len == 0) {
        return err_set(err, RC_INVALID, "a %s needs a SqlExpression", type);
    }
    return RC_OK;
}

static enum rc read_correlation(const struct xml_element *filter, struct arena *arena,
                                struct rule_definition *rule, struct err *err)
{
    const struct xml_element *fields[CORRELATION_ELEMENTS];
    TRY(element_fields(filter, correlation_names, CORRELATION_ELEMENTS, fields, err));
    for (size_t i = 0; i < CORRELATION_FIELDS; i++) {
        TRY(element_text(fields[i], &rule->fields[i], err));
    }
    return values_xml_read(fields[CORRELATION_PROPERTIES], arena, &rule->values, err);
}

/* A TrueFilter or FalseFilter is a SQL filter too, and its expression outranks its type: some
 * versions of Java's SDK send their false filter as a TrueFilter of 1=0. */
static void settle_constant_filter(struct rule_definition *rule)
{
    if (slice_is(rule->expression, ALWAYS_TRUE)) {
        rule->kind = FILTER_TRUE;
    } else if (slice_is(rule->expression, ALWAYS_FALSE) || slice_is(rule->expression, "1>1")) {
        rule->kind = FILTER_FALSE;
    } else if (rule->expression.len > 0) {
        rule->kind = FILTER_SQL;
        return;
    }
    rule->expression = SLICE_NONE;
    rule->values = SLICE_NONE;
}

static enum rc read_filter(const struct xml_element *filter, struct arena *arena,
                           struct rule_definition *rule, struct err *err)
{
    struct slice type = element_type(filter);
    rule->kind = 0;
    while (rule->kind < FILTER_KINDS && !slice_is(type, filter_types[rule->kind])) {
        rule->kind++;
    }
    if (rule->kind == FILTER_KINDS) {
        return err_unsupported(err, "a Filter of type '%.*s'", SLICE_ARG(type));
    }
    if (rule->kind == FILTER_CORRELATION) {
        return read_correlation(filter, arena, rule, err);
    }
    TRY(read_sql(filter, arena, &rule->expression, &rule->values, err));
    if (rule->kind == FILTER_SQL) {
        return require_expression(rule->expression, filter_types[FILTER_SQL], err);
    }
    settle_constant_filter(rule);
    return RC_OK;
}

static enum rc read_action(const struct xml_element *action, struct arena *arena,
                           struct rule_definition *rule, struct err *err)
{
    struct slice type = element_type(action);
    if (type.len == 0 || slice_is(type, "EmptyRuleAction")) {
        return element_fields(action, NULL, 0, NULL, err);
    }
    if (!slice_is(type, "SqlRuleAction")) {
        return err_unsupported(err, "an Action of type '%.*s'", SLICE_ARG(type));
    }
    TRY(read_sql(action, arena, &rule->action, &rule->action_parameters, err));
    return require_expression(rule->action, "SqlRuleAction", err);
}

enum rc rule_xml_read(const struct xml_element *description, struct arena *arena,
                      struct rule_definition *rule, struct err *err)
{
    const struct xml_element *fields[RULE_FIELDS];
    struct slice name;
    TRY(element_fields(description, rule_names, RULE_FIELDS, fields, err));
    TRY(element_text(fields[RULE_NAME], &name, err));
    if (name.len > 0) {
        rule->name = name;
    }
    rule->kind = FILTER_TRUE;
    if (fields[RULE_FILTER]) {
        TRY(read_filter(fields[RULE_FILTER], arena, rule, err));
    }
    return fields[RULE_ACTION] ? read_action(fields[RULE_ACTION], arena, rule, err) : RC_OK;
}

static void write_sql(struct buffer *out, struct slice expression, struct slice parameters)
{
    xml_write_element(out, sql_names[SQL_EXPRESSION], expression);
    xml_write_element(out, sql_names[SQL_COMPATIBILITY_LEVEL], SLICE(ONLY_COMPATIBILITY_LEVEL));
    values_xml_write(out, sql_names[SQL_PARAMETERS], parameters);
}

static void write_correlation(struct buffer *out, const struct rule_definition *rule)
{
    for (size_t i = 0; i < CORRELATION_FIELDS; i++) {
        if (rule->fields[i].ptr) {
            xml_write_element(out, correlation_names[i], rule->fields[i]);
        }
    }
    values_xml_write(out, correlation_names[CORRELATION_PROPERTIES], rule->values);
}

static void write_filter(struct buffer *out, const struct rule_definition *rule)
{
    buffer_printf(out, "<Filter i:type=\"%s\">", filter_types[rule->kind]);
    if (rule->kind == FILTER_CORRELATION) {
        write_correlation(out, rule);
    } else if (rule->kind == FILTER_SQL) {
        write_sql(out, rule->expression, rule->values);
    } else {
        write_sql(out, slice_from(rule->kind == FILTER_TRUE ? ALWAYS_TRUE : ALWAYS_FALSE),
                  SLICE_NONE);
    }
    buffer_text(out, "</Filter>");
}

/* The SDKs for JavaScript and Go need an Action even where there is none. */
static void write_action(struct buffer *out, const struct rule_definition *rule)
{
    if (rule->action.len == 0) {
        buffer_text(out, "<Action i:type=\"EmptyRuleAction\"/>");
        return;
    }
    buffer_text(out, "<Action i:type=\"SqlRuleAction\">");
    write_sql(out, rule->action, rule->action_parameters);
    buffer_text(out, "</Action>");
}

void rule_xml_write(struct buffer *out, const struct rule_definition *rule)
{
    element_open_description(out, "RuleDescription");
    write_filter(out, rule);
    write_action(out, rule);
    element_write_date(out, rule_names[RULE_CREATED_AT], rule->created_ms);
    xml_write_element(out, rule_names[RULE_NAME], rule->name);
    buffer_text(out, "</RuleDescription>");
}
