#include "documents/replica/numbered.h"

#include "documents/item.h"

struct short_key numbered_name(enum key_kind kind, uint64_t number)
{
    struct short_key name = {0};
    key_add(&name, kind, 1);
    key_add(&name, number, sizeof number);
    return name;
}

struct range *numbered_range(const struct resource *container, uint64_t number)
{
    size_t ordinal = number % MAX_RANGES_PER_CONTAINER;
    return ordinal < container->ranges->count ? &container->ranges->ranges[ordinal] : NULL;
}

struct scanning {
    struct numbered_scan scan;
    struct range *range;
    bool stops;
    enum rc rc;
    struct err *err;
};

static bool visit_row(void *context, struct slice key, struct slice value)
{
    struct scanning *scanning = context;
    struct version version;
    scanning->rc = item_decode(value, &version, scanning->err);
    if (scanning->rc == RC_OK) {
        scanning->rc =
            scanning->scan.visit(scanning->scan.context, scanning->range, key_last_number(key),
                                 &version, &scanning->stops, scanning->err);
    }
    return scanning->rc == RC_OK && !scanning->stops;
}

static enum rc scan_in(void *context, struct store *store, struct store_snapshot *snapshot,
                       struct err *err)
{
    struct scanning *scanning = context;
    struct short_key first =
        key_numbered(scanning->range->id, scanning->scan.kind, scanning->scan.from);
    struct short_key end = key_numbered(scanning->range->id, scanning->scan.kind, UINT64_MAX);
    struct store_scan rows = {
        .snapshot = snapshot,
        .family = FAMILY_DATA,
        .span = {key_slice(&first), key_slice(&end)},
        .visit = visit_row,
        .context = scanning,
    };
    TRY(store_scan(store, &rows, err));
    return scanning->rc;
}

enum rc numbered_list_all(const struct resource *container, struct numbered_scan scan,
                          struct err *err)
{
    struct range_set *set = container->ranges;
    struct scanning scanning = {scan, .err = err};
    for (size_t i = scan.from % MAX_RANGES_PER_CONTAINER; i < set->count && !scanning.stops; i++) {
        scanning.range = &set->ranges[i];
        TRY(shard_read_snapshot(scanning.range->home->shard, scan_in, &scanning, err));
        scanning.scan.from = 0;
    }
    return RC_OK;
}
