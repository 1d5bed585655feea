/* read_databases.c: databases and containers. Their policies are Cosmos DB's own, so this only
 * respells them and leaves their meaning to documents/settings.c. */
#include "settings/reading.h"

enum {
    MAX_SHAPE_MEMBERS = 5,
    /* Version 1 hashes only the first 100 characters of a key. */
    NEW_CONTAINER_HASH_VERSION = 2,
};

/* How a member is spelled, and what it holds. */
struct shape {
    const char *name;
    enum node_type type;
    unsigned lists;              /* How many lists deep its values are. */
    const struct shape *members; /* Of an object. Ends with a zeroed entry. */
};

static const struct shape path_rule[] = {{"path", NODE_STRING}, {0}};
static const struct shape composite_part[] = {{"path", NODE_STRING}, {"order", NODE_STRING}, {0}};
static const struct shape indexing_policy[] = {
    {"indexingMode", NODE_STRING},
    {"automatic", NODE_BOOLEAN},
    {"includedPaths", NODE_OBJECT, 1, path_rule},
    {"excludedPaths", NODE_OBJECT, 1, path_rule},
    {"compositeIndexes", NODE_OBJECT, 2, composite_part},
    {0},
};
static const struct shape unique_key[] = {{"paths", NODE_STRING, 1}, {0}};
static const struct shape unique_key_policy[] = {{"uniqueKeys", NODE_OBJECT, 1, unique_key}, {0}};
static const struct shape conflict_policy[] = {
    {"mode", NODE_STRING}, {"conflictResolutionPath", NODE_STRING}, {0}};
static const struct shape partition_key[] = {
    {"paths", NODE_STRING, 1}, {"kind", NODE_STRING}, {"version", NODE_NUMBER}, {0}};

static const struct shape container_policies[] = {
    {"indexingPolicy", NODE_OBJECT, 0, indexing_policy},
    {"uniqueKeyPolicy", NODE_OBJECT, 0, unique_key_policy},
    {"conflictResolutionPolicy", NODE_OBJECT, 0, conflict_policy},
    {"defaultTtl", NODE_NUMBER},
};

static enum rc write_shaped(struct buffer *out, const struct node *source, struct shape shape,
                            struct err *err);

static enum rc write_object(struct buffer *out, const struct node *source,
                            const struct shape *members, struct err *err)
{
    const char *known[MAX_SHAPE_MEMBERS + 1] = {0};
    for (size_t i = 0; members[i].name; i++) {
        known[i] = members[i].name;
    }
    TRY(node_check_members(source, known, err));
    buffer_byte(out, '{');
    for (const struct shape *member = members; member->name; member++) {
        const struct node *value = node_get(source, member->name);
        if (value) {
            json_write_name(out, member->name);
            TRY(write_shaped(out, value, *member, err));
        }
    }
    buffer_byte(out, '}');
    return RC_OK;
}

static enum rc write_list(struct buffer *out, const struct node *source, struct shape item_shape,
                          struct err *err)
{
    TRY(node_check_list(source, err));
    buffer_byte(out, '[');
    NODE_EACH (item, source) {
        json_write_separator(out);
        TRY(write_shaped(out, item, item_shape, err));
    }
    buffer_byte(out, ']');
    return RC_OK;
}

static enum rc write_integer(struct buffer *out, const struct node *source, struct err *err)
{
    struct slice digits = slice_trim(source->text, " ");
    uint64_t magnitude = 0;
    buffer_text(out, slice_strip_prefix(&digits, "-") ? "-" : "");
    if (!slice_to_u64(digits, &magnitude)) {
        return node_refuse(source, err, "it must be a whole number");
    }
    buffer_decimal(out, magnitude);
    return RC_OK;
}

static enum rc write_shaped(struct buffer *out, const struct node *source, struct shape shape,
                            struct err *err)
{
    if (shape.lists > 0) {
        shape.lists--;
        return write_list(out, source, shape, err);
    }
    if (shape.type == NODE_OBJECT) {
        return write_object(out, source, shape.members, err);
    }
    if (shape.type == NODE_NUMBER) {
        return write_integer(out, source, err);
    }
    if (shape.type == NODE_BOOLEAN) {
        bool flag = false;
        TRY(node_read_flag(source, &flag, err));
        buffer_text(out, flag ? "true" : "false");
        return RC_OK;
    }
    struct slice text;
    TRY(node_read_text(source, &text, err));
    json_write_string(out, text);
    return RC_OK;
}

/* One path or a list of them is short for the object, with the version that the container has. */
static enum rc write_partition_key(struct buffer *out, const struct node *source,
                                   const struct json *current, struct err *err)
{
    if (source->type == NODE_OBJECT) {
        return write_object(out, source, partition_key, err);
    }
    bool is_list = source->type == NODE_LIST;
    buffer_text(out, is_list ? "{\"paths\":" : "{\"paths\":[");
    TRY(write_shaped(out, source, (struct shape){.type = NODE_STRING, .lists = is_list}, err));
    buffer_text(out, is_list ? "" : "]");
    if (source->count > 1) {
        buffer_text(out, ",\"kind\":\"MultiHash\"");
    } else if (!json_is_set(current)) {
        buffer_printf(out, ",\"version\":%d", NEW_CONTAINER_HASH_VERSION);
    } else if (json_is_set(json_get(current, SLICE("version")))) {
        json_write_name(out, "version");
        json_write(out, json_get(current, SLICE("version")));
    }
    buffer_byte(out, '}');
    return RC_OK;
}

static enum rc write_policies(struct buffer *out, const struct node *source,
                              const struct json *current, struct err *err)
{
    const struct node *key = node_get(source, "PartitionKey");
    if (!key) {
        return node_refuse(source, err, "it needs a PartitionKey, such as \"/id\"");
    }
    json_write_name(out, "partitionKey");
    TRY(write_partition_key(out, key, json_get(current, SLICE("partitionKey")), err));
    for (size_t i = 0; i < COUNT_OF(container_policies); i++) {
        const struct shape *policy = &container_policies[i];
        const struct node *given = node_get(source, policy->name);
        const struct json *kept = json_get(current, slice_from(policy->name));
        if (given) {
            json_write_name(out, policy->name);
            TRY(write_shaped(out, given, *policy, err));
        } else if (json_is_set(kept)) {
            json_write_name(out, policy->name);
            json_write(out, kept);
        }
    }
    return RC_OK;
}

enum rc write_definition(struct buffer *out, enum resource_kind kind,
                         const struct declared *resource, const struct json *current,
                         struct err *err)
{
    buffer_text(out, "{\"id\":");
    json_write_string(out, resource->name);
    if (kind == RESOURCE_CONTAINER) {
        TRY(write_policies(out, resource->source, current, err));
    }
    buffer_byte(out, '}');
    return RC_OK;
}

static enum rc check_definition(enum resource_kind kind, const struct declared *resource,
                                struct err *err)
{
    struct buffer text = {0};
    struct arena arena = {0};
    struct settings settings;
    enum rc rc = write_definition(&text, kind, resource, &(struct json){0}, err);
    if (rc == RC_OK && settings_parse(kind, buffer_slice(&text), &arena, &settings, err) != RC_OK) {
        rc = node_blame(resource->source, err);
    }
    arena_free(&arena);
    buffer_free(&text);
    return rc;
}

static enum rc read_throughput(const struct node *source, struct throughput *out, struct err *err)
{
    const struct node *manual = node_get(source, "Throughput");
    const struct node *autoscale = node_get(source, "MaxThroughput");
    if (manual && autoscale) {
        return node_refuse(source, err, "give Throughput or MaxThroughput, not both");
    }
    const struct node *given = manual ? manual : autoscale;
    out->autoscale = autoscale != NULL;
    TRY(node_read_count(given, &out->units_per_second, err));
    return given && throughput_check(*out, err) != RC_OK ? node_blame(given, err) : RC_OK;
}

static enum rc read_resource(struct reading *reading, const struct node *source,
                             enum resource_kind kind, struct declared_resource *out)
{
    struct err *err = reading->err;
    out->declared.source = source;
    TRY(node_require_text(source, "Name", &out->declared.name, err));
    TRY(read_throughput(source, &out->throughput, err));
    TRY(check_definition(kind, &out->declared, err));
    struct list *scope = kind == RESOURCE_DATABASE ? &reading->declarations->databases
                                                   : &reading->database->containers;
    return declarations_add_resource(reading->declarations, scope, &out->declared, err);
}

static enum rc read_container(struct reading *reading, const struct node *source)
{
    static const char *const known[] = {
        "Name",       "PartitionKey", "IndexingPolicy", "UniqueKeyPolicy",
        "DefaultTtl", "Throughput",   "MaxThroughput",  "ConflictResolutionPolicy",
        NULL,
    };
    TRY(node_check_members(source, known, reading->err));
    return read_resource(reading, source, RESOURCE_CONTAINER,
                         ARENA_NEW(reading->arena, struct declared_resource));
}

enum rc read_database(struct reading *reading, const struct node *source)
{
    static const char *const known[] = {"Name", "Containers", "Throughput", "MaxThroughput", NULL};
    reading->database = ARENA_NEW(reading->arena, struct declared_resource);
    TRY(node_check_members(source, known, reading->err));
    TRY(read_resource(reading, source, RESOURCE_DATABASE, reading->database));
    return read_each(reading, source, "Containers", read_container);
}
