#include "cli/hub_report.h"

#include "base/terminal.h"
#include "cli/rows.h"

enum {
    LABEL_WIDTH = 28
};

/* A member of a JSON object, and the element of a description that it comes from. */
struct field {
    const char *name;
    const char *element;
    bool is_number;
};

/* Each ends with a zeroed entry. */
static const struct field hub_fields[] = {
    {"partitionCount", "PartitionCount", true},
    {"retentionTime", "RetentionTime"},
    {"retentionSizeInMegabytes", "RetentionSizeInMegabytes", true},
    {"status", "Status"},
    {"createdAt", "CreatedAt"},
    {0},
};
static const struct field further_hub_fields[] = {
    {"updatedAt", "UpdatedAt"},
    {"maxMessageSizeInKilobytes", "MaxMessageSizeInKilobytes", true},
    {"maxSizeInMegabytes", "MaxSizeInMegabytes", true},
    {"userMetadata", "UserMetadata"},
    {0},
};
static const struct field group_fields[] = {
    {"deadLetterCount", "DeadLetterMessageCount", true},
    {"createdAt", "CreatedAt"},
    {0},
};
static const struct field partition_fields[] = {
    {"beginSequenceNumber", "BeginSequenceNumber", true},
    {"endSequenceNumber", "EndSequenceNumber", true},
    {"lastEnqueuedTimeUtc", "LastEnqueuedTimeUtc"},
    {0},
};

static void write_fields(struct buffer *out, const struct remote_entry *entry,
                         const struct field *fields)
{
    for (const struct field *field = fields; field->name; field++) {
        const struct xml_element *element = xml_child(entry->description, field->element);
        json_write_name(out, field->name);
        if (!element) {
            buffer_text(out, "null");
        } else if (field->is_number) {
            buffer_append(out, element->text);
        } else {
            json_write_string(out, element->text);
        }
    }
}

static void open_object(struct buffer *out, const char *label, const struct remote_entry *entry)
{
    buffer_byte(out, '{');
    json_write_name(out, label);
    json_write_string(out, entry->name);
}

static void write_array(struct buffer *out, const struct list *entries, const char *label,
                        const struct field *fields)
{
    buffer_byte(out, '[');
    LIST_EACH (node, entries) {
        const struct remote_entry *entry = CONTAINER_OF(node, struct remote_entry, in_list);
        json_write_separator(out);
        open_object(out, label, entry);
        write_fields(out, entry, fields);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
}

/* A line for each single value of an object, and a table for each of its arrays. */
static enum rc print_members(const struct json *object, struct err *err)
{
    for (uint32_t i = 0; i < object->count; i++) {
        const struct json_member *member = &object->members[i];
        if (member->value.type == JSON_ARRAY) {
            printf("\n%.*s\n", SLICE_ARG(member->name));
            TRY(rows_print(&member->value, false, err));
        } else if (member->value.type != JSON_NULL) {
            struct buffer value = {0};
            terminal_escape(&value, member->value.text);
            printf("%-*.*s%.*s\n", LABEL_WIDTH, SLICE_ARG(member->name),
                   SLICE_ARG(buffer_slice(&value)));
            buffer_free(&value);
        }
    }
    return RC_OK;
}

/* Takes an array or an object as JSON, and frees it. */
static enum rc print(struct buffer *text, bool as_json, struct err *err)
{
    struct arena arena = {0};
    struct json report;
    enum rc rc = json_parse(buffer_slice(text), &arena, &report, err);
    if (rc == RC_OK && report.type == JSON_ARRAY) {
        rc = rows_print(&report, as_json, err);
    } else if (rc == RC_OK && as_json) {
        printf("%.*s\n", SLICE_ARG(buffer_slice(text)));
    } else if (rc == RC_OK) {
        rc = print_members(&report, err);
    }
    arena_free(&arena);
    buffer_free(text);
    return rc;
}

enum rc hub_report_list(const struct list *hubs, bool as_json, struct err *err)
{
    struct buffer text = {0};
    write_array(&text, hubs, "name", hub_fields);
    return print(&text, as_json, err);
}

enum rc hub_report_details(const struct hub_details *details, bool as_json, struct err *err)
{
    struct buffer text = {0};
    open_object(&text, "name", &details->hub);
    write_fields(&text, &details->hub, hub_fields);
    write_fields(&text, &details->hub, further_hub_fields);
    json_write_name(&text, "consumerGroups");
    write_array(&text, &details->groups, "name", group_fields);
    json_write_name(&text, "partitions");
    write_array(&text, &details->partitions, "id", partition_fields);
    buffer_byte(&text, '}');
    return print(&text, as_json, err);
}
