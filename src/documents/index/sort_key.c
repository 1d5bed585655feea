#include "documents/index/sort_key.h"

#include "base/binary.h"

void sort_key_put_type(struct buffer *out, enum json_type type)
{
    buffer_byte(out, type);
}

/* UTF-8 has no byte of all ones, so adding one to each frees zero to end the string. */
void sort_key_put_prefix(struct buffer *out, struct slice prefix, size_t limit)
{
    sort_key_put_type(out, JSON_STRING);
    prefix = slice_head(prefix, limit);
    char *room = buffer_reserve(out, prefix.len);
    for (size_t i = 0; i < prefix.len; i++) {
        room[i] = (char)((uint8_t)prefix.ptr[i] + 1);
    }
    out->len += prefix.len;
}

void sort_key_put(struct buffer *out, const struct json *value, size_t limit)
{
    if (value->type == JSON_STRING) {
        sort_key_put_prefix(out, value->text, limit);
        buffer_byte(out, 0);
        return;
    }
    sort_key_put_type(out, value->type);
    if (value->type == JSON_BOOLEAN) {
        buffer_byte(out, value->boolean);
    } else if (value->type == JSON_NUMBER) {
        put_fixed(out, sortable_bits(value->number), sizeof(uint64_t));
    }
}

void sort_key_put_part(struct buffer *out, const struct json *value, bool descending, size_t limit)
{
    size_t start = out->len;
    sort_key_put(out, value, limit);
    for (size_t i = start; descending && i < out->len; i++) {
        out->data[i] = (char)~(uint8_t)out->data[i];
    }
}
