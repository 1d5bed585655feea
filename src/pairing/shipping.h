/* shipping.h: what a feeder has sent of each of a namespace's three parts, and sends next.
 * Private to this folder. One thread uses it, and its calls block. */
#pragma once

#include "pairing/frames.h"

enum copy_stage {
    COPY_NONE,
    COPY_WANTED,
    COPY_WALKING,
    COPY_WALKED,
    COPY_CATCHING_UP /* With the changes that were made while it walked. */
};

/* Zero it, and set the first two. */
struct shipping {
    const struct side *side;
    struct pair_outlet *outlet;

    struct transcript_cursor cursor;
    enum copy_stage copy;
    struct transcript_walk walk;
    struct transcript_part part; /* That is being put together. */
    uint64_t whole_at;

    struct map partitions;
    size_t next_partition; /* So that a long backlog starves no other. */

    struct buffer marks;
    uint64_t blobs_version; /* These two as of those marks. */
    uint64_t hubs_version;
    uint64_t marks_due_ms;

    struct buffer scratch;
};

void shipping_begin(struct shipping *shipping, const struct subscription *subscription);
void shipping_free(struct shipping *shipping);

/* Each sends a bounded part of what the follower lacks, and says whether that was all. */
enum rc ship_transcript(struct shipping *shipping, const struct pair_op *described,
                        bool *is_complete, struct err *err);
enum rc ship_events(struct shipping *shipping, const struct partition_list *list, bool *is_complete,
                    struct err *err);

/* Unless it is urgent, it leaves them alone for a while after each time. */
enum rc ship_checkpoints(struct shipping *shipping, bool is_urgent, struct err *err);

/* How many of the list's events have been sent. */
uint64_t events_shipped(const struct shipping *shipping, const struct partition_list *list);

/* Work that comes round again waits this many times as long as it took. */
enum {
    REST_FACTOR = 10
};
