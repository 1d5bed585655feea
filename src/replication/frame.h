/* frame.h: builds the frames that one end of a link sends. */
#pragma once

#include "replication/link.h"

/* A subscription to a range. One that is made again has a new number. */
struct stream_name {
    uint32_t range;
    uint64_t number;
};

struct framer {
    struct link_outlet *outlet;
    struct buffer frame;
};

/* Append the frame's contents to what either returns, and then send it. */
struct buffer *frame_begin(struct framer *framer, unsigned kind);
struct buffer *frame_begin_about(struct framer *framer, enum link_frame kind,
                                 struct stream_name stream);
void frame_send(struct framer *framer);

struct stream_name stream_name_take(struct reader *frame);
