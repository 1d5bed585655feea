/* records.h: the outbox's records, as a range keeps them until they have been relayed.
 *
 *     KEY_OUTBOX | lane: a hash of the target (8), and the member (1) | number (8) | origin (4)
 *
 * So the records that one region has for one entity lie together, in the order of their commits.
 * One that cannot be delivered moves to KEY_PARKED, under a number. Both kinds replicate like
 * items. Any thread may call, and those that can fail block. */
#pragma once

#include "documents/documents.h"
#include "documents/item.h"

enum {
    OUTBOX_LANE_SIZE = 1 + sizeof(uint64_t) + 1, /* With the kind. */
    OUTBOX_NAME_SIZE = OUTBOX_LANE_SIZE + sizeof(uint64_t) + sizeof(uint32_t)
};

struct outbox_record {
    struct slice space;
    struct slice target;
    uint64_t partition; /* A hash of the item's partition key. */
    uint64_t written_ms;
    struct slice text;   /* The JSON object that the client wrote. */
    struct slice reason; /* Why it was parked; otherwise empty. */
};

void outbox_record_put(struct buffer *out, const struct outbox_record *record);

/* The record points into the body. */
enum rc outbox_record_decode(struct slice body, struct outbox_record *out, struct err *err);

struct short_key outbox_name(const struct outbox_record *record, struct version_name written);
struct version_name outbox_name_written(struct slice name);

/* What the names of its lane start with. */
static inline struct slice outbox_name_lane(struct slice name)
{
    return slice_head(name, OUTBOX_LANE_SIZE);
}

/* Every name of its lane is below this. */
struct short_key outbox_lane_end(struct slice name);

static inline uint32_t outbox_name_member(struct slice name)
{
    return (uint8_t)name.ptr[OUTBOX_LANE_SIZE - 1];
}

struct outbox_scan {
    struct key_span names;
    size_t expected_rows;
    /* All three last for the call. Returns false to stop. */
    bool (*visit)(void *context, struct slice name, const struct version *version,
                  const struct outbox_record *record);
    void *context;
};

/* Visits records that are waiting. It may show some whose commit is not yet durable. */
enum rc outbox_scan(const struct range *range, const struct outbox_scan *scan, struct err *err);

enum outbox_action {
    OUTBOX_FORGET, /* Records that have been delivered, or parked ones that are given up. */
    OUTBOX_PARK,
    OUTBOX_RETRY /* Parked ones go to the end of this region's lane. */
};

struct outbox_op {
    struct shard_op op;
    const struct resource *container;
    struct range *range;
    enum outbox_action action;
    const struct slice *names;
    size_t count;
    struct slice reason;

    size_t taken; /* As many of the first names as suit one turn. */
    size_t found; /* Of those. The rest had been dealt with already. */
};

/* Set op.reply_to and op.done first. */
void outbox_op_submit(struct outbox_op *request);

/* Submits it until it has taken every name, and waits. Then `found` is of them all. */
enum rc outbox_op_call(struct outbox_op *request, struct err *err);
