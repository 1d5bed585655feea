#include "servicebus/description.h"

#include "base/duration.h"

/* .NET's largest TimeSpan, which is how Azure says "never". Anything near it means the same. */
#define FOR_EVER "P10675199DT2H48M5.4775807S"
static const uint64_t AS_GOOD_AS_FOR_EVER_MS = 10675199 * DAY_MS;

enum field_kind {
    FIELD_NUMBER,
    FIELD_DURATION,
    FIELD_BOOLEAN,
    FIELD_METADATA,
    /* A feature that Holdfast lacks: only the value that leaves it off is accepted. */
    FIELD_OFF,
    /* Reported, and skipped when a client sends it back. */
    FIELD_COUNT,
    FIELD_TIME,
    FIELD_TOTAL,
    FIELD_COUNT_DETAILS,
    FIELD_CONSTANT,
};

#define AT(member) offsetof(struct queue_description, member)

/* In the order in which Azure writes them. */
static const struct field {
    const char *name;
    enum field_kind kind;
    size_t offset;
    const char *fixed; /* Empty for an element that is not written. */
} fields[] = {
    {"LockDuration", FIELD_DURATION, AT(settings.lock_ms)},
    {"MaxSizeInMegabytes", FIELD_NUMBER, AT(settings.max_megabytes)},
    {"RequiresDuplicateDetection", FIELD_OFF, .fixed = "false"},
    {"RequiresSession", FIELD_OFF, .fixed = "false"},
    {"DefaultMessageTimeToLive", FIELD_OFF, .fixed = FOR_EVER},
    {"DeadLetteringOnMessageExpiration", FIELD_BOOLEAN, AT(settings.dead_letters_expired)},
    {"DuplicateDetectionHistoryTimeWindow", FIELD_DURATION, AT(settings.duplicate_window_ms)},
    {"MaxDeliveryCount", FIELD_NUMBER, AT(settings.max_deliveries)},
    {"EnableBatchedOperations", FIELD_BOOLEAN, AT(settings.batches_operations)},
    {"SizeInBytes", FIELD_COUNT, AT(bytes)},
    {"MessageCount", FIELD_TOTAL},
    {"IsAnonymousAccessible", FIELD_OFF, .fixed = "false"},
    {"AuthorizationRules", FIELD_OFF, .fixed = ""},
    {"Status", FIELD_OFF, .fixed = "Active"},
    {"ForwardTo", FIELD_OFF, .fixed = ""},
    {"CreatedAt", FIELD_TIME, AT(created_ms)},
    {"UpdatedAt", FIELD_TIME, AT(updated_ms)},
    {"AccessedAt", FIELD_TIME, AT(accessed_ms)},
    {"UserMetadata", FIELD_METADATA},
    {"SupportOrdering", FIELD_CONSTANT, .fixed = "true"},
    {"CountDetails", FIELD_COUNT_DETAILS},
    {"AutoDeleteOnIdle", FIELD_OFF, .fixed = FOR_EVER},
    {"EnablePartitioning", FIELD_OFF, .fixed = "false"},
    {"EntityAvailabilityStatus", FIELD_CONSTANT, .fixed = "Available"},
    {"ForwardDeadLetteredMessagesTo", FIELD_OFF, .fixed = ""},
    {"EnableExpress", FIELD_OFF, .fixed = "false"},
    {"MaxMessageSizeInKilobytes", FIELD_NUMBER, AT(settings.max_message_kilobytes)},
};

static bool leaves_off(const struct field *field, struct slice text)
{
    uint64_t ms = 0;
    if (strcmp(field->fixed, FOR_EVER) == 0) {
        return duration_parse(text, &ms) && ms >= AS_GOOD_AS_FOR_EVER_MS;
    }
    return slice_is_nocase(text, field->fixed);
}

static enum rc read_metadata(struct slice text, struct queue_settings *out, struct err *err)
{
    if (text.len > QUEUE_MAX_METADATA_SIZE) {
        return err_set(err, RC_INVALID, "UserMetadata may have %d bytes", QUEUE_MAX_METADATA_SIZE);
    }
    memcpy(out->metadata, text.ptr, text.len + 1);
    return RC_OK;
}

static enum rc read_field(const struct field *field, const struct xml_element *element,
                          struct queue_description *queue, struct err *err)
{
    struct slice text = slice_trim(element->text, " \t\r\n");
    void *value = (char *)queue + field->offset;
    const char *expected = NULL;
    if (text.len == 0 && !element->first_child) {
        return RC_OK;
    }
    switch (field->kind) {
    case FIELD_NUMBER:
        expected = slice_to_u64(text, value) ? NULL : "a whole number";
        break;
    case FIELD_DURATION:
        expected = duration_parse(text, value) ? NULL : "a duration such as PT30S";
        break;
    case FIELD_BOOLEAN:
        *(bool *)value = slice_is_nocase(text, "true");
        expected = *(bool *)value || slice_is_nocase(text, "false") ? NULL : "true or false";
        break;
    case FIELD_METADATA:
        if (!element->first_child) {
            return read_metadata(element->text, &queue->settings, err);
        }
        expected = "text";
        break;
    case FIELD_OFF:
        if (element->first_child || !leaves_off(field, text)) {
            return err_unsupported(err, "the queue setting %s", field->name);
        }
        break;
    default:
        break;
    }
    return expected ? err_set(err, RC_INVALID, "%s must be %s, and is '%.*s'", field->name,
                              expected, SLICE_ARG(text))
                    : RC_OK;
}

enum rc description_read(const struct xml_element *description, struct queue_settings *out,
                         struct err *err)
{
    struct queue_description queue = {.settings = queue_settings_default()};
    for (const struct xml_element *child = description->first_child; child; child = child->next) {
        size_t i = 0;
        while (i < COUNT_OF(fields) && !slice_is(child->name, fields[i].name)) {
            i++;
        }
        if (i == COUNT_OF(fields)) {
            return err_unsupported(err, "the queue setting %.*s", SLICE_ARG(child->name));
        }
        TRY(read_field(&fields[i], child, &queue, err));
    }
    *out = queue.settings;
    return RC_OK;
}

/* The JavaScript SDK needs this prefix, declared by the element's only attribute. */
static void write_count_details(struct buffer *out, const struct queue_description *queue)
{
    const struct {
        const char *name;
        uint64_t count;
    } details[] = {
        {"Active", queue->message_counts[SUBQUEUE_ACTIVE]},
        {"DeadLetter", queue->message_counts[SUBQUEUE_DEAD_LETTERS]},
        {"Scheduled", 0},
        {"Transfer", 0},
        {"TransferDeadLetter", 0},
    };
    buffer_text(out, "<CountDetails "
                     "xmlns:d2p1=\"http://schemas.microsoft.com/netservices/2011/06/servicebus\">");
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        buffer_printf(out, "<d2p1:%sMessageCount>", details[i].name);
        buffer_decimal(out, details[i].count);
        buffer_printf(out, "</d2p1:%sMessageCount>", details[i].name);
    }
    buffer_text(out, "</CountDetails>");
}

static void write_value(struct buffer *text, const struct field *field,
                        const struct queue_description *queue)
{
    const void *value = (const char *)queue + field->offset;
    switch (field->kind) {
    case FIELD_NUMBER:
    case FIELD_COUNT:
        buffer_decimal(text, *(const uint64_t *)value);
        break;
    case FIELD_DURATION:
        duration_write(text, *(const uint64_t *)value);
        break;
    case FIELD_BOOLEAN:
        buffer_text(text, *(const bool *)value ? "true" : "false");
        break;
    case FIELD_METADATA:
        buffer_text(text, queue->settings.metadata);
        break;
    case FIELD_TIME:
        clock_write_iso_date(text, *(const uint64_t *)value);
        break;
    case FIELD_TOTAL:
        buffer_decimal(text, queue->message_counts[SUBQUEUE_ACTIVE] +
                                 queue->message_counts[SUBQUEUE_DEAD_LETTERS]);
        break;
    default:
        buffer_text(text, field->fixed);
    }
}

void description_write(struct buffer *out, const struct queue_description *queue)
{
    buffer_text(out,
                "<QueueDescription "
                "xmlns=\"http://schemas.microsoft.com/netservices/2010/10/servicebus/connect\" "
                "xmlns:i=\"http://www.w3.org/2001/XMLSchema-instance\">");
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++, text.len = 0) {
        write_value(&text, &fields[i], queue);
        if (fields[i].kind == FIELD_COUNT_DETAILS) {
            write_count_details(out, queue);
        } else if (text.len > 0) {
            xml_write_element(out, fields[i].name, buffer_slice(&text));
        }
    }
    buffer_free(&text);
    buffer_text(out, "</QueueDescription>");
}
