/* A ledger is pairs of a key, without its range, and a value. */
#include "streams/mirror.h"

#include "streams/state.h"

static const enum key_kind LEDGER_KINDS[] = {KEY_RECEIPTS, KEY_PRODUCER};

static struct key_span span_of_kind(struct arena *arena, struct range_id range, enum key_kind kind)
{
    struct short_key prefix = key_of_kind(range, kind);
    return key_span_of(arena, key_slice(&prefix));
}

/* Listing */

static enum rc fetch_stints(struct partition_list *list, struct turn *turn, struct err *err)
{
    struct slice *keys = arena_alloc(&turn->arena, list->count * sizeof *keys);
    struct slice *stints = arena_alloc(&turn->arena, list->count * sizeof *stints);
    for (size_t i = 0; i < list->count; i++) {
        struct short_key key = key_of_kind(list->items[i].range, KEY_STINTS);
        keys[i] = arena_copy(&turn->arena, key_slice(&key));
    }
    struct store_get get = {NULL, FAMILY_DATA, list->count, keys, stints, &list->arena};
    TRY(turn_get_many(turn, &get, err));
    for (size_t i = 0; i < list->count; i++) {
        list->items[i].lineage.stints = stints[i];
    }
    return RC_OK;
}

static enum rc list_partitions(struct shard_op *op, struct turn *turn)
{
    struct listing_op *listing = CONTAINER_OF(op, struct listing_op, op);
    struct partition_list *list = &listing->list;
    const struct stream_shard *home = turn->tenant;
    TRY(partitions_catch_up_with(turn, listing->space, &op->err));
    list->items = arena_alloc(&list->arena, map_count(&home->partitions) * sizeof *list->items);
    for (struct map_node *node = map_first(&home->partitions); node; node = map_next(node)) {
        const struct partition *partition = CONTAINER_OF(node, struct partition, by_id);
        if (partition->id.space == listing->space && partition->is_defined) {
            list->items[list->count++] = (struct listed_partition){
                partition->id,
                partition->log.range,
                {.end = partition->log.last_position},
                partition->ledger_version,
            };
        }
    }
    return listing->with_stints && list->count > 0 ? fetch_stints(list, turn, &op->err) : RC_OK;
}

void listing_submit(struct stream_shard *home, struct listing_op *listing)
{
    listing->op.form = &stream_forms[FORM_LIST];
    listing->op.apply = list_partitions;
    shard_submit(home->shard, &listing->op);
}

/* An id is the first member of a listed partition. */
static int compare_ids(const void *a, const void *b)
{
    const struct partition_id *first = a;
    const struct partition_id *second = b;
    if (first->hub != second->hub) {
        return first->hub < second->hub ? -1 : 1;
    }
    return compare_u64(first->index, second->index);
}

enum rc streams_list(struct streams *streams, uint32_t space, bool with_stints,
                     struct partition_list *list, struct err *err)
{
    size_t spread = streams->host->spread;
    arena_free(&list->arena);
    struct listing_op *listings = arena_zeroed(&list->arena, spread * sizeof *listings);
    struct shard_wait wait;
    shard_wait_begin(&wait);
    for (size_t i = 0; i < spread; i++) {
        listings[i] = (struct listing_op){.space = space, .with_stints = with_stints};
        shard_wait_add(&wait, &listings[i].op);
        listing_submit(&streams->shards[i], &listings[i]);
    }
    shard_wait_end(&wait);

    struct buffer all = {0};
    err->code = RC_OK;
    for (struct listing_op *listing = listings; listing < listings + spread; listing++) {
        *err = listing->op.err.code != RC_OK ? listing->op.err : *err;
        for (size_t i = 0; err->code == RC_OK && i < listing->list.count; i++) {
            struct listed_partition partition = listing->list.items[i];
            if (with_stints) {
                partition.lineage.stints = arena_copy(&list->arena, partition.lineage.stints);
            }
            buffer_append(&all, slice_of(&partition, sizeof partition));
        }
        arena_free(&listing->list.arena);
    }
    list->items = (void *)arena_copy(&list->arena, buffer_slice(&all)).ptr;
    list->count = all.len / sizeof *list->items;
    buffer_free(&all);
    qsort(list->items, list->count, sizeof *list->items, compare_ids);
    return err->code;
}

const struct listed_partition *partition_list_find(const struct partition_list *list,
                                                   struct partition_id id)
{
    return list->count == 0
               ? NULL
               : bsearch(&id, list->items, list->count, sizeof *list->items, compare_ids);
}

/* Reading */

struct piece_reading {
    struct piece_request request;
    struct arena *arena;
    struct partition_piece *piece;
    struct buffer bytes;
};

static bool add_to_ledger(void *ledger, struct slice key, struct slice value)
{
    put_sized(ledger, slice_after(key, KEY_RANGE_SIZE));
    put_sized(ledger, value);
    return true;
}

static enum rc read_ledger(struct piece_reading *reading, struct store *store,
                           struct store_snapshot *snapshot, struct err *err)
{
    reading->bytes.len = 0;
    for (size_t i = 0; i < COUNT_OF(LEDGER_KINDS); i++) {
        struct store_scan scan = {
            .snapshot = snapshot,
            .family = FAMILY_DATA,
            .span =
                span_of_kind(reading->arena, reading->request.partition->range, LEDGER_KINDS[i]),
            .visit = add_to_ledger,
            .context = &reading->bytes,
        };
        TRY(store_scan(store, &scan, err));
    }
    reading->piece->ledger = arena_copy(reading->arena, buffer_slice(&reading->bytes));
    return RC_OK;
}

/* A ledger must not tell of events that have yet to come, so it takes a snapshot. Entries alone
 * need none, as far as the owner has said that they are durable. */
static enum rc read_piece(void *context, struct store *store, struct store_snapshot *snapshot,
                          struct err *err)
{
    struct piece_reading *reading = context;
    struct partition_piece *piece = reading->piece;
    const struct listed_partition *partition = reading->request.partition;
    uint64_t stored_end = 0;
    TRY(log_last_position(store, snapshot, partition->range, &stored_end, err));
    if (stored_end < partition->lineage.end) {
        return err_set(err, RC_NOT_FOUND, "the hub has been deleted");
    }
    struct log_copy copy = {snapshot, partition->range, piece->after,
                            snapshot ? stored_end : partition->lineage.end,
                            reading->request.max_bytes};
    TRY(log_copy_entries(store, &copy, &reading->bytes, err));
    piece->through = copy.through;
    piece->entries = arena_copy(reading->arena, buffer_slice(&reading->bytes));
    if (!snapshot) {
        return RC_OK;
    }
    TRY(lineage_fetch(store, snapshot, partition->range, reading->arena, &piece->stints, err));
    return piece->through == stored_end ? read_ledger(reading, store, snapshot, err) : RC_OK;
}

enum rc streams_read_piece(struct streams *streams, struct piece_request request,
                           struct arena *arena, struct partition_piece *out, struct err *err)
{
    struct partition_id id = request.partition->id;
    struct shard *shard = streams->shards[shard_index_of(streams, id)].shard;
    struct piece_reading reading = {request, arena, out};
    *out = (struct partition_piece){id, request.after};
    enum rc rc = request.wants_ledger ? shard_read_snapshot(shard, read_piece, &reading, err)
                                      : read_piece(&reading, streams->host->store, NULL, err);
    buffer_free(&reading.bytes);
    return rc;
}

/* Writing */

static void cut_back(struct partition *partition, struct turn *turn, uint64_t position)
{
    if (position <= partition->log.trimmed_through) {
        partition_start_afresh(partition, turn);
        return;
    }
    log_cut_back(&partition->log, turn, position);
    for (size_t i = 0; i < COUNT_OF(LEDGER_KINDS); i++) {
        batch_clear_span(&turn->batch, FAMILY_DATA,
                         span_of_kind(&turn->arena, partition->log.range, LEDGER_KINDS[i]));
    }
}

static enum rc adopt(struct partition *partition, struct turn *turn,
                     const struct partition_piece *piece, struct err *err)
{
    struct short_key range = key_of_range(partition->log.range);
    struct short_key stints = key_of_kind(partition->log.range, KEY_STINTS);
    if (piece->stints.ptr) {
        batch_put(&turn->batch, FAMILY_DATA, key_slice(&stints), piece->stints);
    }
    for (struct reader ledger = {piece->ledger}; ledger.rest.len > 0;) {
        struct slice key = key_join(&turn->arena, key_slice(&range), take_sized(&ledger));
        batch_put(&turn->batch, FAMILY_DATA, key, take_sized(&ledger));
        if (ledger.failed) {
            return turn_corrupt(turn, "the partner's ledger", err);
        }
    }
    return log_adopt_entries(&partition->log, turn, piece->entries, piece->through, err);
}

static enum rc mirror_piece(struct shard_op *op, struct turn *turn)
{
    const struct partition_piece *piece = &CONTAINER_OF(op, struct mirror_op, op)->piece;
    struct partition *partition = NULL;
    TRY(partition_find_in_any_role(turn, piece->id, &partition, &op->err));
    if (!partition->is_passive || partition->log.last_position != piece->after) {
        return err_set(&op->err, RC_PRECONDITION, "the partition is no longer where it was");
    }
    partition->has_stint = false;
    partition_touch(partition, turn);
    if (piece->through < piece->after) {
        cut_back(partition, turn, piece->through);
        return RC_OK;
    }
    return adopt(partition, turn, piece, &op->err);
}

void streams_mirror(struct streams *streams, struct mirror_op *mirror)
{
    partition_submit(streams, mirror->piece.id, &mirror->op, FORM_MIRROR, mirror_piece);
}
