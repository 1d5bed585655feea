/* exchange.h: what a region tells another about one range, and how that one takes it in.
 *
 * It is a sequence of pieces, each a kind and a body. Usually they are the writes in the
 * sender's log, its own and those that it has from others. The log is in causal order, so whoever
 * follows it holds, at each point, all that the sender held there. Where the log does not reach
 * back to what the follower holds, the sender's items are copied first. Any thread may call. */
#pragma once

#include "documents/documents.h"
#include "documents/replica/note.h"

enum piece_kind {
    PIECE_WRITE,      /* A record's name, and a version. A transaction's come together. */
    PIECE_NEEDS,      /* A vector that the sender had from a copy, and so cannot send as writes. */
    PIECE_REPORT,     /* All that the sender holds, now that it has sent that; or else empty. */
    PIECE_COPY_BEGIN, /* Empty. */
    PIECE_COPY,       /* The sender's two vectors, a span of names, and the records in it. */
    PIECE_COPY_END,   /* The vector that the sender held when the copy began. */
    PIECE_KINDS
};

struct piece {
    enum piece_kind kind;
    struct slice body;
};

void piece_put(struct buffer *out, enum piece_kind kind, struct slice body);
void piece_put_write(struct buffer *out, struct slice name, const struct version *version);
struct piece piece_take(struct reader *reader);

/* The sender's side. These block. Vectors are the follower's, unless they say otherwise. */

/* Where a range's log ended at one durable moment. */
struct log_end {
    uint64_t position;
    struct buffer held; /* The sender's vector there. */
    bool is_whole; /* If not, an unfinished copy has left it with writes that are not in that. */
};

enum rc exchange_find_end(struct range *range, struct log_end *end, struct err *err);

/* Gives the log's end, and the last known position before which the follower lacks nothing.
 * *start is NEVER if there is none. */
enum rc exchange_find_start(struct range *range, struct slice vector, struct log_end *end,
                            uint64_t *start, struct err *err);

/* The same start, in a snapshot in which the log has this stored state. Unless `held` is NULL, it
 * is set to the vector there, and the start is one at which no copy had brought more than that. */
enum rc exchange_find_mark(struct range *range, struct store_snapshot *snapshot, struct slice state,
                           struct slice vector, uint64_t *position, struct buffer *held,
                           struct err *err);

/* Appends the next pieces of the log, up to `through` at most, and moves *position past them.
 * RC_NOT_FOUND if they have been trimmed. */
enum rc exchange_read_log(struct range *range, struct slice vector, uint64_t *position,
                          uint64_t through, struct buffer *out, struct err *err);

/* Appends a PIECE_COPY that starts at the name in `next`, and moves that on. It is empty at the
 * start, and again after the last. */
enum rc exchange_read_copy(struct range *range, struct slice vector, struct buffer *next,
                           struct buffer *out, struct err *err);

/* Waits until some ranges of a shard have changed, or a fraction of a second has passed. */
struct shard_watch {
    struct shard_op op;
    bool waits;

    /* Both: how far the last answer went. Zeroed at first. */
    uint64_t epoch;
    uint64_t changes;

    /* Results. */
    bool is_complete; /* If not, the shard has been loaded anew and any range may have changed. */
    struct slice ranges; /* For watched_range_take. */
    struct arena arena;  /* The submitter frees it. */

    struct list_node node; /* The shard's own. */
    uint64_t until_ms;
};

/* A range that has changed, and its log's end. It points into the watch's answer. */
struct watched_range {
    uint32_t number;
    uint64_t position;
    struct slice held;
    bool is_whole;
};

/* False after the last. */
bool watched_range_take(struct reader *ranges, struct watched_range *out);

/* Set op.reply_to and op.done first. `index` is below the host's spread. */
void shard_watch_submit(struct documents *documents, uint32_t index, struct shard_watch *watch);

/* The follower's side. */

/* Takes in pieces, as many as suit one turn. With none it only tells what the range holds.
 * RC_OUT_OF_ORDER means that the range lacks what they build on. After any failure, start again
 * from what it holds. */
struct range_merge {
    struct shard_op op;
    const struct resource *container;
    struct range *range;
    uint32_t member;       /* The sender. */
    uint64_t subscription; /* Unique to an unbroken sequence of pieces. */
    struct slice pieces;

    /* Both: as the last answer left them. */
    struct slice held;
    struct slice
        resume; /* The name at which to go on within the first piece; empty at its start. */

    /* Results. */
    size_t taken;       /* Bytes of whole pieces. */
    uint32_t origin;    /* This region's, whose writes it need never be sent. */
    struct arena arena; /* The submitter frees it. */
};

/* Set op.reply_to and op.done first. */
void range_merge_submit(struct range_merge *merge);

/* Tells a shard that this region holds all that a peer did when it had this time and these peers.
 */
struct peer_clock {
    struct shard_op op;
    uint32_t member;
    uint64_t wall_ms;
    uint16_t peers;
};

void peer_clock_submit(struct documents *documents, uint32_t index, struct peer_clock *clock);
