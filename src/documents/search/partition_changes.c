#include "documents/search/partition_changes.h"

#include <math.h>

/* Work is counted in rows of the index. */
enum {
    /* Fewer changes than this are not worth a look at the partition. */
    MIN_CHANGES_BEHIND = 256,
    ROWS_PER_ITEM = 4,
    BYTES_PER_ROW = 1024,
    MAX_ROWS = 65536,
};

struct change {
    uint64_t position;
    struct slice place;
};

struct listing {
    uint64_t after;
    uint64_t rows;
    uint64_t max_rows;
    struct buffer changes;
    struct arena places;
};

static bool spend(struct listing *listing, size_t item_size)
{
    listing->rows += ROWS_PER_ITEM + item_size / BYTES_PER_ROW;
    return listing->rows <= listing->max_rows;
}

static bool list_item(void *context, const struct found_item *item)
{
    struct listing *listing = context;
    if (item->version.position > listing->after) {
        struct change change = {item->version.position, arena_copy(&listing->places, item->place)};
        buffer_append(&listing->changes, slice_of(&change, sizeof change));
    }
    return spend(listing, item->version.body.len);
}

static bool pass_expired(void *listing, struct slice position)
{
    (void)position;
    return spend(listing, 0);
}

static int compare_changes(const void *a, const void *b)
{
    uint64_t first = ((const struct change *)a)->position;
    uint64_t second = ((const struct change *)b)->position;
    return compare_u64(first, second);
}

static void load_in_order(struct loader *loader, const struct listing *listing)
{
    struct change *changes = (struct change *)(void *)listing->changes.data;
    size_t count = listing->changes.len / sizeof *changes;
    if (count > 1) {
        qsort(changes, count, sizeof *changes, compare_changes);
    }
    for (size_t i = 0; i < count && !loader->stopped; i++) {
        loader_add(loader, &(struct posting){loader->reading->ranges[0].range, changes[i].place});
    }
}

/* With m items in the partition, the index fills a page in page_rows * behind / m rows, and never
 * takes more than `behind`. This is the work at which reading the m is level with that. */
static uint64_t break_even(uint64_t behind, size_t page_rows)
{
    double level = sqrt((double)page_rows * (double)behind * ROWS_PER_ITEM);
    return min_u64(min_u64((uint64_t)level, behind), MAX_ROWS);
}

enum rc partition_changes_load(struct loader *loader, uint64_t after, size_t page_rows,
                               bool *is_listed)
{
    struct reading *reading = loader->reading;
    uint64_t behind = reading->ranges[0].view.position - after;
    *is_listed = false;
    if (behind < MIN_CHANGES_BEHIND) {
        return RC_OK;
    }
    struct listing listing = {.after = after, .max_rows = break_even(behind, page_rows)};
    struct reading_costs costs = reading->costs;
    enum rc rc = reading_scan(reading, (struct item_visitor){list_item, &listing, pass_expired},
                              loader->err);
    /* Only what is loaded is charged as items. */
    costs.index_rows += listing.rows;
    reading->costs = costs;
    *is_listed = rc == RC_OK && listing.rows <= listing.max_rows;
    if (*is_listed) {
        load_in_order(loader, &listing);
    }
    buffer_free(&listing.changes);
    arena_free(&listing.places);
    return rc;
}
