#include "documents/read.h"

static enum rc check_readable(const struct range *range, struct err *err)
{
    if (atomic_load(&range->dropped)) {
        return err_set(err, RC_NOT_FOUND, "the container has been deleted");
    }
    return shard_check_readable(range->home->shard, err);
}

static enum rc interpret(const struct range *range, struct slice record, struct version *out,
                         struct err *err)
{
    TRY(check_readable(range, err));
    if (!record.ptr) {
        return err_set(err, RC_NOT_FOUND, "no item has this id and partition key");
    }
    return item_decode(record, out, err);
}

enum rc item_read(struct documents *documents, struct item_address address, struct arena *arena,
                  struct version *out, struct err *err)
{
    struct slice record;
    struct store_get get = {
        .family = FAMILY_DATA, .count = 1, .keys = &address.key, .values = &record, .arena = arena};
    TRY(store_get(documents_host(documents)->store, &get, err));
    return interpret(address.range, record, out, err);
}

bool item_read_cached(struct documents *documents, struct item_address address, struct arena *arena,
                      struct version *out, struct err *err)
{
    struct slice record;
    struct store *store = documents_host(documents)->store;
    if (!store_get_cached(store, FAMILY_DATA, address.key, arena, &record)) {
        return false;
    }
    err->code = interpret(address.range, record, out, err);
    return true;
}

struct scan_progress {
    const struct item_scan *scan;
    const struct range *range;
    bool wanted;
    enum rc rc;
    struct err *err;
};

static bool visit_record(void *context, struct slice key, struct slice record)
{
    struct scan_progress *progress = context;
    struct scanned_item item = {progress->range, slice_after(key, KEY_PREFIX_SIZE)};
    progress->rc = item_decode(record, &item.version, progress->err);
    progress->wanted =
        progress->rc == RC_OK && progress->scan->visit(progress->scan->context, &item);
    return progress->wanted;
}

static enum rc scan_range(struct store *store, struct scan_progress *progress, struct arena *arena)
{
    struct key_span places = progress->scan->places;
    struct short_key prefix = key_of_kind(progress->range->id, KEY_ITEM);
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = key_span_of(arena, key_slice(&prefix)),
        .expected_rows = progress->scan->expected_items,
        .visit = visit_record,
        .context = progress,
    };
    scan.span.first = key_join(arena, key_slice(&prefix), places.first);
    if (places.end.ptr) {
        scan.span.end = key_join(arena, key_slice(&prefix), places.end);
    }
    TRY(store_scan(store, &scan, progress->err));
    TRY(progress->rc);
    return check_readable(progress->range, progress->err);
}

enum rc items_scan(struct documents *documents, const struct item_scan *scan, struct err *err)
{
    struct range_set *set = scan->container->ranges;
    const struct range *last =
        scan->places.end.ptr ? range_set_find(set, scan->places.end) : &set->ranges[set->count - 1];
    struct scan_progress progress = {
        .scan = scan, .range = range_set_find(set, scan->places.first), .wanted = true, .err = err};
    struct arena arena = {0};
    enum rc rc = RC_OK;
    for (; rc == RC_OK && progress.wanted && progress.range <= last; progress.range++) {
        rc = scan_range(documents_host(documents)->store, &progress, &arena);
    }
    arena_free(&arena);
    return rc;
}

struct id_search {
    uint64_t rid_child;
    size_t partition_size;
    struct arena *arena;
    struct slice id;
};

static bool look_for_rid(void *context, const struct scanned_item *item)
{
    struct id_search *search = context;
    if (rid_child_of_item(item->version.created, item->range->ordinal) == search->rid_child) {
        search->id = arena_copy(search->arena, slice_after(item->place, search->partition_size));
    }
    return !search->id.ptr;
}

enum rc item_find_id(struct documents *documents, const struct resource *container,
                     const struct partition *partition, uint64_t rid_child, struct arena *arena,
                     struct slice *id, struct err *err)
{
    struct id_search search = {rid_child, partition->len, arena};
    struct item_scan scan = {
        .container = container,
        .places = key_span_of(arena, partition_slice(partition)),
        .visit = look_for_rid,
        .context = &search,
    };
    TRY(items_scan(documents, &scan, err));
    *id = search.id;
    return id->ptr ? RC_OK
                   : err_set(err, RC_NOT_FOUND, "no item has this resource id and partition key");
}
