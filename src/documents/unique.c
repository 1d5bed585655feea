/* unique.c: unique keys. Each value in use is a data key:
 *
 *     prefix | SHA-256 of the partition, the unique key's number and the values
 *
 * It lists the items that claim it, each by the name of its creation and its place. There is more
 * than one only where regions wrote concurrently. The item that was created first then stays in
 * view, whether or not another clash hides it. Claims are written with the item, never deferred
 * like an index. */
#include "documents/index/sort_key.h"
#include "documents/writer.h"

#include <openssl/sha.h>

struct claim {
    struct version_name created;
    struct slice place;
};

/* A missing value counts as null. */
static void put_value(struct buffer *out, const struct json *value)
{
    static const struct json null = {.type = JSON_NULL};
    sort_key_put(out, value->type == JSON_UNDEFINED ? &null : value, SIZE_MAX);
    if (value->type >= JSON_ARRAY) {
        json_write(out, value);
    }
}

static struct slice key_for(const struct range *range, size_t number, const struct json *body,
                            struct arena *arena)
{
    const struct settings *settings = &range->state.settings;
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
    struct short_key prefix = key_of_kind(range->id, KEY_UNIQUE_VALUE);
    return key_join(arena, key_slice(&prefix), slice_of(digest, sizeof digest));
}

static size_t key_count(struct item_address address)
{
    return names_item(record_name(address)) ? address.range->state.settings.unique_key_count : 0;
}

static bool take_claim(struct reader *claims, struct claim *out)
{
    if (claims->rest.len == 0) {
        return false;
    }
    out->created = version_name_take(claims);
    out->place = take_sized(claims);
    return !claims->failed;
}

static struct item_address address_of(struct workspace *space, struct range *range,
                                      const struct claim *claim)
{
    return (struct item_address){range, item_key(range, claim->place, &space->turn->arena)};
}

static bool lists(struct reader claims, struct slice place)
{
    for (struct claim claim; take_claim(&claims, &claim);) {
        if (slice_equal(claim.place, place)) {
            return true;
        }
    }
    return false;
}

static enum rc check_free(struct workspace *space, const struct holding *held, struct slice key,
                          struct err *err)
{
    struct slice own = item_place(held->address);
    struct reader claims = {0};
    TRY(workspace_get(space, key, &claims.rest, err));
    if (held->record.ptr && lists(claims, own)) {
        return RC_OK;
    }
    for (struct claim claim; take_claim(&claims, &claim);) {
        struct holding other = {0};
        if (!slice_equal(claim.place, own)) {
            TRY(workspace_get_item(space, address_of(space, held->address.range, &claim), &other,
                                   err));
        }
        /* Looking at an item that has expired takes its claims away. */
        if (other.claimant.body.len > 0) {
            return err_set(err, RC_EXISTS,
                           "Unique index constraint violation: another item in this partition has "
                           "the same values");
        }
    }
    return RC_OK;
}

enum rc unique_keys_check(struct workspace *space, const struct holding *held,
                          const struct json *body, struct err *err)
{
    for (size_t i = 0; i < key_count(held->address); i++) {
        TRY(check_free(space, held, key_for(held->address.range, i, body, space->fetched), err));
    }
    return RC_OK;
}

/* Takes the item's claim out of the list, and puts in a new one unless `created` is NULL. */
static enum rc set_claim(struct workspace *space, struct item_address address, struct slice key,
                         const struct version_name *created, struct err *err)
{
    struct reader claims = {0};
    struct buffer next = {0};
    TRY(workspace_get(space, key, &claims.rest, err));
    for (struct claim claim; take_claim(&claims, &claim);) {
        if (!slice_equal(claim.place, item_place(address))) {
            version_name_put(&next, claim.created);
            put_sized(&next, claim.place);
            aftermath_resettle(space, address_of(space, address.range, &claim));
        }
    }
    if (created) {
        version_name_put(&next, *created);
        put_sized(&next, item_place(address));
    }
    if (next.len > 0) {
        batch_put(space->batch, FAMILY_DATA, key, buffer_slice(&next));
    } else {
        batch_delete(space->batch, FAMILY_DATA, key);
    }
    buffer_free(&next);
    return RC_OK;
}

/* `body` is NULL to have it parsed. */
static enum rc set_claims(struct workspace *space, struct item_address address,
                          const struct version *version, const struct json *body, bool claims,
                          struct err *err)
{
    struct json parsed;
    if (!version || version->body.len == 0 || key_count(address) == 0) {
        return RC_OK;
    }
    if (!body) {
        TRY(item_parse(version, space->fetched, &parsed, err));
        body = &parsed;
    }
    for (size_t i = 0; i < key_count(address); i++) {
        TRY(set_claim(space, address, key_for(address.range, i, body, space->fetched),
                      claims ? &version->created : NULL, err));
    }
    return RC_OK;
}

enum rc unique_keys_move(struct workspace *space, const struct holding *held,
                         const struct version *version, const struct json *body, struct err *err)
{
    TRY(set_claims(space, held->address, &held->claimant, NULL, false, err));
    return set_claims(space, held->address, version, body, true, err);
}

enum rc unique_keys_judge(struct workspace *space, struct item_address address,
                          const struct version *version, bool *has_lost, struct err *err)
{
    struct json body;
    *has_lost = false;
    if (key_count(address) > 0) {
        TRY(item_parse(version, space->fetched, &body, err));
    }
    for (size_t i = 0; i < key_count(address); i++) {
        struct reader claims = {0};
        TRY(workspace_get(space, key_for(address.range, i, &body, space->fetched), &claims.rest,
                          err));
        for (struct claim claim; take_claim(&claims, &claim);) {
            *has_lost |= version_name_compare(claim.created, version->created) < 0;
        }
    }
    return RC_OK;
}
