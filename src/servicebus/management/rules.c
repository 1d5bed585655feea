/* rules.c: the operations by which a subscription's own receivers manage its rules. */
#include "message/encode.h"
#include "servicebus/management/operation.h"

/* A request for a list counts for this much, so that few are in flight at once. */
static const size_t LIKELY_LIST_SIZE = MIB;

/* Azure's descriptors. Those of filters really are a digit shorter. */
static const uint64_t RULE_DESCRIPTOR = 0x13700000004;
static const uint64_t NO_ACTION_DESCRIPTOR = 0x13700000005;
static const uint64_t SQL_ACTION_DESCRIPTOR = 0x13700000006;
static const uint64_t filter_descriptors[FILTER_KINDS] = {
    [FILTER_SQL] = 0x1370000006,
    [FILTER_TRUE] = 0x1370000007,
    [FILTER_FALSE] = 0x1370000008,
    [FILTER_CORRELATION] = 0x1370000009,
};
static const int32_t SQL_COMPATIBILITY_LEVEL = 20;

static const char *const correlation_keys[CORRELATION_FIELDS] = {
    [CORRELATION_ID] = "correlation-id",
    [CORRELATION_MESSAGE_ID] = "message-id",
    [CORRELATION_TO] = "to",
    [CORRELATION_REPLY_TO] = "reply-to",
    [CORRELATION_LABEL] = "label",
    [CORRELATION_SESSION_ID] = "session-id",
    [CORRELATION_REPLY_TO_SESSION_ID] = "reply-to-session-id",
    [CORRELATION_CONTENT_TYPE] = "content-type",
};

static enum rc read_subscription(struct call *call, struct entity_name *out)
{
    struct entity_path path;
    TRY(path_parse(slice_from(call->link->path), &path, &call->op.err));
    if (path.subqueue != SUBQUEUE_ACTIVE) {
        return err_set(&call->op.err, RC_FORBIDDEN, "a dead-letter queue has no rules");
    }
    *out = path.name;
    return RC_OK;
}

/* Absent where the map has null or nothing. */
static enum rc read_text(const struct amqp_value *map, const char *key, struct slice *out,
                         struct err *err)
{
    struct amqp_value value = amqp_lookup(map, key);
    *out = amqp_text(&value);
    if (value.type != AMQP_NULL && !out->ptr) {
        return err_set(err, RC_INVALID, "%s must be text", key);
    }
    return RC_OK;
}

/* Null where the map has nothing. */
static enum rc read_map(const struct amqp_value *map, const char *key, struct amqp_value *out,
                        struct err *err)
{
    *out = amqp_lookup(map, key);
    if (out->type != AMQP_NULL && out->type != AMQP_MAP) {
        return err_set(err, RC_INVALID, "%s must be a map", key);
    }
    return RC_OK;
}

static enum rc read_description(const struct amqp_value *description, struct rule_definition *out,
                                struct err *err)
{
    struct amqp_value sql;
    struct amqp_value correlation;
    struct amqp_value action;
    struct amqp_value properties;
    TRY(read_map(description, "sql-filter", &sql, err));
    TRY(read_map(description, "correlation-filter", &correlation, err));
    TRY(read_map(description, "sql-rule-action", &action, err));
    TRY(read_map(&correlation, "properties", &properties, err));
    if ((sql.type == AMQP_MAP) == (correlation.type == AMQP_MAP)) {
        return err_set(err, RC_INVALID, "a rule needs a sql-filter or a correlation-filter");
    }
    out->kind = sql.type == AMQP_MAP ? FILTER_SQL : FILTER_CORRELATION;
    TRY(read_text(&sql, "expression", &out->expression, err));
    for (size_t i = 0; i < CORRELATION_FIELDS; i++) {
        TRY(read_text(&correlation, correlation_keys[i], &out->fields[i], err));
    }
    out->values = properties.type == AMQP_NULL ? SLICE_NONE : properties.encoded;
    return read_text(&action, "expression", &out->action, err);
}

static enum rc administer(struct call *call, const struct amqp_value *body,
                          enum administration_action action)
{
    struct rule_op *op = &call->rule;
    buffer_append(&call->bytes, body->encoded);
    struct amqp_value kept = amqp_decode(buffer_slice(&call->bytes));
    struct amqp_value description = amqp_lookup(&kept, "rule-description");
    op->action = action;
    TRY(read_subscription(call, &op->subscription));
    TRY(read_text(&kept, "rule-name", &op->rule.name, &call->op.err));
    if (action == ADMINISTER_CREATE) {
        TRY(read_description(&description, &op->rule, &call->op.err));
    }
    broker_administer_rule(call_start(call), op);
    return RC_OK;
}

static enum rc add_rule(struct call *call, const struct amqp_value *body, struct source source)
{
    (void)source;
    return administer(call, body, ADMINISTER_CREATE);
}

static enum rc remove_rule(struct call *call, const struct amqp_value *body, struct source source)
{
    (void)source;
    return administer(call, body, ADMINISTER_DELETE);
}

static void free_rule(struct call *call)
{
    arena_free(&call->rule.arena);
}

static enum rc list(struct call *call, const struct amqp_value *body, struct source source)
{
    uint64_t skip = 0;
    uint64_t top = 0;
    (void)source;
    TRY(operation_number(call, body, "skip", 0, &skip));
    TRY(operation_number(call, body, "top", 1, &top));
    TRY(read_subscription(call, &call->rule_list.subscription));
    /* Some SDKs ask once for all, and would not notice a shorter page. */
    call->rule_list.page = (struct page){.skip = skip, .capacity = top};
    call->memory += LIKELY_LIST_SIZE;
    broker_list_rules(call_start(call), &call->rule_list);
    return RC_OK;
}

static size_t open_described(struct buffer *out, uint64_t descriptor)
{
    buffer_byte(out, CODE_DESCRIBED);
    amqp_put_ulong(out, descriptor);
    return amqp_open_list(out);
}

static void put_sql(struct buffer *out, struct slice expression)
{
    amqp_put_string(out, expression);
    amqp_put_int(out, SQL_COMPATIBILITY_LEVEL);
}

static void put_correlation(struct buffer *out, const struct rule_definition *rule)
{
    for (size_t i = 0; i < CORRELATION_FIELDS; i++) {
        if (rule->fields[i].ptr) {
            amqp_put_string(out, rule->fields[i]);
        } else {
            amqp_put_null(out);
        }
    }
    if (rule->values.len > 0) {
        buffer_append(out, rule->values);
    } else {
        amqp_close_map(out, amqp_open_map(out));
    }
}

static void put_rule(struct buffer *out, const struct rule_definition *rule)
{
    size_t description = open_described(out, RULE_DESCRIPTOR);
    size_t filter = open_described(out, filter_descriptors[rule->kind]);
    if (rule->kind == FILTER_SQL) {
        put_sql(out, rule->expression);
    } else if (rule->kind == FILTER_CORRELATION) {
        put_correlation(out, rule);
    }
    amqp_close_list(out, filter);
    bool acts = rule->action.len > 0;
    size_t action = open_described(out, acts ? SQL_ACTION_DESCRIPTOR : NO_ACTION_DESCRIPTOR);
    if (acts) {
        put_sql(out, rule->action);
    }
    amqp_close_list(out, action);
    amqp_put_string(out, rule->name);
    amqp_put_timestamp(out, rule->created_ms);
    amqp_close_list(out, description);
}

static void write_rules(struct call *call, struct buffer *out)
{
    amqp_put_string(out, SLICE("rules"));
    size_t rules = amqp_open_list(out);
    for (size_t i = 0; i < call->rule_list.page.count; i++) {
        size_t map = amqp_open_map(out);
        amqp_put_string(out, SLICE("rule-description"));
        put_rule(out, &call->rule_list.rules[i]);
        amqp_close_map(out, map);
    }
    amqp_close_list(out, rules);
}

static void free_rules(struct call *call)
{
    arena_free(&call->rule_list.arena);
}

const struct operation rule_operations[] = {
    {"add-rule", RIGHT_LISTEN, REFUSES_TRANSACTION, add_rule, NULL, free_rule},
    {"remove-rule", RIGHT_LISTEN, REFUSES_TRANSACTION, remove_rule, NULL, free_rule},
    {"enumerate-rules", RIGHT_LISTEN, IGNORES_TRANSACTION, list, write_rules, free_rules},
    {0},
};
