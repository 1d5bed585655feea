#include "message/encode.h"

enum {
    WORD = sizeof(uint32_t)
};

static void put_scalar(struct buffer *out, enum amqp_code code, uint64_t value, size_t width)
{
    buffer_byte(out, code);
    put_fixed(out, value, width);
}

void amqp_put_null(struct buffer *out)
{
    buffer_byte(out, CODE_NULL);
}

void amqp_put_boolean(struct buffer *out, bool value)
{
    buffer_byte(out, value ? CODE_TRUE : CODE_FALSE);
}

void amqp_put_ubyte(struct buffer *out, uint8_t value)
{
    put_scalar(out, CODE_UBYTE, value, sizeof value);
}

void amqp_put_ushort(struct buffer *out, uint16_t value)
{
    put_scalar(out, CODE_USHORT, value, sizeof value);
}

void amqp_put_uint(struct buffer *out, uint32_t value)
{
    put_scalar(out, CODE_UINT, value, sizeof value);
}

void amqp_put_ulong(struct buffer *out, uint64_t value)
{
    put_scalar(out, CODE_ULONG, value, sizeof value);
}

void amqp_put_short(struct buffer *out, int16_t value)
{
    put_scalar(out, CODE_SHORT, (uint16_t)value, sizeof value);
}

void amqp_put_int(struct buffer *out, int32_t value)
{
    put_scalar(out, CODE_INT, (uint32_t)value, sizeof value);
}

void amqp_put_long(struct buffer *out, int64_t value)
{
    put_scalar(out, CODE_LONG, (uint64_t)value, sizeof value);
}

void amqp_put_float(struct buffer *out, float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    put_scalar(out, CODE_FLOAT, bits, sizeof bits);
}

void amqp_put_double(struct buffer *out, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    put_scalar(out, CODE_DOUBLE, bits, sizeof bits);
}

void amqp_put_uuid(struct buffer *out, const char bytes[UUID_SIZE])
{
    buffer_byte(out, CODE_UUID);
    buffer_append(out, slice_of(bytes, UUID_SIZE));
}

void amqp_put_timestamp(struct buffer *out, uint64_t wall_ms)
{
    put_scalar(out, CODE_TIMESTAMP, wall_ms, sizeof wall_ms);
}

static void put_sized_as(struct buffer *out, enum amqp_code short_code, enum amqp_code long_code,
                         struct slice bytes)
{
    if (bytes.len <= UINT8_MAX) {
        put_scalar(out, short_code, bytes.len, 1);
    } else {
        put_scalar(out, long_code, bytes.len, WORD);
    }
    buffer_append(out, bytes);
}

void amqp_put_binary(struct buffer *out, struct slice bytes)
{
    put_sized_as(out, CODE_BINARY8, CODE_BINARY32, bytes);
}

void amqp_put_string(struct buffer *out, struct slice text)
{
    put_sized_as(out, CODE_STRING8, CODE_STRING32, text);
}

void amqp_put_symbol(struct buffer *out, struct slice text)
{
    put_sized_as(out, CODE_SYMBOL8, CODE_SYMBOL32, text);
}

void amqp_put_value(struct buffer *out, const struct amqp_value *value)
{
    if (value->encoded.len > 0) {
        buffer_append(out, value->encoded);
    } else {
        amqp_put_null(out);
    }
}

void amqp_put_descriptor(struct buffer *out, enum amqp_descriptor descriptor)
{
    buffer_byte(out, CODE_DESCRIBED);
    put_scalar(out, CODE_SMALL_ULONG, descriptor, 1);
}

/* Leaves room for the size and the count. The mark is where the items start. */
static size_t open_container(struct buffer *out, enum amqp_code code)
{
    put_scalar(out, code, 0, (size_t)2 * WORD);
    return out->len;
}

size_t amqp_open_map(struct buffer *out)
{
    return open_container(out, CODE_MAP32);
}

size_t amqp_open_list(struct buffer *out)
{
    return open_container(out, CODE_LIST32);
}

size_t amqp_open_composite(struct buffer *out, enum amqp_descriptor descriptor)
{
    amqp_put_descriptor(out, descriptor);
    return amqp_open_list(out);
}

size_t amqp_open_array(struct buffer *out, enum amqp_code element_code)
{
    size_t mark = open_container(out, CODE_ARRAY32);
    buffer_byte(out, element_code);
    return mark;
}

void amqp_put_string_element(struct buffer *out, struct slice text)
{
    put_fixed(out, text.len, sizeof(uint32_t));
    buffer_append(out, text);
}

void amqp_close_array(struct buffer *out, size_t mark, size_t count)
{
    binary_store(out->data + mark - (size_t)2 * WORD, out->len - mark + WORD, WORD);
    binary_store(out->data + mark - WORD, count, WORD);
}

void amqp_close_composite(struct buffer *out, size_t mark, size_t field_count)
{
    size_t count = 0;
    struct reader items = {.rest = slice_after(buffer_slice(out), mark)};
    for (; items.rest.len > 0 && !items.failed; count++) {
        amqp_take(&items);
    }
    for (; count < field_count; count++) {
        amqp_put_null(out);
    }
    amqp_close_array(out, mark, count);
}

void amqp_close_map(struct buffer *out, size_t mark)
{
    amqp_close_composite(out, mark, 0);
}

void amqp_close_list(struct buffer *out, size_t mark)
{
    amqp_close_composite(out, mark, 0);
}

size_t amqp_open_section_without(struct buffer *out, enum amqp_descriptor section,
                                 const struct amqp_value *sent, const char *const *keys,
                                 size_t count)
{
    amqp_put_descriptor(out, section);
    size_t mark = amqp_open_map(out);
    struct amqp_items items = amqp_items_of(sent);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        bool replaced = false;
        for (size_t i = 0; i < count; i++) {
            replaced |= slice_is(amqp_text(&key), keys[i]);
        }
        if (!replaced) {
            amqp_put_value(out, &key);
            amqp_put_value(out, &value);
        }
    }
    return mark;
}
