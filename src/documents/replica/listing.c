#include "documents/replica/listing.h"

#include "documents/documents.h"
#include "documents/replica/holding.h"

static const size_t MAX_LISTED_BYTES = 512 * KIB;

enum {
    MAX_LISTED_ROWS = 1024
};

struct row {
    struct slice name;
    struct slice value;
};

struct rows {
    struct arena *arena;
    size_t prefix_size;
    struct slice *end; /* The listing's. */
    struct row *items;
    size_t count;
    size_t bytes;
};

static bool add_row(void *context, struct slice key, struct slice value)
{
    struct rows *rows = context;
    struct slice name = arena_copy(rows->arena, slice_after(key, rows->prefix_size));
    if (rows->count == MAX_LISTED_ROWS || rows->bytes >= MAX_LISTED_BYTES) {
        *rows->end = name;
        return false;
    }
    rows->items[rows->count++] = (struct row){name, arena_copy(rows->arena, value)};
    rows->bytes += key.len + value.len;
    return true;
}

static enum rc read_rows(struct range *range, struct store_snapshot *snapshot,
                         struct short_key prefix, struct key_span *names, struct rows *rows,
                         struct err *err)
{
    static const char first_kind = KEY_FIRST_REPLICATED;
    static const char end_kind = KEY_LAST_REPLICATED + 1;
    struct slice first = names->first.len > 0 ? names->first : slice_of(&first_kind, 1);
    struct slice end = names->end.len > 0 ? names->end : slice_of(&end_kind, 1);
    rows->prefix_size = prefix.len;
    rows->end = &names->end;
    rows->items = arena_alloc(rows->arena, MAX_LISTED_ROWS * sizeof *rows->items);
    struct store_scan scan = {
        .snapshot = snapshot,
        .family = FAMILY_DATA,
        .span = {key_join(rows->arena, key_slice(&prefix), first),
                 key_join(rows->arena, key_slice(&prefix), end)},
        .read_once = true,
        .expected_bytes = MAX_LISTED_BYTES,
        .visit = add_row,
        .context = rows,
    };
    return store_scan(documents_host(range->home->documents)->store, &scan, err);
}

/* Takes the next row if it has this name. */
static struct slice take_value(struct rows *rows, struct slice name)
{
    if (rows->count == 0 || !slice_equal(rows->items->name, name)) {
        return SLICE_NONE;
    }
    rows->count--;
    return rows->items++->value;
}

enum rc listing_read(struct range *range, struct store_snapshot *snapshot, struct arena *arena,
                     struct listing *out, struct err *err)
{
    struct rows shown = {arena};
    struct rows siblings = {arena};
    TRY(read_rows(range, snapshot, key_of_range(range->id), &out->span, &shown, err));
    TRY(read_rows(range, snapshot, key_of_kind(range->id, KEY_SIBLINGS), &out->span, &siblings,
                  err));
    out->records = arena_alloc(arena, (shown.count + siblings.count) * sizeof *out->records);
    out->count = 0;
    while (shown.count + siblings.count > 0) {
        bool shown_is_next =
            siblings.count == 0 ||
            (shown.count > 0 && slice_compare(shown.items->name, siblings.items->name) < 0);
        struct slice name = shown_is_next ? shown.items->name : siblings.items->name;
        if (out->span.end.len > 0 && slice_compare(name, out->span.end) >= 0) {
            break;
        }
        struct reader versions =
            siblings_open(take_value(&siblings, name), &(uint64_t){0}, &(bool){false});
        out->records[out->count++] =
            (struct listed_record){name, take_value(&shown, name), versions.rest};
    }
    return RC_OK;
}
