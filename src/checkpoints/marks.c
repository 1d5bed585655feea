#include "checkpoints/marks.h"

struct mark_search {
    void (*visit)(void *context, const struct mark *mark);
    void *context;
    struct buffer folded_name;
    struct err err;
};

/* False if it is not a mark's. */
static bool parse_name(struct slice name, struct mark *mark)
{
    mark->authority = slice_cut(&name, '/');
    struct slice rest = name;
    struct slice hub = slice_cut(&rest, '/');
    struct slice group = slice_cut(&rest, '/');
    struct slice kind = slice_cut(&rest, '/');
    mark->hub_and_group = slice_head(name, hub.len + strlen("/") + group.len);
    mark->is_ownership = slice_is(kind, "ownership");
    return (mark->is_ownership || slice_is(kind, "checkpoint")) &&
           slice_to_u64(rest, &mark->partition);
}

static void read_record(const struct blob_record *record, struct mark *mark)
{
    struct slice metadata = record->metadata;
    mark->version = record->version;
    mark->written_ms = record->modified_ms;
    mark->owner = pair_find(metadata, SLICE("ownerid"));
    /* A store may leave either out, and an event's offset is its sequence number. */
    mark->has_sequence =
        slice_to_u64(pair_find(metadata, SLICE("sequencenumber")), &mark->sequence) ||
        slice_to_u64(pair_find(metadata, SLICE("offset")), &mark->sequence);
}

static bool visit_blob(void *context, struct slice key, struct slice value)
{
    struct mark_search *search = context;
    search->folded_name.len = 0;
    buffer_lowercase(&search->folded_name, blob_name_in_key(key));
    struct mark mark = {0};
    if (!parse_name(buffer_slice(&search->folded_name), &mark)) {
        return true;
    }
    struct blob_record record;
    if (blob_record_decode(value, &record, &search->err) != RC_OK) {
        return false;
    }
    read_record(&record, &mark);
    search->visit(search->context, &mark);
    return true;
}

static enum rc scan_blobs(void *context, struct store *store, struct store_snapshot *snapshot,
                          struct err *err)
{
    struct arena arena = {0};
    struct short_key prefix = key_of_kind(CHECKPOINTS_RANGE, KEY_BLOB_RECORD);
    struct store_scan scan = {
        .snapshot = snapshot,
        .family = FAMILY_DATA,
        .span = key_span_of(&arena, key_slice(&prefix)),
        .visit = visit_blob,
        .context = context,
    };
    enum rc rc = store_scan(store, &scan, err);
    arena_free(&arena);
    return rc;
}

enum rc marks_visit(struct checkpoints *checkpoints,
                    void (*visit)(void *context, const struct mark *mark), void *context,
                    struct err *err)
{
    struct mark_search search = {.visit = visit, .context = context};
    enum rc rc = checkpoints_read(checkpoints, scan_blobs, &search, err);
    buffer_free(&search.folded_name);
    if (rc == RC_OK && search.err.code != RC_OK) {
        *err = search.err;
        return err->code;
    }
    return rc;
}
