/* frames.h: what the two ends of a pair's link say. Private to this folder. */
#pragma once

#include "broker/transcript.h"
#include "pairing/link.h"
#include "replication/frame.h"
#include "streams/mirror.h"

/* The first byte of each frame. */
enum pair_frame {
    /* From the follower. */
    FRAME_HELLO,     /* Its greeting. */
    FRAME_LETTERS,   /* A take_back_op. */
    FRAME_SUBSCRIBE, /* A subscription. */
    FRAME_ECHO,      /* A round, as it came. */
    /* From either: the size of a frame of letters, replays, pieces or marks that it has stored. */
    FRAME_STORED,
    /* From the feeder. */
    FRAME_WELCOME, /* Its greeting, its transcript's lineage and its partitions. */
    FRAME_REPLAY,  /* A replay_op. */
    FRAME_PIECES,
    FRAME_MARKS, /* Changes of the checkpoints. */
    FRAME_ROUND,
    PAIR_FRAMES
};

/* One end's way out, with a count of what the other has yet to store. */
struct pair_outlet {
    struct framer framer;
    uint64_t unstored_bytes;
};

/* Gives a courier for the frame's contents. */
static inline struct courier outlet_begin(struct pair_outlet *outlet, enum pair_frame kind)
{
    return (struct courier){.out = frame_begin(&outlet->framer, kind)};
}

void outlet_send_to_be_stored(struct pair_outlet *outlet);
void outlet_tell_stored(struct pair_outlet *outlet, struct slice frame);
void outlet_hear_stored(struct pair_outlet *outlet, struct reader *frame);

static inline bool outlet_has_room(const struct pair_outlet *outlet)
{
    return outlet->unstored_bytes < LINK_WINDOW_BYTES;
}

/* Fails if a courier has not found what it took. */
enum rc frame_check(const struct courier *frame, struct err *err);

/* Where a follower stands. */
struct subscription {
    bool wants_copy;
    struct transcript_cursor cursor;
    struct partition_list partitions;
    struct slice marks;
};

void carry_subscription(struct courier *courier, struct subscription *subscription);

/* It follows a round's data. Its echo tells the feeder how far behind the follower is. */
struct round {
    uint64_t began_ms; /* By the feeder's wall clock. */
    bool is_complete;  /* The follower now has all that there was then. */
    bool is_last;      /* And the feeder's side had yielded, so there will be no more. */
    uint64_t lag_ms;   /* As of the last echo. */
    struct pair_progress progress; /* Without its times. */
};

void carry_round(struct courier *courier, struct round *round);

/* Tells the side that the link has ended. */
void note_parting(const struct side *side, struct pair_terms terms);
