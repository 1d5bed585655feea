/* binary.h: integers and byte strings in stored records and on the wire.
 * Fixed widths are big-endian, so that keys made of them sort in numeric order. */
#pragma once

#include "base/buffer.h"

#include <limits.h>

static inline void binary_store(char *out, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        out[i] = (char)(value >> (CHAR_BIT * (width - 1 - i)));
    }
}

static inline uint64_t binary_load(const char *in, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++) {
        value = value << CHAR_BIT | (uint8_t)in[i];
    }
    return value;
}

static inline void put_fixed(struct buffer *out, uint64_t value, size_t width)
{
    binary_store(buffer_reserve(out, width), value, width);
    out->len += width;
}

/* Seven bits a byte, lowest first. */
void put_varint(struct buffer *out, uint64_t value);

/* A varint length, then the bytes. */
void put_sized(struct buffer *out, struct slice bytes);

/* The same for bytes that may be absent. */
void put_optional(struct buffer *out, struct slice bytes);

/* Reading past the end sets `failed` and gives zeros from then on, so one check at the end does. */
struct reader {
    struct slice rest;
    bool failed;
};

static inline struct slice take_bytes(struct reader *reader, size_t len)
{
    if (reader->failed || len > reader->rest.len) {
        reader->failed = true;
        return slice_of(NULL, 0);
    }
    struct slice taken = slice_head(reader->rest, len);
    reader->rest = slice_after(reader->rest, len);
    return taken;
}

static inline uint64_t take_fixed(struct reader *reader, size_t width)
{
    struct slice bytes = take_bytes(reader, width);
    return reader->failed ? 0 : binary_load(bytes.ptr, width);
}

uint64_t take_varint(struct reader *reader);
struct slice take_sized(struct reader *reader);
struct slice take_optional(struct reader *reader);

/* A varint that stands for one of `count` things. Any other fails the reader. */
uint64_t take_below(struct reader *reader, uint64_t count);

/* An integer that sorts as the number does, the same for both zeros. Stored indexes and Azure's
 * version 1 partition hash depend on these exact bits. */
static inline uint64_t sortable_bits(double number)
{
    const uint64_t sign_bit = (uint64_t)INT64_MAX + 1;
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return bits & sign_bit ? -bits : bits | sign_bit;
}
