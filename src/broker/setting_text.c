#include "broker/setting_text.h"

#include "base/duration.h"

/* .NET's largest TimeSpan, which is how Azure says "never". Anything near it means the same. */
#define FOR_EVER "P10675199DT2H48M5.4775807S"
static const uint64_t AS_GOOD_AS_FOR_EVER_MS = 10675199 * DAY_MS;

enum form {
    FORM_NUMBER,
    FORM_DURATION,
    FORM_BOOLEAN,
    FORM_STATUS,
    FORM_TEXT
};

enum {
    SUBSCRIPTIONS = 1 << ENTITY_SUBSCRIPTION,
    SENT_TO = 1 << ENTITY_QUEUE | 1 << ENTITY_TOPIC,
    RECEIVED_FROM = 1 << ENTITY_QUEUE | SUBSCRIPTIONS,
    FOR_MESSAGES = SENT_TO | SUBSCRIPTIONS,
    HUBS = 1 << ENTITY_HUB,
    GROUPS = 1 << ENTITY_CONSUMER_GROUP,
};

#define AT(member) offsetof(struct entity_settings, member)

static const struct setting {
    const char *name;
    unsigned kinds;
    enum form form;
    size_t offset;
} all_settings[] = {
    {"AutoDeleteOnIdle", FOR_MESSAGES, FORM_DURATION, AT(idle_ms)},
    {"DeadLetteringOnFilterEvaluationExceptions", SUBSCRIPTIONS, FORM_BOOLEAN,
     AT(dead_letters_filter_errors)},
    {"DeadLetteringOnMessageExpiration", RECEIVED_FROM, FORM_BOOLEAN, AT(dead_letters_expired)},
    {"DefaultMessageTimeToLive", FOR_MESSAGES, FORM_DURATION, AT(time_to_live_ms)},
    {"DuplicateDetectionHistoryTimeWindow", SENT_TO, FORM_DURATION, AT(duplicate_window_ms)},
    {"EnableBatchedOperations", FOR_MESSAGES, FORM_BOOLEAN, AT(batches_operations)},
    {"EnableExpress", SENT_TO, FORM_BOOLEAN, AT(express)},
    {"EnablePartitioning", SENT_TO, FORM_BOOLEAN, AT(partitioned)},
    {"ForwardDeadLetteredMessagesTo", RECEIVED_FROM, FORM_TEXT, AT(forward_dead_letters_to)},
    {"ForwardTo", RECEIVED_FROM, FORM_TEXT, AT(forward_to)},
    {"LockDuration", RECEIVED_FROM | GROUPS, FORM_DURATION, AT(lock_ms)},
    {"MaxDeliveryCount", RECEIVED_FROM, FORM_NUMBER, AT(max_deliveries)},
    {"MaxMessageSizeInKilobytes", SENT_TO | HUBS, FORM_NUMBER, AT(max_message_kilobytes)},
    {"MaxSizeInMegabytes", SENT_TO | HUBS, FORM_NUMBER, AT(max_megabytes)},
    {"PartitionCount", HUBS, FORM_NUMBER, AT(partition_count)},
    {"RequiresDuplicateDetection", SENT_TO, FORM_BOOLEAN, AT(detects_duplicates)},
    {"RequiresSession", RECEIVED_FROM, FORM_BOOLEAN, AT(requires_session)},
    {"RetentionSizeInMegabytes", HUBS, FORM_NUMBER, AT(retention_megabytes)},
    {"RetentionTime", HUBS, FORM_DURATION, AT(retention_ms)},
    {"Status", FOR_MESSAGES | HUBS, FORM_STATUS, AT(status)},
    {"SupportOrdering", SENT_TO, FORM_BOOLEAN, AT(supports_ordering)},
    {"UserMetadata", FOR_MESSAGES | HUBS | GROUPS, FORM_TEXT, AT(metadata)},
};

static const char *const status_names[STATUS_COUNT] = {
    [STATUS_ACTIVE] = "Active",
    [STATUS_SEND_DISABLED] = "SendDisabled",
    [STATUS_RECEIVE_DISABLED] = "ReceiveDisabled",
    [STATUS_DISABLED] = "Disabled",
};

const char *entity_status_name(enum entity_status status)
{
    return status_names[status];
}

const struct setting *setting_named(enum entity_kind kind, struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(all_settings); i++) {
        if ((all_settings[i].kinds & 1U << kind) && slice_is_nocase(name, all_settings[i].name)) {
            return &all_settings[i];
        }
    }
    return NULL;
}

static bool read_duration(struct slice text, uint64_t *ms)
{
    if (!duration_parse(text, ms)) {
        return false;
    }
    *ms = *ms >= AS_GOOD_AS_FOR_EVER_MS ? NEVER : *ms;
    return true;
}

static bool read_boolean(struct slice text, bool *flag)
{
    *flag = slice_is_nocase(text, "true");
    return *flag || slice_is_nocase(text, "false");
}

static bool read_status(struct slice text, enum entity_status *status)
{
    for (enum entity_status candidate = 0; candidate < STATUS_COUNT; candidate++) {
        if (slice_is_nocase(text, status_names[candidate])) {
            *status = candidate;
            return true;
        }
    }
    return false;
}

enum rc setting_read(const struct setting *setting, struct slice text,
                     struct entity_settings *settings, struct err *err)
{
    struct slice word = slice_trim(text, " \t\r\n");
    void *value = (char *)settings + setting->offset;
    const char *expected = NULL;
    if (word.len == 0) {
        return RC_OK;
    }
    switch (setting->form) {
    case FORM_NUMBER:
        expected = slice_to_u64(word, value) ? NULL : "a whole number";
        break;
    case FORM_DURATION:
        expected = read_duration(word, value) ? NULL : "a duration such as PT30S";
        break;
    case FORM_BOOLEAN:
        expected = read_boolean(word, value) ? NULL : "true or false";
        break;
    case FORM_STATUS:
        expected =
            read_status(word, value) ? NULL : "Active, Disabled, SendDisabled or ReceiveDisabled";
        break;
    case FORM_TEXT:
        *(struct slice *)value = text;
        break;
    }
    if (expected) {
        return err_set(err, RC_INVALID, "%s must be %s, and is '%.*s'", setting->name, expected,
                       SLICE_ARG(word));
    }
    return RC_OK;
}

void setting_write(struct buffer *out, const struct setting *setting,
                   const struct entity_settings *settings)
{
    const void *value = (const char *)settings + setting->offset;
    switch (setting->form) {
    case FORM_NUMBER:
        buffer_decimal(out, *(const uint64_t *)value);
        break;
    case FORM_DURATION:
        if (*(const uint64_t *)value == NEVER) {
            buffer_text(out, FOR_EVER);
        } else {
            duration_write(out, *(const uint64_t *)value);
        }
        break;
    case FORM_BOOLEAN:
        buffer_text(out, *(const bool *)value ? "true" : "false");
        break;
    case FORM_STATUS:
        buffer_text(out, status_names[settings->status]);
        break;
    case FORM_TEXT:
        buffer_append(out, *(const struct slice *)value);
        break;
    }
}

void setting_copy(const struct setting *setting, const struct entity_settings *from,
                  struct entity_settings *to)
{
    static const size_t sizes[] = {
        [FORM_NUMBER] = sizeof(uint64_t),   [FORM_DURATION] = sizeof(uint64_t),
        [FORM_BOOLEAN] = sizeof(bool),      [FORM_STATUS] = sizeof(enum entity_status),
        [FORM_TEXT] = sizeof(struct slice),
    };
    memcpy((char *)to + setting->offset, (const char *)from + setting->offset,
           sizes[setting->form]);
}

const char *setting_name(const struct setting *setting)
{
    return setting->name;
}
