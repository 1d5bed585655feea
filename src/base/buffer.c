#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    FIRST_CAPACITY = 256,
    DECIMAL_BASE = 10
};

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t doubled = max_u64(buffer->capacity * 2, FIRST_CAPACITY);
    buffer->capacity = max_u64(doubled, buffer->len + extra);
    buffer->data = mem_resize(buffer->data, buffer->capacity);
}

struct slice decimal_of(uint64_t value, char digits[DECIMAL_MAX_SIZE])
{
    size_t start = DECIMAL_MAX_SIZE;
    do {
        digits[--start] = (char)('0' + value % DECIMAL_BASE);
        value /= DECIMAL_BASE;
    } while (value > 0);
    return slice_of(digits + start, DECIMAL_MAX_SIZE - start);
}

void buffer_decimal(struct buffer *buffer, uint64_t value)
{
    char digits[DECIMAL_MAX_SIZE];
    buffer_append(buffer, decimal_of(value, digits));
}

void buffer_lowercase(struct buffer *buffer, struct slice text)
{
    char *out = buffer_reserve(buffer, text.len);
    for (size_t i = 0; i < text.len; i++) {
        out[i] = ascii_lower(text.ptr[i]);
    }
    buffer->len += text.len;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t len = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    va_start(arguments, format);
    vsnprintf(buffer_reserve(buffer, len + 1), len + 1, format, arguments);
    va_end(arguments);
    buffer->len += len;
}

void buffer_consume(struct buffer *buffer, size_t len)
{
    buffer->len -= len;
    if (len > 0 && buffer->len > 0) {
        memmove(buffer->data, buffer->data + len, buffer->len);
    }
}

void buffer_reset(struct buffer *buffer, size_t keep)
{
    if (buffer->capacity > keep) {
        buffer_free(buffer);
    }
    buffer->len = 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
