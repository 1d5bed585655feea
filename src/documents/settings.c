#include "documents/settings.h"

#include "documents/item.h"

enum {
    MAX_NAME_SIZE = 255,
    MAX_UNIQUE_KEYS = 10,
    MAX_UNIQUE_KEY_PATHS = 16
};
static const size_t MAX_SETTINGS_SIZE = 256 * KIB;

struct parsing {
    const struct json *object;
    struct arena *arena;
    struct settings *out;
    struct buffer text;
    struct err *err;
};

bool ttl_parse(const struct json *value, int32_t *out)
{
    bool in_range = value->type == JSON_NUMBER && value->number >= TTL_NEVER &&
                    value->number <= INT32_MAX && value->number == (int32_t)value->number;
    *out = in_range ? (int32_t)value->number : TTL_UNSET;
    return *out != TTL_UNSET || !json_is_set(value);
}

static enum rc parse_database(struct parsing *parsing)
{
    struct rid rid;
    if (rid_parse(parsing->out->name, RID_DATABASE, &rid)) {
        return err_set(parsing->err, RC_INVALID, "the id '%s' would be mistaken for a resource id",
                       parsing->out->name.ptr);
    }
    return RC_OK;
}

static enum rc parse_partition_key(struct parsing *parsing)
{
    const struct json *definition = json_get(parsing->object, SLICE("partitionKey"));
    struct partition_scheme *scheme = &parsing->out->partitioning;
    TRY(partition_scheme_parse(definition, parsing->arena, scheme, parsing->err));
    bool hierarchical = slice_is(json_get_string(definition, "kind"), "MultiHash");
    struct buffer *text = &parsing->text;
    buffer_text(text, ",\"partitionKey\":{\"paths\":");
    json_write(text, json_get(definition, SLICE("paths")));
    buffer_printf(text, ",\"kind\":\"%s\"", hierarchical ? "MultiHash" : "Hash");
    if (hierarchical || json_is_set(json_get(definition, SLICE("version")))) {
        buffer_printf(text, ",\"version\":%u", scheme->hash_version);
    }
    buffer_byte(text, '}');
    return RC_OK;
}

static enum rc parse_conflict_path(struct parsing *parsing, struct slice text)
{
    struct query_path *path = &parsing->out->conflicts.path;
    if (slice_is(text, "/_ts")) {
        return RC_OK;
    }
    if (path_parse_property(text, parsing->arena, path, parsing->err) != RC_OK) {
        return err_wrap(parsing->err, "conflictResolutionPath");
    }
    if (item_is_system_property(path->steps[0])) {
        return err_set(parsing->err, RC_INVALID,
                       "conflictResolutionPath cannot be a system property other than /_ts");
    }
    return RC_OK;
}

static enum rc parse_conflict_policy(struct parsing *parsing)
{
    const struct json *policy = json_get(parsing->object, SLICE("conflictResolutionPolicy"));
    struct slice mode = json_get_string(policy, "mode");
    struct slice path = json_get_string(policy, "conflictResolutionPath");
    bool is_custom = slice_is_nocase(mode, "Custom");
    if (mode.ptr && !is_custom && !slice_is_nocase(mode, "LastWriterWins")) {
        return err_set(parsing->err, RC_INVALID,
                       "the mode of a conflictResolutionPolicy must be LastWriterWins or Custom");
    }
    if (json_get_string(policy, "conflictResolutionProcedure").len > 0) {
        return err_unsupported(parsing->err, "stored procedures, such as a "
                                             "conflictResolutionProcedure; use the conflict feed");
    }
    if (is_custom && path.len > 0) {
        return err_set(parsing->err, RC_INVALID, "the mode Custom takes no conflictResolutionPath");
    }
    if (!is_custom) {
        path = path.len > 0 ? path : SLICE("/_ts");
        TRY(parse_conflict_path(parsing, path));
    }
    parsing->out->conflicts.has_feed = is_custom;
    json_write_name(&parsing->text, "conflictResolutionPolicy");
    buffer_printf(&parsing->text, "{\"mode\":\"%s\",\"conflictResolutionPath\":",
                  is_custom ? "Custom" : "LastWriterWins");
    json_write_string(&parsing->text, path);
    buffer_text(&parsing->text, ",\"conflictResolutionProcedure\":\"\"}");
    return RC_OK;
}

static enum rc parse_unique_key(struct parsing *parsing, const struct json *definition,
                                struct unique_key *out)
{
    const struct json *paths = json_get(definition, SLICE("paths"));
    if (paths->type != JSON_ARRAY || paths->count == 0 || paths->count > MAX_UNIQUE_KEY_PATHS) {
        return err_set(parsing->err, RC_INVALID, "a unique key needs 1 to %d paths",
                       MAX_UNIQUE_KEY_PATHS);
    }
    out->count = paths->count;
    out->paths = arena_alloc(parsing->arena, out->count * sizeof *out->paths);
    for (size_t i = 0; i < out->count; i++) {
        if (path_parse_property(paths->items[i].text, parsing->arena, &out->paths[i],
                                parsing->err)) {
            return err_wrap(parsing->err, "uniqueKeyPolicy");
        }
    }
    json_write_separator(&parsing->text);
    buffer_text(&parsing->text, "{\"paths\":");
    json_write(&parsing->text, paths);
    buffer_byte(&parsing->text, '}');
    return RC_OK;
}

static enum rc parse_unique_keys(struct parsing *parsing)
{
    const struct json *policy = json_get(parsing->object, SLICE("uniqueKeyPolicy"));
    const struct json *keys = json_get(policy, SLICE("uniqueKeys"));
    struct settings *out = parsing->out;
    if (json_says_nothing(policy)) {
        return RC_OK;
    }
    if (keys->type != JSON_ARRAY || keys->count > MAX_UNIQUE_KEYS) {
        return err_set(parsing->err, RC_INVALID,
                       "uniqueKeyPolicy must have an array of at most %d uniqueKeys",
                       MAX_UNIQUE_KEYS);
    }
    out->unique_key_count = keys->count;
    out->unique_keys = arena_alloc(parsing->arena, keys->count * sizeof *out->unique_keys);
    buffer_text(&parsing->text, ",\"uniqueKeyPolicy\":{\"uniqueKeys\":[");
    for (uint32_t i = 0; i < keys->count; i++) {
        TRY(parse_unique_key(parsing, &keys->items[i], &out->unique_keys[i]));
    }
    buffer_text(&parsing->text, "]}");
    return RC_OK;
}

static enum rc parse_container(struct parsing *parsing)
{
    struct settings *out = parsing->out;
    TRY(index_policy_parse(json_get(parsing->object, SLICE("indexingPolicy")), parsing->arena,
                           &out->indexing, parsing->err));
    json_write_name(&parsing->text, "indexingPolicy");
    buffer_append(&parsing->text, out->indexing.text);
    TRY(parse_partition_key(parsing));
    if (!ttl_parse(json_get(parsing->object, SLICE("defaultTtl")), &out->default_ttl)) {
        return err_set(parsing->err, RC_INVALID, "defaultTtl must be -1 or a positive integer");
    }
    if (out->default_ttl != TTL_UNSET) {
        buffer_printf(&parsing->text, ",\"defaultTtl\":%d", out->default_ttl);
    }
    TRY(parse_unique_keys(parsing));
    return parse_conflict_policy(parsing);
}

static enum rc parse_permission(struct parsing *parsing)
{
    struct settings *out = parsing->out;
    struct slice mode = json_get_string(parsing->object, "permissionMode");
    struct slice link = json_get_string(parsing->object, "resource");
    const struct json *key = json_get(parsing->object, SLICE("resourcePartitionKey"));
    out->may_write = slice_is_nocase(mode, "All");
    out->link = slice_trim(link, "/");
    if ((!out->may_write && !slice_is_nocase(mode, "Read")) || out->link.len == 0) {
        return err_set(parsing->err, RC_INVALID,
                       "a permission needs a resource, and the permissionMode Read or All");
    }
    buffer_printf(&parsing->text,
                  ",\"permissionMode\":\"%s\",\"resource\":", out->may_write ? "All" : "Read");
    json_write_string(&parsing->text, link);
    if (key->type == JSON_ARRAY && key->count > 0) {
        out->partition_key = key;
        json_write_name(&parsing->text, "resourcePartitionKey");
        json_write(&parsing->text, key);
    } else if (json_is_set(key)) {
        return err_set(parsing->err, RC_INVALID, "resourcePartitionKey must be an array of values");
    }
    return RC_OK;
}

enum {
    MAX_KNOWN_SETTINGS = 8
};

static const struct kind {
    const char *name;
    enum rc (*parse)(struct parsing *parsing);
    const char *known[MAX_KNOWN_SETTINGS];
} kinds[RESOURCE_KINDS] = {
    [RESOURCE_DATABASE] = {"database", parse_database, {"id"}},
    [RESOURCE_CONTAINER] = {"container",
                            parse_container,
                            {"id", "partitionKey", "indexingPolicy", "defaultTtl",
                             "uniqueKeyPolicy", "conflictResolutionPolicy", "geospatialConfig"}},
    [RESOURCE_USER] = {"user", NULL, {"id"}},
    [RESOURCE_PERMISSION] = {"permission",
                             parse_permission,
                             {"id", "permissionMode", "resource", "resourcePartitionKey"}},
};

const char *resource_kind_name(enum resource_kind kind)
{
    return kinds[kind].name;
}

static enum rc check_name(struct slice name, struct err *err)
{
    if (name.len == 0 || name.len > MAX_NAME_SIZE || slice_has_any(name, "/\\?#") ||
        strlen(name.ptr) != name.len || name.ptr[name.len - 1] == ' ') {
        return err_set(
            err, RC_INVALID,
            "the id must be a string of 1 to %d bytes, without / \\ ? # or a final space",
            MAX_NAME_SIZE);
    }
    return RC_OK;
}

enum rc settings_parse(enum resource_kind kind, struct slice text, struct arena *arena,
                       struct settings *out, struct err *err)
{
    struct json object;
    TRY(json_parse(text, arena, &object, err));
    *out = (struct settings){.name = json_get_string(&object, "id")};
    TRY(check_name(out->name, err));
    struct slice unknown = json_find_other_member(&object, kinds[kind].known);
    if (unknown.ptr) {
        return err_unsupported(err, "the %s setting '%.*s'", kinds[kind].name, SLICE_ARG(unknown));
    }
    struct parsing parsing = {.object = &object, .arena = arena, .out = out, .err = err};
    buffer_text(&parsing.text, "{\"id\":");
    json_write_string(&parsing.text, out->name);
    enum rc rc = kinds[kind].parse ? kinds[kind].parse(&parsing) : RC_OK;
    buffer_byte(&parsing.text, '}');
    out->text = arena_copy(arena, buffer_slice(&parsing.text));
    buffer_free(&parsing.text);
    if (rc == RC_OK && out->text.len > MAX_SETTINGS_SIZE) {
        return err_set(err, RC_TOO_BIG, "the definition has %zu bytes and the limit is %zu",
                       out->text.len, MAX_SETTINGS_SIZE);
    }
    return rc;
}

static bool same_paths(const struct query_path *a, size_t a_count, const struct query_path *b,
                       size_t b_count)
{
    for (size_t i = 0; a_count == b_count && i < a_count; i++) {
        if (!paths_equal(a[i], b[i])) {
            return false;
        }
    }
    return a_count == b_count;
}

enum rc settings_check_change(const struct settings *before, const struct settings *after,
                              struct err *err)
{
    if (!slice_equal(before->name, after->name)) {
        return err_set(err, RC_INVALID, "a container's id cannot be changed");
    }
    const struct partition_scheme *old = &before->partitioning;
    const struct partition_scheme *new = &after->partitioning;
    if (old->hash_version != new->hash_version ||
        !same_paths(old->paths, old->path_count, new->paths, new->path_count)) {
        return err_set(err, RC_INVALID, "a container's partition key cannot be changed");
    }
    if (before->conflicts.has_feed != after->conflicts.has_feed ||
        !paths_equal(before->conflicts.path, after->conflicts.path)) {
        return err_set(err, RC_INVALID, "a container's conflictResolutionPolicy cannot be changed");
    }
    bool same = before->unique_key_count == after->unique_key_count;
    for (size_t i = 0; same && i < before->unique_key_count; i++) {
        same = same_paths(before->unique_keys[i].paths, before->unique_keys[i].count,
                          after->unique_keys[i].paths, after->unique_keys[i].count);
    }
    return same ? RC_OK : err_set(err, RC_INVALID, "a container's unique keys cannot be changed");
}
