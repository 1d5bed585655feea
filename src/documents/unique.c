/* unique.c: unique keys. Each value in use is a data key, whose value is its item's place:
 *
 *     prefix | SHA-256 of the partition, the unique key's number and the values
 *
 * They are written with the item, never deferred like an index. */
#include "documents/index/sort_key.h"
#include "documents/writer.h"

#include <openssl/sha.h>

/* A missing value counts as null. */
static void put_value(struct buffer *out, const struct json *value)
{
    static const struct json null = {.type = JSON_NULL};
    sort_key_put(out, value->type == JSON_UNDEFINED ? &null : value, SIZE_MAX);
    if (value->type >= JSON_ARRAY) {
        json_write(out, value);
    }
}

static struct slice key_for(const struct unique_change *change, size_t number,
                            const struct json *body, struct arena *arena)
{
    const struct settings *settings = change->settings;
    struct buffer values = {0};
    put_varint(&values, number);
    for (size_t i = 0; i < settings->partitioning.path_count; i++) {
        const struct json *level = path_follow(settings->partitioning.paths[i], body);
        sort_key_put(&values, level->type == JSON_OBJECT ? &(struct json){0} : level, SIZE_MAX);
    }
    for (size_t i = 0; i < settings->unique_keys[number].count; i++) {
        put_value(&values, path_follow(settings->unique_keys[number].paths[i], body));
    }
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)values.data, values.len, digest);
    buffer_free(&values);
    struct short_key prefix = key_of_kind(change->address.range->id, KEY_UNIQUE_VALUE);
    return key_join(arena, key_slice(&prefix), slice_of(digest, sizeof digest));
}

static enum rc check_free(struct workspace *space, const struct unique_change *change,
                          struct slice key, struct err *err)
{
    struct slice place;
    TRY(workspace_get(space, key, &place, err));
    if (!place.ptr || slice_equal(place, item_place(change->address))) {
        return RC_OK;
    }
    struct range *range = change->address.range;
    struct item_address address = {range, item_key(range, place, &space->turn->arena)};
    struct stored_item holder;
    TRY(workspace_get_item(space, address, &holder, err));
    if (!holder.record.ptr) {
        return RC_OK; /* It had expired. */
    }
    return err_set(err, RC_EXISTS,
                   "Unique index constraint violation: another item in this partition has the "
                   "same values");
}

enum rc unique_keys_update(struct workspace *space, const struct unique_change *change,
                           struct err *err)
{
    struct arena *arena = &space->turn->arena;
    struct slice place = item_place(change->address);
    size_t count = change->settings->unique_key_count;
    struct slice *claimed = arena_zeroed(arena, count * sizeof *claimed);
    for (size_t i = 0; change->after && i < count; i++) {
        claimed[i] = key_for(change, i, change->after, arena);
        TRY(check_free(space, change, claimed[i], err));
    }
    for (size_t i = 0; change->before && i < count; i++) {
        batch_delete(space->batch, FAMILY_DATA, key_for(change, i, change->before, arena));
    }
    for (size_t i = 0; change->after && i < count; i++) {
        batch_put(space->batch, FAMILY_DATA, claimed[i], place);
    }
    return RC_OK;
}
