#include "filter/system.h"

#include "base/calendar.h"
#include "filter/spelling.h"
#include "message/azure.h"

static struct operand read_field(const struct system_property *self,
                                 const struct rule_subject *subject)
{
    /* AMQP lets an id be a number or a UUID, and to Azure every id is a string. */
    struct operand value = operand_of_amqp(&subject->fields[self->field]);
    struct slice text;
    if ((value.type == OPERAND_GUID || is_integer_type(value.type)) &&
        operand_spell(&value, subject->arena, &text)) {
        return operand_bytes(OPERAND_STRING, text);
    }
    return value;
}

static struct operand read_annotation(const struct system_property *self,
                                      const struct rule_subject *subject)
{
    struct amqp_value value = amqp_lookup(&subject->message->annotations, self->annotation);
    return operand_of_amqp(&value);
}

static struct operand read_scheduled_time(const struct system_property *self,
                                          const struct rule_subject *subject)
{
    struct operand time = read_annotation(self, subject);
    return time.type == OPERAND_NULL ? operand_integer(OPERAND_DATE_TIME, FIRST_TICK) : time;
}

static struct operand read_time_to_live(const struct rule_subject *subject)
{
    __int128 ticks = (__int128)subject->time_to_live_ms * (__int128)MILLISECOND_TICKS;
    return operand_integer(OPERAND_TIME_SPAN, ticks < INT64_MAX ? ticks : INT64_MAX);
}

struct operand system_property_read(const struct system_property *property,
                                    const struct rule_subject *subject)
{
    switch (property->source) {
    case FROM_FIELD:
        return read_field(property, subject);
    case FROM_ANNOTATION:
        return read_annotation(property, subject);
    case FROM_SCHEDULED_TIME:
        return read_scheduled_time(property, subject);
    case FROM_TIME_TO_LIVE:
        return read_time_to_live(subject);
    case FROM_ENQUEUED_TIME:
        return operand_moment(subject->enqueued_ms);
    case FROM_EXPIRY:
        return operand_moment((__int128)subject->enqueued_ms + subject->time_to_live_ms);
    case FROM_SEQUENCE:
        return operand_integer(OPERAND_LONG, subject->sequence);
    case FROM_SIZE:
        return operand_integer(OPERAND_LONG, subject->size);
    case FROM_CONSTANT:
        break;
    }
    return property->constant;
}

/* It starts with those of a correlation filter, so that they can be found by number. */
static const struct system_property PROPERTIES[] = {
    [CORRELATION_ID] = {"CorrelationId", FROM_FIELD, SETS_ID, PROPERTY_CORRELATION_ID},
    [CORRELATION_MESSAGE_ID] = {"MessageId", FROM_FIELD, SETS_ID, PROPERTY_MESSAGE_ID},
    [CORRELATION_TO] = {"To", FROM_FIELD, SETS_TEXT, PROPERTY_TO},
    [CORRELATION_REPLY_TO] = {"ReplyTo", FROM_FIELD, SETS_TEXT, PROPERTY_REPLY_TO},
    [CORRELATION_LABEL] = {"Label", FROM_FIELD, SETS_TEXT, PROPERTY_SUBJECT},
    [CORRELATION_SESSION_ID] = {"SessionId", FROM_FIELD, SETS_ID, PROPERTY_GROUP_ID},
    [CORRELATION_REPLY_TO_SESSION_ID] = {"ReplyToSessionId", FROM_FIELD, SETS_ID,
                                         PROPERTY_REPLY_TO_GROUP_ID},
    [CORRELATION_CONTENT_TYPE] = {"ContentType", FROM_FIELD, SETS_SYMBOL, PROPERTY_CONTENT_TYPE},

    {"TimeToLive", FROM_TIME_TO_LIVE, SETS_TIME_TO_LIVE},
    {"PartitionKey", FROM_ANNOTATION, SETS_UNSUPPORTED, .annotation = ANNOTATION_PARTITION_KEY},
    {"ViaPartitionKey", FROM_ANNOTATION, SETS_UNSUPPORTED, .annotation = "x-opt-via-partition-key"},
    {"ScheduledEnqueueTimeUtc", FROM_SCHEDULED_TIME, SETS_UNSUPPORTED,
     .annotation = ANNOTATION_SCHEDULED_TIME},
    {"DeadLetterSource", FROM_ANNOTATION, .annotation = ANNOTATION_DEAD_LETTER_SOURCE},
    {"EnqueuedTimeUtc", FROM_ENQUEUED_TIME},
    {"ExpiresAtUtc", FROM_EXPIRY},
    {"SequenceNumber", FROM_SEQUENCE},
    {"EnqueuedSequenceNumber", FROM_SEQUENCE},
    {"Size", FROM_SIZE},

    /* Rules see a message before anyone has received it. */
    {"DeliveryCount", .constant = {OPERAND_INT, .integer = 1}},
    {"State", .constant = {OPERAND_STRING, .bytes = SLICE_INIT("Active")}},
    {"LockToken", .constant = {OPERAND_NULL}},
    {"LockedUntilUtc", .constant = {OPERAND_NULL}},
    {"ForcePersistence", FROM_CONSTANT, SETS_UNSUPPORTED, .constant = {OPERAND_BOOLEAN}},
};

const struct system_property *system_property_named(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(PROPERTIES); i++) {
        if (slice_is_nocase(name, PROPERTIES[i].name)) {
            return &PROPERTIES[i];
        }
    }
    return NULL;
}

const struct system_property *system_property_correlated(enum correlation_field field)
{
    return &PROPERTIES[field];
}
