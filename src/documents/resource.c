#include "documents/resource.h"

static const struct {
    enum rid_level level;
    const char *feed;
    const char *children;
} kinds[RESOURCE_KINDS] = {
    [RESOURCE_DATABASE] = {RID_DATABASE, NULL, ",\"_colls\":\"colls/\",\"_users\":\"users/\""},
    [RESOURCE_CONTAINER] =
        {RID_CONTAINER, "/colls/",
         ",\"_docs\":\"docs/\",\"_sprocs\":\"sprocs/\",\"_triggers\":\"triggers/\","
         "\"_udfs\":\"udfs/\",\"_conflicts\":\"conflicts/\""},
    [RESOURCE_USER] = {RID_CONTAINER, "/users/", ",\"_permissions\":\"permissions/\""},
    [RESOURCE_PERMISSION] = {RID_CHILD, "/users/", ""},
};

enum rc resource_parse(enum resource_kind kind, struct slice text, struct resource **out,
                       struct err *err)
{
    struct resource *resource = NEW(struct resource);
    resource->references = 1;
    resource->kind = kind;
    enum rc rc = settings_parse(kind, text, &resource->arena, &resource->settings, err);
    if (rc != RC_OK) {
        resource_release(resource);
        return rc;
    }
    *out = resource;
    return RC_OK;
}

struct resource *resource_share(struct resource *resource)
{
    atomic_fetch_add(&resource->references, 1);
    return resource;
}

void resource_release(struct resource *resource)
{
    if (resource && atomic_fetch_sub(&resource->references, 1) == 1) {
        range_set_release(resource->ranges);
        arena_free(&resource->arena);
        free(resource);
    }
}

void resource_set_outbox(struct resource *resource, struct outbox_settings outbox)
{
    if (outbox.was_enabled) {
        outbox.space = arena_copy(&resource->arena, outbox.space);
        outbox.targets = arena_copy(&resource->arena, outbox.targets);
        resource->outbox = outbox;
    }
}

struct rid resource_rid(const struct resource *resource)
{
    bool is_permission = resource->kind == RESOURCE_PERMISSION;
    return (struct rid){
        .database = resource->database,
        .container = is_permission ? resource->parent : resource->number,
        .child = resource->number,
        .is_user = resource->kind != RESOURCE_CONTAINER,
    };
}

void resource_write_rid(struct buffer *out, const struct resource *resource)
{
    rid_write(out, resource_rid(resource), kinds[resource->kind].level);
}

void resource_write_self(struct buffer *out, const struct resource *resource)
{
    struct rid rid = resource_rid(resource);
    buffer_text(out, "dbs/");
    rid_write(out, rid, RID_DATABASE);
    if (resource->kind != RESOURCE_DATABASE) {
        buffer_text(out, kinds[resource->kind].feed);
        rid_write(out, rid, RID_CONTAINER);
    }
    if (resource->kind == RESOURCE_PERMISSION) {
        buffer_text(out, "/permissions/");
        rid_write(out, rid, RID_CHILD);
    }
    buffer_byte(out, '/');
}

void resource_write_stamp(struct buffer *out, const struct resource *resource)
{
    buffer_text(out, ",\"_etag\":\"\\\"");
    etag_write(out, resource->version, 0);
    buffer_text(out, "\\\"\",\"_ts\":");
    buffer_decimal(out, resource->modified_ms / SECOND_MS);
    buffer_byte(out, '}');
}

void resource_write_json(struct buffer *out, const struct resource *resource)
{
    struct slice settings = resource->settings.text;
    buffer_append(out, slice_head(settings, settings.len - 1));
    buffer_text(out, ",\"_rid\":\"");
    resource_write_rid(out, resource);
    buffer_text(out, "\",\"_self\":\"");
    resource_write_self(out, resource);
    buffer_byte(out, '"');
    buffer_text(out, kinds[resource->kind].children);
    resource_write_stamp(out, resource);
}

void resource_put(struct buffer *out, const struct resource *resource)
{
    put_varint(out, resource->kind);
    put_sized(out, resource->settings.text);
    put_varint(out, resource->number);
    put_varint(out, resource->parent);
    put_varint(out, resource->database);
    put_varint(out, resource->throughput.units_per_second);
    put_varint(out, resource->throughput.autoscale);
    version_name_put(out, resource->created);
    version_name_put(out, resource->version);
    put_varint(out, resource->modified_ms);
    put_varint(out, resource->position);
    size_t range_count = resource->ranges ? resource->ranges->count : 0;
    put_varint(out, range_count);
    for (size_t i = 0; i < range_count; i++) {
        const struct range *range = &resource->ranges->ranges[i];
        put_varint(out, range->id.shard);
        put_sized(out, partition_slice(&range->first));
    }
    if (resource->ranges) {
        put_varint(out, resource->horizon.due_through);
        put_varint(out, resource->horizon.written_through);
        put_sized(out, resource->outbox.space);
        put_sized(out, resource->outbox.targets);
        put_varint(out, resource->outbox.was_enabled);
        put_varint(out, resource->outbox.is_paused);
    }
}

static void take_ranges(struct reader *record, struct resource *resource)
{
    uint64_t count = take_varint(record);
    if (count > MAX_RANGES_PER_CONTAINER || (count > 0) != (resource->kind == RESOURCE_CONTAINER)) {
        record->failed = true;
    } else if (count > 0) {
        resource->ranges = range_set_new(resource->number, count);
    }
    for (uint32_t i = 0; i < count && !record->failed; i++) {
        struct range *range = &resource->ranges->ranges[i];
        range->id.shard = (uint32_t)take_varint(record);
        struct slice first = slice_head(take_sized(record), sizeof range->first.bytes);
        range->first.len = first.len;
        if (first.len > 0) {
            memcpy(range->first.bytes, first.ptr, first.len);
        }
    }
    if (resource->ranges) {
        resource->horizon.due_through = take_varint(record);
        resource->horizon.written_through = take_varint(record);
        resource->ranges->horizon = resource->horizon;
        struct outbox_settings outbox = {take_sized(record)};
        outbox.targets = take_sized(record);
        outbox.was_enabled = take_varint(record) != 0;
        outbox.is_paused = take_varint(record) != 0;
        resource_set_outbox(resource, outbox);
    }
}

enum rc resource_take(struct slice record, struct resource **out, struct err *err)
{
    struct reader reader = {.rest = record};
    uint64_t kind = take_varint(&reader);
    struct resource *resource = NULL;
    if (kind < RESOURCE_KINDS &&
        resource_parse(kind, take_sized(&reader), &resource, err) == RC_OK) {
        resource->number = (uint32_t)take_below(&reader, MAX_RESOURCE_NUMBER + 1);
        resource->parent = (uint32_t)take_varint(&reader);
        resource->database = (uint32_t)take_varint(&reader);
        resource->throughput.units_per_second = take_varint(&reader);
        resource->throughput.autoscale = take_varint(&reader) != 0;
        resource->created = version_name_take(&reader);
        resource->version = version_name_take(&reader);
        resource->modified_ms = take_varint(&reader);
        resource->position = take_varint(&reader);
        take_ranges(&reader, resource);
    }
    if (!resource || reader.failed) {
        resource_release(resource);
        return err_set(err, RC_CORRUPT, "a record in the catalog is damaged");
    }
    *out = resource;
    return RC_OK;
}
