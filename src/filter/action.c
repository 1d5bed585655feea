#include "filter/action.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "filter/convert.h"
#include "filter/evaluate.h"
#include "message/edits.h"
#include "message/encode.h"

static const size_t MAX_ID_LENGTH = 128;
static const size_t MAX_EDITS_SIZE = 64 * KIB;

struct action {
    struct evaluation evaluation;
    struct buffer *edits;

    /* The evaluation reads these copies, in which system properties are changed. */
    struct rule_subject subject;
    struct amqp_value fields[PROPERTY_FIELDS];
};

static enum rc convert(struct action *action, struct operand *value, enum operand_type type)
{
    return operand_convert(value, type, action->subject.arena, action->evaluation.err);
}

static void remember(struct action *action, struct slice name, struct operand value)
{
    struct binding *change = ARENA_NEW(action->subject.arena, struct binding);
    *change = (struct binding){name, value, action->evaluation.changes};
    action->evaluation.changes = change;
}

static void remove_user_property(struct action *action, struct slice name)
{
    /* Edits go by the exact name. That also removes one which the broker adds. */
    struct binding existing = evaluation_find(&action->evaluation, name);
    edits_remove_property(action->edits, existing.name);
    remember(action, existing.name, (struct operand){.type = OPERAND_UNKNOWN});
}

static enum rc set_user_property(struct action *action, struct slice name, struct operand value)
{
    struct binding existing = evaluation_find(&action->evaluation, name);
    if (!operand_is_absent(&existing.value)) {
        TRY(convert(action, &value, existing.value.type));
    }
    struct slice spelling = existing.value.type == OPERAND_UNKNOWN ? name : existing.name;
    edits_set_property(action->edits, spelling);
    operand_put(action->edits, &value);
    remember(action, spelling, value);
    return RC_OK;
}

static enum rc set_time_to_live(struct action *action, struct operand value)
{
    TRY(convert(action, &value, OPERAND_TIME_SPAN));
    if (value.type == OPERAND_NULL || value.integer < (__int128)MILLISECOND_TICKS) {
        return err_set(action->evaluation.err, RC_INVALID, "it must be a millisecond or more");
    }
    int64_t ticks = (int64_t)value.integer;
    uint64_t ms = ticks == INT64_MAX ? NEVER : (uint64_t)(ticks / MILLISECOND_TICKS);
    action->subject.time_to_live_ms = ms;
    edits_set_time_to_live(action->edits, ms);
    return RC_OK;
}

/* SDKs throw on a field that breaks these rules, and could then never settle the message. */
static enum rc check_field(const struct system_property *property, struct slice text,
                           struct err *err)
{
    if (property->field == PROPERTY_MESSAGE_ID && text.len == 0) {
        return err_set(err, RC_INVALID, "it cannot be null or empty");
    }
    size_t length = text_length(text);
    if (property->setting == SETS_ID && length > MAX_ID_LENGTH) {
        return err_set(err, RC_INVALID, "the value has %zu characters, and the limit is %zu",
                       length, MAX_ID_LENGTH);
    }
    if (property->setting == SETS_SYMBOL && length != text.len) {
        return err_set(err, RC_INVALID, "the value must be ASCII");
    }
    return RC_OK;
}

static enum rc set_field(struct action *action, const struct system_property *property,
                         struct operand value)
{
    TRY(convert(action, &value, OPERAND_STRING));
    struct slice text = value.type == OPERAND_NULL ? SLICE_NONE : value.bytes;
    TRY(check_field(property, text, action->evaluation.err));
    action->fields[property->field] =
        (struct amqp_value){.type = text.ptr ? AMQP_STRING : AMQP_NULL, .bytes = text};
    edits_set_field(action->edits, property->field);
    if (text.ptr && property->setting == SETS_SYMBOL) {
        amqp_put_symbol(action->edits, text);
    } else {
        operand_put(action->edits, &value);
    }
    return RC_OK;
}

static enum rc run_statement(struct action *action, const struct formula *statement)
{
    const struct formula *property = statement->first;
    if (statement->kind == FORMULA_REMOVE) {
        remove_user_property(action, property->name);
        return RC_OK;
    }
    struct operand value;
    TRY(evaluate_expression(&action->evaluation, property->next, &value));
    if (value.type == OPERAND_UNKNOWN) {
        value = NULL_OPERAND;
    }
    if (!property->system) {
        return set_user_property(action, property->name, value);
    }
    if (property->system->setting == SETS_TIME_TO_LIVE) {
        return set_time_to_live(action, value);
    }
    return set_field(action, property->system, value);
}

enum rc action_run(const struct formula *statements, const struct rule_subject *subject,
                   struct buffer *edits, struct err *err)
{
    struct action action = {.edits = edits, .subject = *subject};
    memcpy(action.fields, subject->fields, sizeof action.fields);
    action.subject.fields = action.fields;
    action.evaluation = (struct evaluation){.subject = &action.subject, .err = err};

    size_t start = edits->len;
    for (const struct formula *statement = statements; statement; statement = statement->next) {
        const struct formula *property = statement->first;
        if (run_statement(&action, statement) != RC_OK) {
            return err_wrap(err, "set %s%.*s", property->system ? "sys." : "",
                            SLICE_ARG(property->name));
        }
        if (edits->len - start > MAX_EDITS_SIZE) {
            return err_set(err, RC_INVALID, "the action sets more than the limit of %zu KB",
                           MAX_EDITS_SIZE / KIB);
        }
    }
    return RC_OK;
}
