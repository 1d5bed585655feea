#include "replication/frame.h"

static const size_t KEPT_MEMORY = 2 * MIB;

struct buffer *frame_begin(struct framer *framer, unsigned kind)
{
    buffer_reset(&framer->frame, KEPT_MEMORY);
    put_varint(&framer->frame, kind);
    return &framer->frame;
}

struct buffer *frame_begin_about(struct framer *framer, enum link_frame kind,
                                 struct stream_name stream)
{
    struct buffer *out = frame_begin(framer, kind);
    put_varint(out, stream.range);
    put_varint(out, stream.number);
    return out;
}

void frame_send(struct framer *framer)
{
    framer->outlet->send(framer->outlet, buffer_slice(&framer->frame));
}

struct stream_name stream_name_take(struct reader *frame)
{
    struct stream_name stream = {(uint32_t)take_varint(frame)};
    stream.number = take_varint(frame);
    return stream;
}
