#include "documents/item.h"

struct slice item_key(const struct range *range, struct slice place, struct arena *arena)
{
    struct short_key prefix = key_of_kind(range->id, KEY_ITEM);
    return key_join(arena, key_slice(&prefix), place);
}

struct item_address record_address(struct range *range, struct slice name, struct arena *arena)
{
    struct short_key prefix = key_of_range(range->id);
    return (struct item_address){range, key_join(arena, key_slice(&prefix), name)};
}

enum rc item_locate(const struct resource *container, const struct partition *partition,
                    struct slice id, struct arena *arena, struct item_address *out, struct err *err)
{
    size_t levels = container->settings.partitioning.path_count;
    if (partition->levels != levels) {
        return err_set(err, RC_INVALID,
                       "the partition key has %zu components and the container's has %zu",
                       partition->levels, levels);
    }
    if (id.len == 0 || id.len > ITEM_MAX_ID_SIZE || slice_has_any(id, "/\\")) {
        return err_set(err, RC_INVALID, "an item's id must have 1 to %d bytes, and no / or \\",
                       ITEM_MAX_ID_SIZE);
    }
    out->range = range_set_find(container->ranges, partition_slice(partition));
    out->key = key_join(arena, item_key(out->range, partition_slice(partition), arena), id);
    return RC_OK;
}

bool item_is_system_property(struct slice name)
{
    static const char *const names[] = {"_rid", "_self", "_etag", "_attachments", "_ts", "_lsn"};
    for (size_t i = 0; slice_starts_with(name, SLICE("_")) && i < COUNT_OF(names); i++) {
        if (slice_is(name, names[i])) {
            return true;
        }
    }
    return false;
}

static struct json own_properties(const struct json *item, bool has_effects, struct arena *arena)
{
    struct json own = {.type = JSON_OBJECT};
    own.members = arena_alloc(arena, item->count * sizeof(struct json_member));
    for (uint32_t i = 0; i < item->count; i++) {
        struct slice name = item->members[i].name;
        if (!item_is_system_property(name) && !(has_effects && is_effect_property(name))) {
            own.members[own.count++] = item->members[i];
        }
    }
    return own;
}

enum rc item_draft_make(const struct resource *container, const struct json *item,
                        struct arena *arena, struct item_draft *out, struct err *err)
{
    out->id = json_get_string(item, "id");
    if (!out->id.ptr) {
        return err_set(err, RC_INVALID, "an item must be a JSON object whose id is a string");
    }
    bool has_outbox = outbox_is_enabled(&container->outbox);
    out->effects = (struct item_effects){0};
    if (has_outbox) {
        TRY(effects_read(&container->outbox, item, &out->effects, err));
    }
    out->tree = own_properties(item, has_outbox, arena);
    TRY(partition_of_item(&container->settings.partitioning, &out->tree, &out->partition, err));
    if (!ttl_parse(json_get(item, SLICE("ttl")), &out->ttl) &&
        container->settings.default_ttl != TTL_UNSET) {
        return err_set(err, RC_INVALID, "an item's ttl must be -1 or a positive integer");
    }

    struct buffer body = {0};
    buffer_reserve(&body, 2 * KIB);
    json_write(&body, &out->tree);
    out->body = arena_copy(arena, buffer_slice(&body));
    buffer_free(&body);
    if (out->body.len > ITEM_MAX_SIZE) {
        return err_set(err, RC_TOO_BIG, "the item has %zu bytes and the limit is %d", out->body.len,
                       ITEM_MAX_SIZE);
    }
    return RC_OK;
}

enum rc item_decode(struct slice record, struct version *out, struct err *err)
{
    struct reader reader = {.rest = record};
    *out = version_take(&reader);
    return reader.failed ? err_set(err, RC_CORRUPT, "the stored record of an item is damaged")
                         : RC_OK;
}

enum rc item_parse(const struct version *version, struct arena *arena, struct json *out,
                   struct err *err)
{
    if (json_parse(version->body, arena, out, err) != RC_OK) {
        return err_set(err, RC_CORRUPT, "the stored body of an item is damaged");
    }
    return RC_OK;
}

void item_write_json(struct buffer *out, const struct resource *container,
                     const struct range *range, const struct version *version)
{
    struct rid rid = resource_rid(container);
    rid.child = item_number(range, version);
    buffer_append(out, slice_head(version->body, version->body.len - 1));
    buffer_text(out, ",\"_rid\":\"");
    rid_write(out, rid, RID_CHILD);
    buffer_text(out, "\",\"_self\":\"");
    resource_write_self(out, container);
    buffer_text(out, "docs/");
    rid_write(out, rid, RID_CHILD);
    buffer_text(out, "/\",\"_etag\":\"\\\"");
    etag_write(out, version->name, range->id.range);
    buffer_text(out, "\\\"\",\"_attachments\":\"attachments/\",\"_ts\":");
    buffer_decimal(out, version->written_ms / SECOND_MS);
    buffer_byte(out, '}');
}
