#include "checkpoints/listing.h"

#include "base/text.h"

/* With a delimiter, any row may end a scan, and what was fetched beyond it is wasted. */
static const size_t ROWS_EXPECTED_BEFORE_A_GROUP = 4;

struct walk {
    struct blob_listing *listing;
    size_t stem_size; /* Of what a key has before the name. */
    size_t room;
    struct slice resume; /* The key after a group, if the scan stopped to step over one. */
    struct err err;
};

/* Empty if the name belongs to no group. */
static struct slice group_of(const struct blob_listing *listing, struct slice name)
{
    size_t offset = 0;
    if (listing->delimiter.len == 0 ||
        !text_find(slice_after(name, listing->prefix.len), listing->delimiter, &offset)) {
        return SLICE("");
    }
    return slice_head(name, listing->prefix.len + offset + listing->delimiter.len);
}

static void give(struct walk *walk, struct slice name, const struct blob_record *record)
{
    bool wants_more = walk->listing->visit(walk->listing->context, name, record);
    walk->room = wants_more ? walk->room - 1 : 0;
}

static bool visit_row(void *context, struct slice key, struct slice value)
{
    struct walk *walk = context;
    struct blob_listing *listing = walk->listing;
    struct slice name = slice_after(key, walk->stem_size);
    if (walk->room == 0) {
        listing->next = arena_copy(listing->arena, name);
        return false;
    }
    struct slice group = group_of(listing, name);
    if (group.len > 0) {
        give(walk, group, NULL);
        walk->resume =
            key_span_of(listing->arena, slice_head(key, walk->stem_size + group.len)).end;
        return false;
    }
    struct blob_record record;
    if (blob_record_decode(value, &record, &walk->err) != RC_OK) {
        return false;
    }
    give(walk, name, &record);
    return true;
}

static enum rc check_container(const struct blob_listing *listing, struct store *store,
                               struct store_snapshot *snapshot, struct err *err)
{
    struct slice key = blob_container_key(listing->arena, listing->container);
    struct slice stored;
    struct store_get get = {
        .snapshot = snapshot,
        .family = FAMILY_DATA,
        .count = 1,
        .keys = &key,
        .values = &stored,
        .arena = listing->arena,
    };
    TRY(store_get(store, &get, err));
    return stored.ptr ? RC_OK : blob_container_not_found(listing->container, err);
}

static enum rc list(void *context, struct store *store, struct store_snapshot *snapshot,
                    struct err *err)
{
    struct blob_listing *listing = context;
    struct arena *arena = listing->arena;
    struct slice stem = blob_container_key(arena, SLICE(""));
    if (listing->container.len > 0) {
        TRY(check_container(listing, store, snapshot, err));
        stem = blob_record_key(arena, listing->container, SLICE(""));
    }
    bool starts_late = slice_compare(listing->from, listing->prefix) > 0;
    struct walk walk = {
        .listing = listing,
        .stem_size = stem.len,
        .room = listing->max_count,
        .resume = key_join(arena, stem, starts_late ? listing->from : listing->prefix),
    };
    struct store_scan scan = {
        .snapshot = snapshot,
        .family = FAMILY_DATA,
        .span = key_span_of(arena, key_join(arena, stem, listing->prefix)),
        .expected_rows = listing->delimiter.len > 0 ? ROWS_EXPECTED_BEFORE_A_GROUP : walk.room + 1,
        .visit = visit_row,
        .context = &walk,
    };
    while (walk.resume.ptr) {
        scan.span.first = walk.resume;
        walk.resume = SLICE_NONE;
        TRY(store_scan(store, &scan, err));
    }
    if (walk.err.code != RC_OK) {
        *err = walk.err;
    }
    return walk.err.code;
}

enum rc checkpoints_list(struct checkpoints *checkpoints, struct blob_listing *listing,
                         struct err *err)
{
    listing->next = SLICE_NONE;
    return checkpoints_read(checkpoints, list, listing, err);
}
