/* sweeper.c: frees the space of deleted containers.
 * No commit spans shards, so the catalog notes each dropped range, the range's own shard clears it,
 * and the catalog then forgets the note. Every step may safely run twice. */
#include "documents/catalog/catalog.h"
#include "documents/forms.h"

/* Notes that are still there after this long belong to sweeps that failed. */
static const uint64_t RETRY_MS = 10 * SECOND_MS;

struct sweep {
    struct clearing_op clearing;
    struct documents *documents;
};

static struct sweep *sweep_of(struct shard_op *op)
{
    return CONTAINER_OF(op, struct sweep, clearing.op);
}

static struct short_key note_key(struct range_id id)
{
    struct short_key key = key_of_kind(CATALOG_RANGE, KEY_DROPPED_RANGE);
    key_add(&key, id.shard, sizeof id.shard);
    key_add(&key, id.range, sizeof id.range);
    return key;
}

void sweeper_note_dropped(struct documents *documents, struct turn *turn, struct range_id id)
{
    struct short_key key = note_key(id);
    batch_put(&turn->batch, FAMILY_DATA, key_slice(&key), SLICE(""));
    documents->catalog.sweep_at_ms = turn->now_ms;
}

static enum rc forget_note(struct shard_op *op, struct turn *turn)
{
    struct short_key key = note_key(sweep_of(op)->clearing.id);
    batch_delete(&turn->batch, FAMILY_DATA, key_slice(&key));
    return RC_OK;
}

static void take_next_step(struct shard_op *op)
{
    if (op->err.code == RC_OK && op->apply != forget_note) {
        op->form = NULL; /* If the catalog has moved on, its new owner sweeps again. */
        op->apply = forget_note;
        shard_submit(sweep_of(op)->documents->catalog_shard, op);
    } else {
        free(sweep_of(op));
    }
}

static bool start_sweep(void *context, struct slice key, struct slice value)
{
    (void)value;
    struct turn *turn = context;
    struct documents *documents = turn->tenant;
    struct reader note = {.rest = slice_after(key, KEY_PREFIX_SIZE)};
    struct range_id id = {.shard = (uint32_t)take_fixed(&note, sizeof id.shard)};
    id.range = (uint32_t)take_fixed(&note, sizeof id.range);
    struct range_shard *home = documents_item_shard(documents, id.shard);
    if (note.failed || !home) {
        struct err err;
        turn_corrupt(turn, "a dropped range", &err);
        return false;
    }
    struct sweep *sweep = NEW(struct sweep);
    sweep->documents = documents;
    sweep->clearing.id = id;
    sweep->clearing.op.done = take_next_step;
    sweep->clearing.op.reply_to = pool_executor(documents->host->writers);
    range_submit_clearing(home, &sweep->clearing);
    documents->catalog.sweep_at_ms = turn->now_ms + RETRY_MS;
    return true;
}

void sweeper_run_if_due(struct documents *documents, struct turn *turn)
{
    if (turn->now_ms < documents->catalog.sweep_at_ms) {
        return;
    }
    documents->catalog.sweep_at_ms = NEVER;
    struct short_key prefix = key_of_kind(CATALOG_RANGE, KEY_DROPPED_RANGE);
    struct store_scan scan = {
        .family = FAMILY_DATA,
        .span = key_span_of(&turn->arena, key_slice(&prefix)),
        .visit = start_sweep,
        .context = turn,
    };
    struct err err;
    turn_scan_committed(turn, &scan, &err);
}
