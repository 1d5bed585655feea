#include "broker/settings.h"

#include <ctype.h>
#include <inttypes.h>

static const uint64_t MAX_LOCK_MS = 5 * MINUTE_MS;
static const uint64_t MIN_IDLE_MS = 5 * MINUTE_MS;
static const uint64_t DEFAULT_DUPLICATE_WINDOW_MS = 10 * MINUTE_MS;
static const uint64_t DEFAULT_RETENTION_MS = 7 * DAY_MS;
static const uint64_t MAX_DUPLICATE_WINDOW_MS = 7 * DAY_MS;

enum {
    DEFAULT_DELIVERIES = 10,
    DEFAULT_MEGABYTES = 1024,
    DEFAULT_PARTITIONS = 4,
    MAX_PARTITIONS = 1024,
    DEFAULT_EVENT_KILOBYTES = 1024,
    MAX_KEY_SIZE = 256, /* Also of a key's name. */
};

struct entity_settings entity_settings_default(enum entity_kind kind)
{
    return (struct entity_settings){
        .time_to_live_ms = NEVER,
        .idle_ms = NEVER,
        .max_megabytes = DEFAULT_MEGABYTES,
        .max_message_kilobytes =
            kind == ENTITY_HUB ? DEFAULT_EVENT_KILOBYTES : DEFAULT_MESSAGE_KILOBYTES,
        .duplicate_window_ms = DEFAULT_DUPLICATE_WINDOW_MS,
        .lock_ms = MINUTE_MS,
        .max_deliveries = DEFAULT_DELIVERIES,
        .dead_letters_filter_errors = kind == ENTITY_SUBSCRIPTION,
        .partition_count = DEFAULT_PARTITIONS,
        .retention_ms = DEFAULT_RETENTION_MS,
        .batches_operations = true,
        .supports_ordering = true,
    };
}

const char *entity_kind_name(enum entity_kind kind)
{
    static const char *const names[ENTITY_KINDS] = {"queue", "topic", "subscription", "hub",
                                                    "consumer group"};
    return names[kind];
}

static enum rc check_range(const char *name, uint64_t value, uint64_t max, const char *unit,
                           struct err *err)
{
    if (value == 0 || value > max) {
        return err_set(err, RC_INVALID, "%s must be from 1 to %" PRIu64 "%s", name, max, unit);
    }
    return RC_OK;
}

static enum rc check_access_rule(const struct access_rule *rule, struct err *err)
{
    if (rule->name.len == 0 || rule->name.len > MAX_KEY_SIZE ||
        !slice_is_alphanumeric_or(rule->name, "._-")) {
        return err_set(err, RC_INVALID, "its name must have 1 to %d letters, digits and . _ -",
                       MAX_KEY_SIZE);
    }
    if (rule->primary_key.len == 0 ||
        max_u64(rule->primary_key.len, rule->secondary_key.len) > MAX_KEY_SIZE) {
        return err_set(err, RC_INVALID, "its keys must have 1 to %d characters", MAX_KEY_SIZE);
    }
    if (rule->rights == 0) {
        return err_set(err, RC_INVALID, "it must have at least one right");
    }
    if ((rule->rights & RIGHT_MANAGE) && rule->rights != ALL_RIGHTS) {
        return err_set(err, RC_INVALID, "the right Manage needs Send and Listen too");
    }
    return RC_OK;
}

enum rc access_rules_check(const struct access_rules *access, struct err *err)
{
    for (size_t i = 0; i < access->count; i++) {
        struct slice name = access->rules[i].name;
        if (check_access_rule(&access->rules[i], err) != RC_OK) {
            return err_wrap(err, "the authorization rule '%.*s'", SLICE_ARG(name));
        }
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (slice_equal_nocase(access->rules[earlier].name, name)) {
                return err_set(err, RC_INVALID, "two authorization rules are named '%.*s'",
                               SLICE_ARG(name));
            }
        }
    }
    return RC_OK;
}

enum rc entity_settings_check(const struct entity_settings *settings, struct err *err)
{
    TRY(check_range("LockDuration", settings->lock_ms, MAX_LOCK_MS, " milliseconds", err));
    TRY(check_range("MaxDeliveryCount", settings->max_deliveries, INT32_MAX, "", err));
    TRY(check_range("MaxSizeInMegabytes", settings->max_megabytes, INT32_MAX, "", err));
    TRY(check_range("MaxMessageSizeInKilobytes", settings->max_message_kilobytes,
                    MAX_MESSAGE_KILOBYTES, "", err));
    TRY(check_range("PartitionCount", settings->partition_count, MAX_PARTITIONS, "", err));
    if (settings->retention_ms < SECOND_MS) {
        return err_set(err, RC_INVALID, "RetentionTime must be at least a second");
    }
    if (settings->retention_megabytes > INT32_MAX) {
        return err_set(err, RC_INVALID, "RetentionSizeInMegabytes may be at most %d", INT32_MAX);
    }
    if (settings->duplicate_window_ms == 0 ||
        settings->duplicate_window_ms > MAX_DUPLICATE_WINDOW_MS) {
        return err_set(err, RC_INVALID,
                       "DuplicateDetectionHistoryTimeWindow must be above zero and at most 7 days");
    }
    if (settings->time_to_live_ms == 0) {
        return err_set(err, RC_INVALID, "DefaultMessageTimeToLive must be above zero");
    }
    if (settings->idle_ms < MIN_IDLE_MS) {
        return err_set(err, RC_INVALID, "AutoDeleteOnIdle must be at least 5 minutes");
    }
    if (settings->metadata.len > ENTITY_MAX_METADATA_SIZE) {
        return err_set(err, RC_INVALID, "UserMetadata may have %d bytes", ENTITY_MAX_METADATA_SIZE);
    }
    if (settings->requires_session && settings->forward_to.len > 0) {
        return err_set(err, RC_INVALID, "ForwardTo cannot be combined with RequiresSession");
    }
    return access_rules_check(&settings->access, err);
}

const char *entity_settings_fixed_change(const struct entity_settings *before,
                                         const struct entity_settings *after)
{
    if (before->requires_session != after->requires_session) {
        return "RequiresSession";
    }
    if (before->detects_duplicates != after->detects_duplicates) {
        return "RequiresDuplicateDetection";
    }
    if (before->partition_count != after->partition_count) {
        return "PartitionCount";
    }
    return before->partitioned != after->partitioned ? "EnablePartitioning" : NULL;
}

const char *entity_settings_own_target(enum entity_kind kind, struct slice own,
                                       const struct entity_settings *settings)
{
    if (slice_equal_nocase(settings->forward_to, own)) {
        return "ForwardTo";
    }
    bool loops = kind == ENTITY_QUEUE && slice_equal_nocase(settings->forward_dead_letters_to, own);
    return loops ? "ForwardDeadLetteredMessagesTo" : NULL;
}

bool entity_segment_is_reserved(struct slice segment)
{
    return slice_is_nocase(segment, "Subscriptions") ||
           slice_is_nocase(segment, "ConsumerGroups") || slice_is_nocase(segment, "Partitions");
}

static enum rc refuse_reserved_segments(struct slice name, struct err *err)
{
    slice_cut(&name, '/');
    while (name.len > 0) {
        struct slice segment = slice_cut(&name, '/');
        if (entity_segment_is_reserved(segment)) {
            return err_set(err, RC_INVALID, "an entity's name cannot contain '/%.*s'",
                           SLICE_ARG(segment));
        }
    }
    return RC_OK;
}

enum rc entity_name_check(enum entity_kind kind, struct slice name, struct err *err)
{
    if (entity_is_default_group(kind, name)) {
        return RC_OK;
    }
    bool is_child = entity_kind_has_parent(kind);
    bool takes_slashes = kind == ENTITY_QUEUE || kind == ENTITY_TOPIC;
    size_t max_size = is_child ? SUBSCRIPTION_MAX_NAME_SIZE : ENTITY_MAX_NAME_SIZE;
    if (name.len == 0 || name.len > max_size ||
        !slice_is_alphanumeric_or(name, takes_slashes ? "._-~/" : "._-~") ||
        !isalnum(name.ptr[0]) || !isalnum(name.ptr[name.len - 1])) {
        return err_set(err, RC_INVALID,
                       "a %s's name has 1 to %zu letters, digits and . _ - ~%s, and starts and "
                       "ends with a letter or digit; '%.*s' does not",
                       entity_kind_name(kind), max_size, takes_slashes ? " /" : "",
                       SLICE_ARG(name));
    }
    return refuse_reserved_segments(name, err);
}

enum rc rule_name_check(struct slice name, struct err *err)
{
    if (slice_trim(name, ". ").len == 0 || name.len > SUBSCRIPTION_MAX_NAME_SIZE ||
        !slice_is_alphanumeric_or(name, "._-~$+=:,!() ")) {
        return err_set(err, RC_INVALID,
                       "a rule's name has 1 to %d letters, digits, spaces and "
                       ". _ - ~ $ + = : , ! ( ); '%.*s' does not",
                       SUBSCRIPTION_MAX_NAME_SIZE, SLICE_ARG(name));
    }
    return RC_OK;
}

void access_rules_put(struct buffer *out, const struct access_rules *access)
{
    put_varint(out, access->count);
    for (size_t i = 0; i < access->count; i++) {
        put_sized(out, access->rules[i].name);
        put_sized(out, access->rules[i].primary_key);
        put_sized(out, access->rules[i].secondary_key);
        put_varint(out, access->rules[i].rights);
    }
}

void access_rules_take(struct reader *reader, struct access_rules *out)
{
    out->count = take_below(reader, MAX_ACCESS_RULES + 1);
    for (size_t i = 0; i < out->count; i++) {
        out->rules[i].name = take_sized(reader);
        out->rules[i].primary_key = take_sized(reader);
        out->rules[i].secondary_key = take_sized(reader);
        out->rules[i].rights = (unsigned)take_below(reader, ALL_RIGHTS + 1);
    }
}

#define AT(member) offsetof(struct entity_settings, member)

/* The stored form is the status, these three lists, the access rules, and the hubs' numbers. */
static const size_t stored_numbers[] = {
    AT(time_to_live_ms),     AT(idle_ms),
    AT(max_megabytes),       AT(max_message_kilobytes),
    AT(duplicate_window_ms), AT(lock_ms),
    AT(max_deliveries),      AT(partition_count),
    AT(retention_ms),        AT(retention_megabytes),
};
static const size_t stored_flags[] = {
    AT(detects_duplicates),
    AT(partitioned),
    AT(requires_session),
    AT(dead_letters_expired),
    AT(dead_letters_filter_errors),
    AT(batches_operations),
    AT(express),
    AT(supports_ordering),
};
static const size_t stored_texts[] = {AT(metadata), AT(forward_to), AT(forward_dead_letters_to)};

static void *member_at(const struct entity_settings *settings, size_t offset)
{
    return (char *)settings + offset;
}

void entity_settings_put(struct buffer *out, const struct entity_settings *settings)
{
    put_varint(out, settings->status);
    for (size_t i = 0; i < COUNT_OF(stored_numbers); i++) {
        put_varint(out, *(uint64_t *)member_at(settings, stored_numbers[i]));
    }
    for (size_t i = 0; i < COUNT_OF(stored_flags); i++) {
        put_varint(out, *(bool *)member_at(settings, stored_flags[i]));
    }
    for (size_t i = 0; i < COUNT_OF(stored_texts); i++) {
        put_sized(out, *(struct slice *)member_at(settings, stored_texts[i]));
    }
    access_rules_put(out, &settings->access);
}

void entity_settings_take(struct reader *reader, struct entity_settings *out)
{
    *out = (struct entity_settings){0};
    out->status = (enum entity_status)take_below(reader, STATUS_COUNT);
    for (size_t i = 0; i < COUNT_OF(stored_numbers); i++) {
        *(uint64_t *)member_at(out, stored_numbers[i]) = take_varint(reader);
    }
    for (size_t i = 0; i < COUNT_OF(stored_flags); i++) {
        *(bool *)member_at(out, stored_flags[i]) = take_varint(reader) != 0;
    }
    for (size_t i = 0; i < COUNT_OF(stored_texts); i++) {
        *(struct slice *)member_at(out, stored_texts[i]) = take_sized(reader);
    }
    access_rules_take(reader, &out->access);
}
