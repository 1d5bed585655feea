/* buffer.h: a growable run of bytes. A zeroed buffer is empty and ready.
 * Growing moves the bytes, so slices into a buffer last only until the next append. */
#pragma once

#include "base/memory.h"

struct buffer {
    char *data;
    size_t len;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);

/* Returns room for `extra` more bytes. The caller adds what it writes there to len. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || extra > buffer->capacity - buffer->len) {
        buffer_grow(buffer, extra);
    }
    return buffer->data + buffer->len;
}

static inline void buffer_append(struct buffer *buffer, struct slice bytes)
{
    if (bytes.len > 0) {
        memcpy(buffer_reserve(buffer, bytes.len), bytes.ptr, bytes.len);
        buffer->len += bytes.len;
    }
}

/* The bytes must not point into the buffer. */
static inline void buffer_set(struct buffer *buffer, struct slice bytes)
{
    buffer->len = 0;
    buffer_append(buffer, bytes);
}

static inline void buffer_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, slice_from(text));
}

static inline void buffer_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = (char)byte;
    buffer->len++;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return slice_of(buffer->data ? buffer->data : "", buffer->len);
}

enum {
    DECIMAL_MAX_SIZE = 20
};

/* The result points into `digits`. */
struct slice decimal_of(uint64_t value, char digits[DECIMAL_MAX_SIZE]);

void buffer_decimal(struct buffer *buffer, uint64_t value);
void buffer_lowercase(struct buffer *buffer, struct slice text);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Drops the first `len` bytes. */
void buffer_consume(struct buffer *buffer, size_t len);

/* Empties the buffer, and releases its memory if that is more than `keep` bytes. */
void buffer_reset(struct buffer *buffer, size_t keep);

/* Leaves the buffer empty and ready. */
void buffer_free(struct buffer *buffer);
