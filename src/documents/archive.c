#include "documents/archive.h"

#include "documents/catalog/catalog.h"
#include "documents/catalog/dropped.h"
#include "documents/writer.h"

/* A log that is about to be cleared may show in part, where it is in another store than its note.
 */
static const uint64_t CLEARING_MARGIN_MS = 10 * MINUTE_MS;

struct range_listing {
    uint64_t now_ms;
    struct buffer *out;
    enum rc rc;
    struct err *err;
};

static void list_range(struct range_listing *listing, struct range_id id, bool is_dropped)
{
    struct archived_range range = {id, is_dropped};
    buffer_append(listing->out, slice_of(&range, sizeof range));
}

static bool list_ranges_of(void *context, struct slice key, struct slice record)
{
    (void)key;
    struct range_listing *listing = context;
    struct resource *resource = NULL;
    listing->rc = resource_take(record, &resource, listing->err);
    for (size_t i = 0; resource && resource->ranges && i < resource->ranges->count; i++) {
        list_range(listing, resource->ranges->ranges[i].id, false);
    }
    resource_release(resource);
    return listing->rc == RC_OK;
}

static bool list_dropped(void *context, struct slice key, struct slice note)
{
    struct range_listing *listing = context;
    struct dropped_range dropped;
    if (!dropped_range_decode(key, note, &dropped)) {
        listing->rc = err_set(listing->err, RC_CORRUPT, "the note of a dropped range is damaged");
    } else if (listing->now_ms + CLEARING_MARGIN_MS < dropped.log_kept_until_ms) {
        list_range(listing, dropped.id, true);
    }
    return listing->rc == RC_OK;
}

static struct key_span catalog_span(struct arena *arena, enum key_kind kind)
{
    struct short_key prefix = key_of_kind(CATALOG_RANGE, kind);
    return key_span_of(arena, key_slice(&prefix));
}

enum rc archive_list_ranges(struct store *store, struct store_snapshot *snapshot, uint64_t now_ms,
                            struct buffer *out, struct err *err)
{
    struct arena arena = {0};
    struct range_listing listing = {now_ms, out, .err = err};
    struct store_scan scan = {snapshot, FAMILY_DATA, catalog_span(&arena, KEY_RESOURCE),
                              .visit = list_ranges_of, .context = &listing};
    enum rc rc = store_scan(store, &scan, err);
    if (rc == RC_OK && listing.rc == RC_OK) {
        scan.span = catalog_span(&arena, KEY_DROPPED_RANGE);
        scan.visit = list_dropped;
        rc = store_scan(store, &scan, err);
    }
    arena_free(&arena);
    return rc == RC_OK ? listing.rc : rc;
}

enum rc archive_find_indexed(struct store *store, struct store_snapshot *snapshot,
                             struct range_id id, uint64_t *out, struct err *err)
{
    struct arena arena = {0};
    struct short_key room = key_of_kind(id, KEY_INDEX_STATE);
    struct slice key = key_slice(&room);
    struct slice record;
    struct index *index = NULL;
    bool spare_slot_is_used = false;
    enum rc rc =
        store_get(store, &(struct store_get){snapshot, FAMILY_DATA, 1, &key, &record, &arena}, err);
    if (rc == RC_OK && record.ptr) {
        rc = indexing_take_state(record, id, &spare_slot_is_used, &index, err);
    }
    *out = index ? index->stored_through : 0;
    index_release(index);
    arena_free(&arena);
    return rc;
}

static enum rc add_resource(struct directory *resources, struct slice record, struct err *err)
{
    struct resource *resource = NULL;
    TRY(resource_take(record, &resource, err));
    directory_put(resources, resource);
    resource_release(resource);
    return RC_OK;
}

enum rc archive_read_resources(const struct batch *image, struct directory *out, struct err *err)
{
    struct short_key prefix = key_of_kind(CATALOG_RANGE, KEY_RESOURCE);
    directory_clear(out);
    for (const struct batch_change *c = batch_first(image, FAMILY_DATA); c; c = batch_next(c)) {
        if (c->value.ptr && slice_starts_with(c->key, key_slice(&prefix))) {
            TRY(add_resource(out, c->value, err));
        }
    }
    return RC_OK;
}

enum rc archive_follow_change(struct directory *resources, struct slice change, struct err *err)
{
    struct reader reader = {.rest = change};
    uint32_t number = (uint32_t)take_fixed(&reader, sizeof(uint64_t));
    if (reader.rest.len > 0) {
        return add_resource(resources, reader.rest, err);
    }
    directory_remove(resources, number);
    return RC_OK;
}

void archive_write_resources(struct batch *image, const struct directory *resources)
{
    struct arena arena = {0};
    struct buffer record = {0};
    struct resource_list all = directory_list(resources, ANY_PARENT);
    batch_clear_span(image, FAMILY_DATA, catalog_span(&arena, KEY_RESOURCE));
    batch_clear_span(image, FAMILY_DATA, catalog_span(&arena, KEY_DROPPED_RANGE));
    for (size_t i = 0; i < all.count; i++) {
        struct short_key key = key_numbered(CATALOG_RANGE, KEY_RESOURCE, all.members[i]->number);
        record.len = 0;
        resource_put(&record, all.members[i]);
        batch_put(image, FAMILY_DATA, key_slice(&key), buffer_slice(&record));
    }
    resource_list_free(&all);
    buffer_free(&record);
    arena_free(&arena);
}

/* Absent if there is none. */
static struct slice find_record(const struct batch *image, enum key_kind kind)
{
    struct short_key key = key_of_kind(CATALOG_RANGE, kind);
    struct slice record = SLICE_NONE;
    batch_find(image, FAMILY_DATA, key_slice(&key), &record);
    return record;
}

uint64_t archive_catalog_position(const struct batch *image)
{
    return log_position_in(find_record(image, KEY_LOG_STATE));
}

enum rc archive_read_topology(const struct batch *image, struct topology *out, struct err *err)
{
    struct reader record = {find_record(image, KEY_ACCOUNT)};
    topology_take(&record, out);
    return record.failed ? err_set(err, RC_CORRUPT, "the record of the account is damaged") : RC_OK;
}

void archive_write_topology(struct batch *image, const struct topology *topology)
{
    struct reader old = {find_record(image, KEY_ACCOUNT)};
    struct topology replaced;
    topology_take(&old, &replaced);
    struct buffer record = {0};
    struct short_key key = key_of_kind(CATALOG_RANGE, KEY_ACCOUNT);
    topology_put(&record, topology);
    buffer_append(&record, old.rest);
    batch_put(image, FAMILY_DATA, key_slice(&key), buffer_slice(&record));
    buffer_free(&record);
}
