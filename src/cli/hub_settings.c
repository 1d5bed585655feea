#include "cli/hub_settings.h"

#include "broker/setting_text.h"

static const struct {
    const char *option;
    const char *element;
} settings[] = {
    {"partitions", "PartitionCount"},
    {"retention", "RetentionTime"},
    {"retention-size", "RetentionSizeInMegabytes"},
    {"max-event-size", "MaxMessageSizeInKilobytes"},
    {"dead-letter-size", "MaxSizeInMegabytes"},
    {"status", "Status"},
    {"metadata", "UserMetadata"},
};

/* An update that left these out would reset them. The server keeps the others. */
static const char *const sent_back[] = {"AuthorizationRules", "Status", "UserMetadata"};

bool hub_option_is_setting(const char *option)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcmp(settings[i].option, option) == 0) {
            return true;
        }
    }
    return false;
}

/* Turns a duration such as "12h" into ISO 8601, and leaves any other text as it is. */
static struct slice iso_duration(struct slice text, struct arena *arena)
{
    static const struct {
        const char *suffix;
        const char *prefix;
        char designator;
    } units[] = {{"d", "P", 'D'}, {"h", "PT", 'H'}, {"m", "PT", 'M'}, {"s", "PT", 'S'}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        struct slice digits = text;
        uint64_t count = 0;
        if (slice_strip_suffix(&digits, units[i].suffix) && slice_to_u64(digits, &count)) {
            char *iso =
                mem_printf("%s%.*s%c", units[i].prefix, SLICE_ARG(digits), units[i].designator);
            text = arena_copy(arena, slice_from(iso));
            free(iso);
            break;
        }
    }
    return text;
}

/* The server would refuse a bad value too, but could not name the option. */
static enum rc write_options(struct buffer *out, const struct arguments *arguments,
                             struct arena *arena, struct err *err)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct slice value = slice_from(argument(arguments, settings[i].option));
        if (!value.ptr) {
            continue;
        }
        if (strcmp(settings[i].option, "retention") == 0) {
            value = iso_duration(value, arena);
        }
        const struct setting *setting = setting_named(ENTITY_HUB, slice_from(settings[i].element));
        struct entity_settings trial = entity_settings_default(ENTITY_HUB);
        if (setting_read(setting, value, &trial, err) != RC_OK ||
            entity_settings_check(&trial, err) != RC_OK) {
            return err_wrap(err, "--%s", settings[i].option);
        }
        xml_write_element(out, settings[i].element, value);
    }
    return RC_OK;
}

static bool is_changed(const struct arguments *arguments, const char *element)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcmp(settings[i].element, element) == 0) {
            return argument(arguments, settings[i].option) != NULL;
        }
    }
    return false;
}

static void write_tree(struct buffer *out, const struct xml_element *element)
{
    buffer_printf(out, "<%s>", element->name.ptr);
    xml_write_text(out, element->text);
    for (const struct xml_element *child = element->first_child; child; child = child->next) {
        write_tree(out, child);
    }
    buffer_printf(out, "</%s>", element->name.ptr);
}

enum rc hub_settings_write(const struct arguments *arguments, const struct xml_element *current,
                           struct arena *arena, const char **out, struct err *err)
{
    struct buffer xml = {0};
    enum rc rc = write_options(&xml, arguments, arena, err);
    if (rc == RC_OK && current && xml.len == 0) {
        rc = err_set(err, RC_USAGE, "give a setting to change; see holdfast hub --help");
    }
    for (size_t i = 0; i < COUNT_OF(sent_back); i++) {
        const struct xml_element *element = xml_child(current, sent_back[i]);
        if (element && !is_changed(arguments, sent_back[i])) {
            write_tree(&xml, element);
        }
    }
    *out = xml.len > 0 ? arena_copy(arena, buffer_slice(&xml)).ptr : "";
    buffer_free(&xml);
    return rc;
}
