/* sweeper.c: frees the space of deleted containers.
 * No commit spans shards, so the catalog notes each dropped range, the range's own shard clears it,
 * and the catalog then forgets the note. Every step may safely run twice. */
#include "documents/catalog/catalog.h"
#include "documents/catalog/dropped.h"
#include "documents/forms.h"

/* Notes that are still there after this long belong to sweeps that failed. */
static const uint64_t RETRY_MS = 10 * SECOND_MS;

struct sweep {
    struct clearing_op clearing;
    struct documents *documents;
    struct dropped_range dropped;
};

static struct sweep *sweep_of(struct shard_op *op)
{
    return CONTAINER_OF(op, struct sweep, clearing.op);
}

void sweeper_note_dropped(struct documents *documents, struct turn *turn, struct range_id id)
{
    dropped_range_store(&turn->batch, (struct dropped_range){id, turn->followed_until_ms});
    documents->catalog.sweep_at_ms = turn->now_ms;
}

static enum rc forget_note(struct shard_op *op, struct turn *turn)
{
    struct sweep *sweep = sweep_of(op);
    if (sweep->clearing.keeps_log) {
        sweep->dropped.has_only_log = true;
        dropped_range_store(&turn->batch, sweep->dropped);
    } else {
        dropped_range_forget(&turn->batch, sweep->dropped.id);
    }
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
    struct turn *turn = context;
    struct documents *documents = turn->tenant;
    struct dropped_range dropped;
    bool is_valid = dropped_range_decode(key, value, &dropped);
    struct range_shard *home = documents_item_shard(documents, dropped.id.shard);
    if (!is_valid || !home) {
        struct err err;
        turn_corrupt(turn, "a dropped range", &err);
        return false;
    }
    uint64_t *sweep_at_ms = &documents->catalog.sweep_at_ms;
    bool keeps_log = turn->now_ms < dropped.log_kept_until_ms;
    if (keeps_log && dropped.has_only_log) {
        *sweep_at_ms = min_u64(*sweep_at_ms, dropped.log_kept_until_ms);
        return true;
    }
    struct sweep *sweep = NEW(struct sweep);
    sweep->documents = documents;
    sweep->dropped = dropped;
    sweep->clearing.id = dropped.id;
    sweep->clearing.keeps_log = keeps_log;
    sweep->clearing.op.done = take_next_step;
    sweep->clearing.op.reply_to = pool_executor(documents->host->writers);
    range_submit_clearing(home, &sweep->clearing);
    *sweep_at_ms = min_u64(*sweep_at_ms, turn->now_ms + RETRY_MS);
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
