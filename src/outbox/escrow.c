#include "outbox/escrow.h"

static const uint64_t REVIEW_INTERVAL_MS = 50;

/* A passive side that is further behind is not waited for. Nor is one that is out of touch. */
static const size_t MAX_HELD_RECORDS = 250000;

void escrow_add(struct escrow *escrow, struct broker *broker, struct slice name,
                uint64_t delivered_ms)
{
    struct held_record record = {key_from(name), delivered_ms};
    escrow->broker = broker;
    buffer_append(&escrow->records, slice_of(&record, sizeof record));
}

enum rc escrow_review(struct escrow *escrow, uint64_t wall_ms, size_t *free_count, struct err *err)
{
    struct pair_op described = {.action = PAIR_DESCRIBE};
    escrow->review_at_ms = clock_steady_ms() + REVIEW_INTERVAL_MS;
    SHARD_AWAIT(&described.op, broker_pair(escrow->broker, &described));
    arena_free(&described.arena);
    *err = described.op.err;
    TRY(err->code);
    const struct pair_standing *standing = &described.standing;
    if (!role_serves(standing->terms.role)) {
        return err_set(err, RC_PRECONDITION, "the namespace has stopped serving");
    }
    bool waits = standing->terms.role == ROLE_ACTIVE && !standing->terms.definitions_only &&
                 progress_is_live(&standing->progress, wall_ms);
    size_t count = escrow_count(escrow);
    size_t first_held = waits ? count - min_u64(count, MAX_HELD_RECORDS) : count;
    while (first_held < count &&
           escrow_records(escrow)[first_held].delivered_ms < standing->progress.synced_ms) {
        first_held++;
    }
    *free_count = first_held;
    return RC_OK;
}

void escrow_drop(struct escrow *escrow, size_t count)
{
    buffer_consume(&escrow->records, count * sizeof(struct held_record));
}

void escrow_clear(struct escrow *escrow)
{
    buffer_free(&escrow->records);
}
