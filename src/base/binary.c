#include "base/binary.h"

enum {
    VARINT_BITS = 7,
    VARINT_MORE = 0x80,
    VARINT_MASK = 0x7F
};

void put_varint(struct buffer *out, uint64_t value)
{
    while (value > VARINT_MASK) {
        buffer_byte(out, (uint8_t)(value | VARINT_MORE));
        value >>= VARINT_BITS;
    }
    buffer_byte(out, (uint8_t)value);
}

void put_sized(struct buffer *out, struct slice bytes)
{
    put_varint(out, bytes.len);
    buffer_append(out, bytes);
}

uint64_t take_varint(struct reader *reader)
{
    uint64_t value = 0;
    for (size_t shift = 0; shift < sizeof value * CHAR_BIT; shift += VARINT_BITS) {
        uint64_t byte = take_fixed(reader, 1);
        value |= (byte & VARINT_MASK) << shift;
        if (!(byte & VARINT_MORE)) {
            return reader->failed ? 0 : value;
        }
    }
    reader->failed = true;
    return 0;
}

struct slice take_sized(struct reader *reader)
{
    return take_bytes(reader, take_varint(reader));
}

void put_optional(struct buffer *out, struct slice bytes)
{
    put_varint(out, bytes.ptr ? bytes.len + 1 : 0);
    buffer_append(out, bytes);
}

struct slice take_optional(struct reader *reader)
{
    uint64_t len_plus_one = take_varint(reader);
    return len_plus_one > 0 ? take_bytes(reader, len_plus_one - 1) : SLICE_NONE;
}

uint64_t take_below(struct reader *reader, uint64_t count)
{
    uint64_t value = take_varint(reader);
    reader->failed |= value >= count;
    return reader->failed ? 0 : value;
}
