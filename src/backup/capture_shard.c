/* capture_shard.c: a shard that has no items, row by row. */
#include "backup/capturing.h"
#include "shard/journal.h"

#include <xxhash.h>

/* All but its journal. */
static struct key_span span_of_shard(struct arena *arena, uint32_t shard)
{
    struct short_key first = key_of_range((struct range_id){.shard = shard});
    struct short_key end = key_of_range(journal_range(shard));
    return (struct key_span){arena_copy(arena, key_slice(&first)),
                             arena_copy(arena, key_slice(&end))};
}

static enum rc copy_batch(void *context, const struct batch *changes, struct err *err)
{
    struct capture *capture = context;
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        LIST_EACH (node, &changes->cleared[family]) {
            page_put_clearing(&capture->writer, family,
                              CONTAINER_OF(node, struct batch_cleared_span, node)->span);
        }
        for (const struct batch_change *c = batch_first(changes, family);
             c && capture_go_on(capture); c = batch_next(c)) {
            page_put_row(&capture->writer, family, c->key, c->value);
        }
    }
    return capture_outcome(capture, RC_OK, err);
}

static enum rc copy_whole(struct capture *capture, uint32_t shard, struct err *err)
{
    page_put_part(&capture->writer, WHOLE_SHARD, journal_range(shard));
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        TRY(capture_rows(capture, family, span_of_shard(&capture->arena, shard), err));
    }
    struct batch discards = {0};
    enum rc rc = store_snapshot_discards(capture->store, capture_snapshot_of(capture, shard), shard,
                                         &discards, err);
    if (rc == RC_OK) {
        rc = copy_batch(capture, &discards, err);
    }
    batch_free(&discards);
    return rc;
}

static enum rc copy_changes(struct capture *capture, uint32_t shard, uint64_t after,
                            struct err *err)
{
    struct journal_scan scan = {capture_snapshot_of(capture, shard), shard, after, copy_batch,
                                capture};
    page_put_part(&capture->writer, SHARD_CHANGES, journal_range(shard));
    return journal_read(capture->store, &scan, err);
}

static bool add_to_digest(void *context, struct slice key, struct slice value)
{
    uint64_t *digest = context;
    *digest = XXH3_64bits_withSeed(key.ptr, key.len, *digest);
    *digest = XXH3_64bits_withSeed(value.ptr, value.len, *digest);
    return true;
}

/* A shard that no node serves keeps no journal. A digest of its data then stands for the position,
 * with no time, and tells only whether it has changed. */
static enum rc find_end(struct capture *capture, uint32_t shard, struct log_cursor *out,
                        struct err *err)
{
    struct store_snapshot *snapshot = capture_snapshot_of(capture, shard);
    struct slice state;
    TRY(log_fetch_state(capture->store, snapshot, journal_range(shard), &capture->arena, &state,
                        err));
    *out = log_cursor_in(state);
    if (state.ptr) {
        return RC_OK;
    }
    struct store_scan scan = {snapshot,
                              FAMILY_DATA,
                              span_of_shard(&capture->arena, shard),
                              .read_once = true,
                              .visit = add_to_digest,
                              .context = &out->position};
    return store_scan(capture->store, &scan, err);
}

enum rc capture_shard(struct capture *capture, uint32_t shard, struct err *err)
{
    struct backup_part part = {WHOLE_SHARD, journal_range(shard)};
    TRY(find_end(capture, shard, &part.end, err));
    const struct backup_part *last =
        capture->order->previous.is_full ? NULL : part_set_find(&capture->previous, part.id);
    if (last && log_cursors_equal(last->end, part.end)) {
        return RC_OK;
    }
    bool goes_on = false;
    if (last && last->end.committed_ms > 0) {
        TRY(log_goes_on_from(capture->store, capture_snapshot_of(capture, shard), part.id,
                             last->end, &goes_on, err));
    }
    part.kind = goes_on ? SHARD_CHANGES : WHOLE_SHARD;
    TRY(goes_on ? copy_changes(capture, shard, last->end.position, err)
                : copy_whole(capture, shard, err));
    capture_add_part(capture, part);
    return RC_OK;
}
