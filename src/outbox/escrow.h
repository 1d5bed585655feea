/* escrow.h: a lane's records that have been delivered to a paired namespace, and stay in the outbox
 * until its passive side has the messages too. Otherwise a region that is lost could leave the
 * other with a write, and with neither its record nor its message.
 * Private to this folder. One thread uses it at a time, and its calls block. */
#pragma once

#include "broker/pairing.h"
#include "shard/keys.h"

struct held_record {
    struct short_key name;
    uint64_t delivered_ms; /* Wall time. */
};

/* Zero it to begin. */
struct escrow {
    struct broker *broker;
    struct buffer records; /* The oldest first. */
    uint64_t review_at_ms; /* Steady time. */
};

static inline size_t escrow_count(const struct escrow *escrow)
{
    return escrow->records.len / sizeof(struct held_record);
}

static inline const struct held_record *escrow_records(const struct escrow *escrow)
{
    return (const void *)escrow->records.data;
}

void escrow_add(struct escrow *escrow, struct broker *broker, struct slice name,
                uint64_t delivered_ms);

/* Says how many of the oldest may be forgotten now. RC_PRECONDITION if the namespace has stopped
 * serving: all are then for its partner to relay, whose receipts say which it has had. */
enum rc escrow_review(struct escrow *escrow, uint64_t wall_ms, size_t *free_count, struct err *err);

/* Leaves out that many of the oldest. */
void escrow_drop(struct escrow *escrow, size_t count);

void escrow_clear(struct escrow *escrow);
