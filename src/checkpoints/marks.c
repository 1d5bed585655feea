#include "checkpoints/marks.h"

#include "broker/pairing.h"

struct mark_search {
    void (*visit)(void *context, const struct mark *mark);
    void *context;
    struct buffer folded_name;
    struct err err;
};

bool mark_read_name(struct slice name, struct buffer *folded, struct mark *mark)
{
    folded->len = 0;
    buffer_lowercase(folded, name);
    name = buffer_slice(folded);
    *mark = (struct mark){0};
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

void mark_read_record(const struct blob_record *record, struct mark *mark)
{
    struct slice metadata = record->metadata;
    mark->version = record->version;
    mark->written_ms = record->modified_ms;
    mark->owner = pair_find(metadata, SLICE("ownerid"));
    /* A store may leave either out, and an event's offset is its sequence number. */
    mark->has_sequence = slice_to_u64(pair_find(metadata, SLICE(MARK_SEQUENCE)), &mark->sequence) ||
                         slice_to_u64(pair_find(metadata, SLICE(MARK_OFFSET)), &mark->sequence);
}

struct slice mark_hub(const struct mark *mark)
{
    struct slice rest = mark->hub_and_group;
    return slice_cut(&rest, '/');
}

/* If its host names no namespace, the consumer's key chose, and a blob does not say which that was.
 * But a further namespace with host names has those in its connection strings. */
enum likelihood mark_likelihood(const struct mark *mark, const struct namespaces *namespaces,
                                const struct namespace *space)
{
    const struct namespace *named =
        namespace_of_host(namespaces, host_of_authority(mark->authority));
    if (named) {
        return space == named ? LIKELY : IMPOSSIBLE;
    }
    return space == namespaces->items || space->host_count == 0 ? LIKELY : UNLIKELY;
}

bool mark_may_belong_to(const struct mark *mark, const struct namespaces *namespaces,
                        const struct namespace *space)
{
    return mark_likelihood(mark, namespaces, space) == LIKELY &&
           broker_has_hub(space->broker, mark_hub(mark));
}

static bool visit_blob(void *context, struct slice key, struct slice value)
{
    struct mark_search *search = context;
    struct mark mark;
    if (!mark_read_name(blob_name_in_key(key), &search->folded_name, &mark)) {
        return true;
    }
    struct blob_record record;
    if (blob_record_decode(value, &record, &search->err) != RC_OK) {
        return false;
    }
    mark_read_record(&record, &mark);
    mark.path = slice_after(key, KEY_PREFIX_SIZE);
    mark.record = value;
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
