/* capture_ranges.c: containers' ranges, whole or as the writes in their logs. */
#include "backup/capturing.h"
#include "documents/archive.h"
#include "documents/change.h"
#include "documents/replica/exchange.h"

struct write_scan {
    struct capture *capture;
    struct short_key commit;
    struct buffer piece;
    bool has_copy; /* Records came from another region, and not as writes. */
};

static bool copy_write(void *context, const struct log_change *logged)
{
    struct write_scan *scan = context;
    struct capture *capture = scan->capture;
    struct item_change change;
    capture->failure.code = item_change_decode(logged->bytes, &change, &capture->failure);
    if (capture->failure.code != RC_OK) {
        return false;
    }
    if (scan->commit.len == 0) {
        key_add(&scan->commit, logged->committed_ms, sizeof logged->committed_ms);
        key_add(&scan->commit, logged->position, sizeof logged->position);
    }
    if (change.written.name.origin != 0) {
        scan->piece.len = 0;
        piece_put_write(&scan->piece, change.name, &change.written);
        page_put_row(&capture->writer, FAMILY_LOG, key_slice(&scan->commit),
                     buffer_slice(&scan->piece));
    }
    scan->commit.len = logged->ends_entry ? 0 : scan->commit.len;
    scan->has_copy = change.needs.len > 0;
    return !scan->has_copy && capture_go_on(capture);
}

/* Adds the part, unless the log lacks some of what has happened since the cursor. */
static enum rc copy_writes(struct capture *capture, struct backup_part part,
                           struct log_cursor start, struct log_cursor end, bool *is_added,
                           struct err *err)
{
    struct store_snapshot *snapshot = capture_snapshot_of(capture, part.id.shard);
    *is_added = log_cursors_equal(start, end);
    if (!*is_added) {
        TRY(log_goes_on_from(capture->store, snapshot, part.id, start, is_added, err));
    }
    if (*is_added && start.position < end.position) {
        struct write_scan writes = {capture};
        struct log_scan scan = {part.id, start.position, copy_write, &writes, snapshot};
        page_put_part(&capture->writer, RANGE_WRITES, part.id);
        enum rc rc = capture_outcome(capture, log_read(capture->store, &scan, err), err);
        buffer_free(&writes.piece);
        TRY(rc);
        *is_added = !writes.has_copy;
    }
    if (*is_added) {
        capture_add_part(capture, part);
    }
    return RC_OK;
}

static enum rc copy_whole(struct capture *capture, struct range_id id, struct slice state,
                          struct err *err)
{
    struct arena *arena = &capture->arena;
    uint64_t indexed = 0;
    TRY(archive_find_indexed(capture->store, capture_snapshot_of(capture, id.shard), id, &indexed,
                             err));
    struct short_key prefix = key_of_range(id);
    struct short_key state_key = key_of_kind(id, KEY_LOG_STATE);
    struct key_span all = key_span_of(arena, key_slice(&prefix));
    struct key_span of_state = key_span_of(arena, key_slice(&state_key));

    page_put_part(&capture->writer, WHOLE_RANGE, id);
    TRY(capture_rows(capture, FAMILY_DATA, (struct key_span){all.first, of_state.first}, err));
    if (state.ptr) {
        struct buffer shortened = {0};
        log_put_shortened_state(&shortened, state, indexed);
        page_put_row(&capture->writer, FAMILY_DATA, of_state.first, buffer_slice(&shortened));
        buffer_free(&shortened);
    }
    TRY(capture_rows(capture, FAMILY_DATA, (struct key_span){of_state.end, all.end}, err));
    TRY(capture_rows(capture, FAMILY_LOG, log_entries_after(arena, id, indexed), err));
    TRY(capture_rows(capture, FAMILY_INDEX, all, err));
    capture_add_part(capture, (struct backup_part){WHOLE_RANGE, id, log_cursor_in(state)});
    return RC_OK;
}

/* A full backup has the writes too, so that no moment between two backups is left out. */
static enum rc copy_range(struct capture *capture, struct range_id id, struct slice state,
                          struct err *err)
{
    const struct backup_summary *previous = &capture->order->previous;
    const struct backup_part *last = part_set_find(&capture->previous, id);
    struct log_cursor start = last ? last->end : (struct log_cursor){0};
    struct log_cursor end = log_cursor_in(state);
    struct range_note note;
    TRY(range_note_decode(log_note_in(state), &note, err));
    TRY(range_check_whole(note.ceiling, err));
    if (log_cursors_equal(start, end) && (!previous->is_full || !state.ptr)) {
        return RC_OK;
    }
    bool has_writes = false;
    bool was_copied = note.copied_through > 0 && note.copied_through >= start.position;
    if (previous->part_count > 0 && !was_copied) {
        TRY(copy_writes(capture, (struct backup_part){RANGE_WRITES, id, end}, start, end,
                        &has_writes, err));
    }
    return previous->is_full || !has_writes ? copy_whole(capture, id, state, err) : RC_OK;
}

/* Its last part says that the backups have all that was ever written to it. */
static enum rc copy_dropped(struct capture *capture, struct range_id id, struct err *err)
{
    const struct backup_summary *previous = &capture->order->previous;
    const struct backup_part *last = part_set_find(&capture->previous, id);
    struct log_cursor start = last ? last->end : (struct log_cursor){0};
    struct backup_part part = {RANGE_WRITES, id, {NEVER}};
    if (start.position == NEVER || previous->part_count == 0) {
        if (previous->is_full) {
            capture_add_part(capture, part);
        }
        return RC_OK;
    }
    struct log_cursor end;
    bool is_added = false;
    TRY(log_find_end(capture->store, capture_snapshot_of(capture, id.shard), id, &end, err));
    /* The log of a restored range may have no entries. */
    return copy_writes(capture, part, start, end.position > 0 ? end : start, &is_added, err);
}

static enum rc copy_listed(struct capture *capture, const struct archived_range *ranges,
                           size_t count, struct err *err)
{
    struct slice *keys = arena_alloc(&capture->arena, count * sizeof *keys);
    struct slice *states = arena_alloc(&capture->arena, count * sizeof *states);
    for (size_t i = 0; i < count; i++) {
        struct short_key key = key_of_kind(ranges[i].id, KEY_LOG_STATE);
        keys[i] = arena_copy(&capture->arena, key_slice(&key));
    }
    struct store_get get = {capture->sources, FAMILY_DATA, count, keys, states, &capture->arena};
    TRY(store_get(capture->store, &get, err));
    for (size_t i = 0; i < count; i++) {
        TRY(ranges[i].is_dropped ? copy_dropped(capture, ranges[i].id, err)
                                 : copy_range(capture, ranges[i].id, states[i], err));
    }
    return RC_OK;
}

enum rc capture_ranges(struct capture *capture, uint64_t now_ms, struct err *err)
{
    struct buffer listed = {0};
    enum rc rc = archive_list_ranges(capture->store, capture_snapshot_of(capture, SHARD_CATALOG),
                                     now_ms, &listed, err);
    if (rc == RC_OK) {
        rc = copy_listed(capture, (const struct archived_range *)(void *)listed.data,
                         listed.len / sizeof(struct archived_range), err);
    }
    buffer_free(&listed);
    return rc;
}
