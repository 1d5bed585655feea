#include "servicebus/atom/entity_xml.h"

#include "broker/setting_text.h"
#include "servicebus/atom/access_xml.h"
#include "servicebus/atom/elements.h"
#include "servicebus/atom/layouts.h"
#include "servicebus/atom/rule_xml.h"

/* The days in .NET's largest TimeSpan, which is how Azure says "for ever". */
static const uint64_t MAX_RETENTION_DAYS = 10675199;

/* Of the elements that are not settings. */
enum form {
    FORM_FIXED,
    FORM_ACCESS_RULES,
    FORM_DEFAULT_RULE,
    FORM_RETENTION_DAYS,
    /* Reported, and skipped when a client sends them back. */
    FORM_TIME,
    FORM_BYTES,
    FORM_MESSAGE_COUNT,
    FORM_COUNT_DETAILS,
    FORM_SUBSCRIPTION_COUNT,
    FORM_DEAD_LETTER_COUNT,
    FORM_PARTITION_IDS,
};

#define AT(member) offsetof(struct entity_description, member)

static const struct special {
    const char *name;
    enum form form;
    const char *fixed;
    size_t offset;
} specials[] = {
    {"AccessedAt", FORM_TIME, .offset = AT(accessed_ms)},
    {"AuthorizationRules", FORM_ACCESS_RULES},
    {"CountDetails", FORM_COUNT_DETAILS},
    {"CreatedAt", FORM_TIME, .offset = AT(created_ms)},
    {"DeadLetterMessageCount", FORM_DEAD_LETTER_COUNT},
    {"DefaultRuleDescription", FORM_DEFAULT_RULE},
    {"EnableSubscriptionPartitioning", FORM_FIXED, "false"},
    {"EntityAvailabilityStatus", FORM_FIXED, "Available"},
    {"FilteringMessagesBeforePublishing", FORM_FIXED, "false"},
    {"IsAnonymousAccessible", FORM_FIXED, "false"},
    {"MessageCount", FORM_MESSAGE_COUNT},
    {"MessageRetentionInDays", FORM_RETENTION_DAYS},
    {"PartitionIds", FORM_PARTITION_IDS},
    {"SizeInBytes", FORM_BYTES},
    {"SubscriptionCount", FORM_SUBSCRIPTION_COUNT},
    {"UpdatedAt", FORM_TIME, .offset = AT(updated_ms)},
};

/* NULL for a setting. */
static const struct special *special_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(specials); i++) {
        if (strcmp(specials[i].name, name) == 0) {
            return &specials[i];
        }
    }
    return NULL;
}

static enum rc read_kind(const struct xml_element *description, struct entity_op *entity,
                         struct err *err)
{
    const char *expected = "QueueDescription, TopicDescription or EventHubDescription";
    for (enum entity_kind kind = 0; kind < ENTITY_KINDS; kind++) {
        if (!entity_name_suits(entity->name, kind)) {
            continue;
        }
        if (slice_is(description->name, layout_of(kind)->name)) {
            entity->kind = kind;
            return RC_OK;
        }
        if (entity_kind_has_parent(kind)) {
            expected = layout_of(kind)->name;
        }
    }
    return err_set(err, RC_INVALID, "this path takes a %s, not a %.*s", expected,
                   SLICE_ARG(description->name));
}

static bool has_value(const struct xml_element *description, const char *name)
{
    const struct xml_element *element = xml_child(description, name);
    return element && slice_trim(element->text, XML_WHITE_SPACE).len > 0;
}

/* Rounded up. */
static uint64_t retention_days(const struct entity_settings *settings)
{
    return (min_u64(settings->retention_ms, MAX_RETENTION_DAYS * DAY_MS) + DAY_MS - 1) / DAY_MS;
}

/* Call once RetentionTime has been read. A client that changes one of the two, and sends the other
 * back as it was, is told so. */
static enum rc read_retention_days(const struct xml_element *description,
                                   struct entity_settings *settings, struct err *err)
{
    struct slice word;
    uint64_t days = 0;
    TRY(element_word(xml_child(description, "MessageRetentionInDays"), &word, err));
    if (word.len == 0) {
        return RC_OK;
    }
    if (!slice_to_u64(word, &days) || days == 0) {
        return err_set(err, RC_INVALID,
                       "MessageRetentionInDays must be a whole number above zero, and is '%.*s'",
                       SLICE_ARG(word));
    }
    if (!has_value(description, "RetentionTime")) {
        settings->retention_ms = days < MAX_RETENTION_DAYS ? days * DAY_MS : NEVER;
    } else if (days != retention_days(settings)) {
        return err_set(err, RC_INVALID,
                       "MessageRetentionInDays and RetentionTime disagree; give only one of them");
    }
    return RC_OK;
}

static void note_kept_settings(const struct xml_element *description, struct arena *arena,
                               struct entity_op *entity)
{
    const struct layout *layout = layout_of(entity->kind);
    const struct setting **kept = arena_alloc(arena, layout->kept_count * sizeof(void *));
    for (size_t i = 0; i < layout->kept_count; i++) {
        const char *name = layout->kept[i];
        bool given_in_days =
            strcmp(name, "RetentionTime") == 0 && has_value(description, "MessageRetentionInDays");
        if (!has_value(description, name) && !given_in_days) {
            kept[entity->kept_count++] = setting_named(entity->kind, slice_from(name));
        }
    }
    entity->kept = kept;
}

static enum rc read_default_rule(const struct xml_element *element, struct arena *arena,
                                 struct entity_op *entity, struct err *err)
{
    if (entity->action != ADMINISTER_CREATE) {
        return err_set(err, RC_INVALID,
                       "DefaultRuleDescription is only for a new subscription; update the rule");
    }
    struct rule_definition *rule = ARENA_NEW(arena, struct rule_definition);
    rule->name = SLICE(DEFAULT_RULE_NAME);
    entity->rules = rule;
    entity->rule_count = 1;
    return rule_xml_read(element, arena, rule, err);
}

static enum rc read_element(const struct xml_element *element, struct arena *arena,
                            struct entity_op *entity, struct err *err)
{
    const struct special *special = special_named(element->name.ptr);
    if (!special) {
        struct slice text;
        TRY(element_text(element, &text, err));
        return setting_read(setting_named(entity->kind, element->name), text, &entity->settings,
                            err);
    }
    switch (special->form) {
    case FORM_FIXED:
        return element_check_fixed(element, special->fixed, err);
    case FORM_ACCESS_RULES:
        return access_xml_read(element, arena, &entity->settings.access, err);
    case FORM_DEFAULT_RULE:
        return read_default_rule(element, arena, entity, err);
    default:
        return RC_OK;
    }
}

enum rc entity_xml_read(const struct xml_element *description, struct arena *arena,
                        struct entity_op *entity, struct err *err)
{
    TRY(read_kind(description, entity, err));
    const struct layout *layout = layout_of(entity->kind);
    const struct xml_element **found = arena_alloc(arena, layout->count * sizeof(void *));
    TRY(element_fields(description, layout->elements, layout->count, found, err));
    entity->settings = entity_settings_default(entity->kind);
    for (size_t i = 0; i < layout->count; i++) {
        if (found[i]) {
            TRY(read_element(found[i], arena, entity, err));
        }
    }
    note_kept_settings(description, arena, entity);
    return read_retention_days(description, &entity->settings, err);
}

/* The JavaScript SDK needs the prefix to be declared by the element's only attribute. */
static void write_count_details(struct buffer *out, const struct message_counts *counts)
{
    buffer_text(out, "<CountDetails "
                     "xmlns:d2p1=\"http://schemas.microsoft.com/netservices/2011/06/servicebus\">");
    element_write_number(out, "d2p1:ActiveMessageCount", counts->active);
    element_write_number(out, "d2p1:DeadLetterMessageCount", counts->dead_letters);
    element_write_number(out, "d2p1:ScheduledMessageCount", counts->scheduled);
    /* A message is forwarded within one commit, so none is ever on its way. */
    element_write_number(out, "d2p1:TransferMessageCount", 0);
    element_write_number(out, "d2p1:TransferDeadLetterMessageCount", counts->transfer_dead_letters);
    buffer_text(out, "</CountDetails>");
}

static void write_partition_ids(struct buffer *out, uint64_t count)
{
    buffer_text(out, "<PartitionIds "
                     "xmlns:d2p1=\"http://schemas.microsoft.com/2003/10/Serialization/Arrays\">");
    for (uint64_t id = 0; id < count; id++) {
        element_write_number(out, "d2p1:string", id);
    }
    buffer_text(out, "</PartitionIds>");
}

static uint64_t total_of(const struct message_counts *counts)
{
    return counts->active + counts->scheduled + counts->dead_letters +
           counts->transfer_dead_letters;
}

static void write_special(struct buffer *out, const struct special *special,
                          const struct entity_description *entity)
{
    const void *member = (const char *)entity + special->offset;
    switch (special->form) {
    case FORM_FIXED:
        xml_write_element(out, special->name, slice_from(special->fixed));
        break;
    case FORM_ACCESS_RULES:
        access_xml_write(out, &entity->settings.access);
        break;
    case FORM_DEFAULT_RULE:
        break;
    case FORM_RETENTION_DAYS:
        element_write_number(out, special->name, retention_days(&entity->settings));
        break;
    case FORM_TIME:
        element_write_date(out, special->name, *(const uint64_t *)member);
        break;
    case FORM_BYTES:
        element_write_number(out, special->name, entity->bytes);
        break;
    case FORM_MESSAGE_COUNT:
        element_write_number(out, special->name, total_of(&entity->counts));
        break;
    case FORM_COUNT_DETAILS:
        write_count_details(out, &entity->counts);
        break;
    case FORM_SUBSCRIPTION_COUNT:
        element_write_number(out, special->name, entity->subscription_count);
        break;
    case FORM_DEAD_LETTER_COUNT:
        element_write_number(out, special->name, entity->counts.dead_letters);
        break;
    case FORM_PARTITION_IDS:
        write_partition_ids(out, entity->settings.partition_count);
        break;
    }
}

void entity_xml_write(struct buffer *out, const struct entity_description *entity)
{
    const struct layout *layout = layout_of(entity->kind);
    struct buffer text = {0};
    element_open_description(out, layout->name);
    for (size_t i = 0; i < layout->count; i++) {
        const char *name = layout->elements[i];
        const struct special *special = special_named(name);
        if (special) {
            write_special(out, special, entity);
            continue;
        }
        text.len = 0;
        setting_write(&text, setting_named(entity->kind, slice_from(name)), &entity->settings);
        if (text.len > 0) {
            xml_write_element(out, name, buffer_slice(&text));
        }
    }
    buffer_printf(out, "</%s>", layout->name);
    buffer_free(&text);
}
