#include "documents/settings.h"

#include "documents/identity.h"

enum {
    MAX_NAME_SIZE = 255
};
static const size_t MAX_SETTINGS_SIZE = 256 * KIB;

static const char DEFAULT_INDEXING_POLICY[] =
    "{\"indexingMode\":\"consistent\",\"automatic\":true,\"includedPaths\":[{\"path\":\"/*\"}],"
    "\"excludedPaths\":[{\"path\":\"/\\\"_etag\\\"/?\"}]}";

static const char DEFAULT_CONFLICT_POLICY[] =
    "{\"mode\":\"LastWriterWins\",\"conflictResolutionPath\":\"/_ts\","
    "\"conflictResolutionProcedure\":\"\"}";

static enum rc parse_named_object(struct slice text, struct arena *arena, struct json *object,
                                  struct settings *out, struct err *err)
{
    if (text.len > MAX_SETTINGS_SIZE) {
        return err_set(err, RC_TOO_BIG, "the definition has %zu bytes and the limit is %zu",
                       text.len, MAX_SETTINGS_SIZE);
    }
    TRY(json_parse(text, arena, object, err));
    struct slice name = json_get_string(object, "id");
    if (name.len == 0 || name.len > MAX_NAME_SIZE || slice_has_any(name, "/\\?#") ||
        strlen(name.ptr) != name.len || name.ptr[name.len - 1] == ' ') {
        return err_set(
            err, RC_INVALID,
            "the id must be a string of 1 to %d bytes, without / \\ ? # or a final space",
            MAX_NAME_SIZE);
    }
    *out = (struct settings){.name = name};
    return RC_OK;
}

/* SDKs spell "nothing" in many ways, such as {"uniqueKeys": []}. */
static bool says_nothing(const struct json *value)
{
    for (uint32_t i = 0; value->type == JSON_OBJECT && i < value->count; i++) {
        if (!says_nothing(&value->members[i].value)) {
            return false;
        }
    }
    return !json_is_set(value) || value->type == JSON_OBJECT ||
           (value->type == JSON_ARRAY && value->count == 0);
}

/* `known` ends with NULL. Names that start with "_" are our own, sent back. */
static enum rc refuse_unknown(const struct json *object, const char *const *known, const char *what,
                              struct err *err)
{
    for (uint32_t i = 0; object->type == JSON_OBJECT && i < object->count; i++) {
        const struct json_member *member = &object->members[i];
        bool accepted = slice_starts_with(member->name, SLICE("_")) || says_nothing(&member->value);
        for (const char *const *name = known; *name && !accepted; name++) {
            accepted = slice_is(member->name, *name);
        }
        if (!accepted) {
            return err_unsupported(err, "the %s setting '%.*s'", what, SLICE_ARG(member->name));
        }
    }
    return RC_OK;
}

static void start_text(struct buffer *text, const struct settings *settings)
{
    buffer_text(text, "{\"id\":");
    json_write_string(text, settings->name);
}

static void finish_text(struct buffer *text, struct arena *arena, struct settings *settings)
{
    buffer_byte(text, '}');
    settings->text = arena_copy(arena, buffer_slice(text));
    buffer_free(text);
}

enum rc settings_parse_database(struct slice text, struct arena *arena, struct settings *out,
                                struct err *err)
{
    static const char *const known[] = {"id", NULL};
    struct json object;
    TRY(parse_named_object(text, arena, &object, out, err));
    TRY(refuse_unknown(&object, known, "database", err));
    struct rid rid;
    if (rid_parse(out->name, RID_DATABASE, &rid)) {
        return err_set(err, RC_INVALID, "the id '%s' would be mistaken for a resource id",
                       out->name.ptr);
    }
    struct buffer normal = {0};
    start_text(&normal, out);
    finish_text(&normal, arena, out);
    return RC_OK;
}

static enum rc check_conflict_policy(const struct json *policy, struct err *err)
{
    struct slice mode = json_get_string(policy, "mode");
    struct slice path = json_get_string(policy, "conflictResolutionPath");
    if ((mode.ptr && !slice_is_nocase(mode, "LastWriterWins")) ||
        (path.len > 0 && !slice_is(path, "/_ts"))) {
        return err_unsupported(err,
                               "a conflictResolutionPolicy other than last writer wins on /_ts");
    }
    return RC_OK;
}

static void write_partition_key(struct buffer *out, const struct json *definition,
                                const struct partition_scheme *scheme)
{
    bool hierarchical = slice_is(json_get_string(definition, "kind"), "MultiHash");
    buffer_text(out, ",\"partitionKey\":{\"paths\":");
    json_write(out, json_get(definition, SLICE("paths")));
    buffer_printf(out, ",\"kind\":\"%s\"", hierarchical ? "MultiHash" : "Hash");
    if (hierarchical || json_is_set(json_get(definition, SLICE("version")))) {
        buffer_printf(out, ",\"version\":%u", scheme->hash_version);
    }
    buffer_byte(out, '}');
}

enum rc settings_parse_container(struct slice text, struct arena *arena, struct settings *out,
                                 struct err *err)
{
    static const char *const known[] = {
        "id", "partitionKey", "indexingPolicy", "conflictResolutionPolicy", "geospatialConfig",
        NULL,
    };
    struct json object;
    TRY(parse_named_object(text, arena, &object, out, err));
    TRY(refuse_unknown(&object, known, "container", err));
    const struct json *partition_key = json_get(&object, SLICE("partitionKey"));
    TRY(partition_scheme_parse(partition_key, arena, &out->partitioning, err));
    TRY(check_conflict_policy(json_get(&object, SLICE("conflictResolutionPolicy")), err));

    struct buffer normal = {0};
    start_text(&normal, out);
    const struct json *indexing = json_get(&object, SLICE("indexingPolicy"));
    json_write_name(&normal, "indexingPolicy");
    if (indexing->type == JSON_OBJECT) {
        json_write(&normal, indexing);
    } else {
        buffer_text(&normal, DEFAULT_INDEXING_POLICY);
    }
    write_partition_key(&normal, partition_key, &out->partitioning);
    json_write_name(&normal, "conflictResolutionPolicy");
    buffer_text(&normal, DEFAULT_CONFLICT_POLICY);
    finish_text(&normal, arena, out);
    return RC_OK;
}

static bool same_path(const struct property_path *a, const struct property_path *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        if (!slice_equal(a->names[i], b->names[i])) {
            return false;
        }
    }
    return a->count == b->count;
}

enum rc settings_check_change(const struct settings *before, const struct settings *after,
                              struct err *err)
{
    if (!slice_equal(before->name, after->name)) {
        return err_set(err, RC_INVALID, "a container's id cannot be changed");
    }
    const struct partition_scheme *old = &before->partitioning;
    const struct partition_scheme *new = &after->partitioning;
    bool same = old->hash_version == new->hash_version && old->path_count == new->path_count;
    for (size_t i = 0; same && i < old->path_count; i++) {
        same = same_path(&old->paths[i], &new->paths[i]);
    }
    return same ? RC_OK : err_set(err, RC_INVALID, "a container's partition key cannot be changed");
}
