/* feeds.h: the ranges that one follower has asked a feeder for, and how far each has been sent.
 * They take turns. Private to this folder. */
#pragma once

#include "documents/replica/exchange.h"
#include "replication/frame.h"

/* Zero it, and set the first. */
struct feeds {
    struct documents *documents;

    struct map by_range;
    struct list ready;
    struct list unknown; /* Of containers that this region has yet to hear of. */
    struct list awaiting_copy;
    struct list unreported; /* Their logs have grown, but by nothing that the follower lacks. */
    size_t copies;
    size_t owing;
};

/* It replaces any other subscription to the range. Vectors are the follower's. */
void feeds_subscribe(struct feeds *feeds, struct stream_name stream, bool wants_copy,
                     struct slice vector);
void feeds_unsubscribe(struct feeds *feeds, struct stream_name stream);
void feeds_note_vector(struct feeds *feeds, struct stream_name stream, struct slice vector);

void feeds_note_catalog(struct feeds *feeds);
void feeds_note_watch(struct feeds *feeds, uint32_t shard, const struct shard_watch *watch);

/* Counts in `owing` each range that has not been sent as far as is now known, until it has. */
void feeds_take_debts(struct feeds *feeds);

/* Call these while some are ready. The second appends the next pieces of the one that the first
 * names, if it has any. If that fails, its subscription is gone. It blocks. */
struct stream_name feeds_next(const struct feeds *feeds);
enum rc feeds_step(struct feeds *feeds, struct buffer *pieces, struct err *err);

void feeds_free(struct feeds *feeds);
