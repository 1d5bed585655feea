/* value.c: equality, order and keys of values. */
#include "query/value.h"

#include "base/binary.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    MAX_MEMBERS_COMPARED_IN_PAIRS = 32
};

/* Every integer of a smaller magnitude is a double. */
static const double EXACT_INTEGERS_END = 0x1p53;
static const double INT64_END = 0x1p63;

struct json value_integer(struct arena *arena, int64_t integer)
{
    struct json value = value_number((double)integer);
    if (fabs(value.number) >= EXACT_INTEGERS_END) {
        char digits[sizeof "-9223372036854775808"];
        snprintf(digits, sizeof digits, "%" PRId64, integer);
        value.text = arena_copy(arena, slice_from(digits));
    }
    return value;
}

static bool digits_to_integer(struct slice digits, int64_t *integer)
{
    bool negative = slice_strip_prefix(&digits, "-");
    uint64_t magnitude = 0;
    if (!slice_to_u64(digits, &magnitude) || magnitude > INT64_MAX) {
        return false;
    }
    *integer = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

bool value_to_integer(const struct json *value, int64_t *integer)
{
    if (value->type != JSON_NUMBER) {
        return false;
    }
    double number = value->number;
    if (fabs(number) >= EXACT_INTEGERS_END && digits_to_integer(value->text, integer)) {
        return true;
    }
    if (number != trunc(number) || number < -INT64_END || number >= INT64_END) {
        return false;
    }
    *integer = (int64_t)number;
    return true;
}

static bool keys_equal(const struct json *a, const struct json *b)
{
    struct buffer keys = {0};
    value_write_key(&keys, a);
    size_t split = keys.len;
    value_write_key(&keys, b);
    struct slice both = buffer_slice(&keys);
    bool equal = slice_equal(slice_head(both, split), slice_after(both, split));
    buffer_free(&keys);
    return equal;
}

static bool containers_equal(const struct json *a, const struct json *b)
{
    if (a->count != b->count) {
        return false;
    }
    if (a->type == JSON_OBJECT && a->count > MAX_MEMBERS_COMPARED_IN_PAIRS) {
        return keys_equal(a, b);
    }
    for (uint32_t i = 0; i < a->count; i++) {
        const struct json *counterpart =
            a->type == JSON_ARRAY ? &b->items[i] : json_get(b, a->members[i].name);
        if (!value_equal(value_child(a, i), counterpart)) {
            return false;
        }
    }
    return true;
}

bool value_equal(const struct json *a, const struct json *b)
{
    if (a->type != b->type) {
        return false;
    }
    switch (a->type) {
    case JSON_BOOLEAN:
        return a->boolean == b->boolean;
    case JSON_NUMBER:
        return a->number == b->number;
    case JSON_STRING:
        return slice_equal(a->text, b->text);
    case JSON_ARRAY:
    case JSON_OBJECT:
        return containers_equal(a, b);
    default:
        return true;
    }
}

int value_compare(const struct json *a, const struct json *b)
{
    if (a->type != b->type) {
        return a->type < b->type ? -1 : 1;
    }
    switch (a->type) {
    case JSON_BOOLEAN:
        return (int)a->boolean - (int)b->boolean;
    case JSON_NUMBER:
        return (a->number > b->number) - (a->number < b->number);
    case JSON_STRING:
        return slice_compare(a->text, b->text);
    default:
        return 0;
    }
}

static void write_number_key(struct buffer *out, double number)
{
    put_fixed(out, sortable_bits(number), sizeof(uint64_t));
}

/* UTF-8 has no byte 0xFF, so adding one to each leaves zero free to end the string. */
static void write_string_key(struct buffer *out, struct slice text)
{
    char *bytes = buffer_reserve(out, text.len + 1);
    for (size_t i = 0; i < text.len; i++) {
        bytes[i] = (char)((uint8_t)text.ptr[i] + 1);
    }
    bytes[text.len] = 0;
    out->len += text.len + 1;
}

static int compare_names(const void *a, const void *b)
{
    return slice_compare(((const struct json_member *)a)->name,
                         ((const struct json_member *)b)->name);
}

static void write_members_key(struct buffer *out, const struct json *object)
{
    if (object->count == 0) {
        return;
    }
    struct json_member *sorted = mem_alloc(object->count * sizeof *sorted);
    memcpy(sorted, object->members, object->count * sizeof *sorted);
    qsort(sorted, object->count, sizeof *sorted, compare_names);
    for (uint32_t i = 0; i < object->count; i++) {
        write_string_key(out, sorted[i].name);
        value_write_key(out, &sorted[i].value);
    }
    free(sorted);
}

void value_write_key(struct buffer *out, const struct json *value)
{
    buffer_byte(out, (uint8_t)value->type);
    switch (value->type) {
    case JSON_UNDEFINED:
    case JSON_NULL:
        break;
    case JSON_BOOLEAN:
        buffer_byte(out, value->boolean);
        break;
    case JSON_NUMBER:
        write_number_key(out, value->number);
        break;
    case JSON_STRING:
        write_string_key(out, value->text);
        break;
    case JSON_ARRAY:
        put_varint(out, value->count);
        for (uint32_t i = 0; i < value->count; i++) {
            value_write_key(out, &value->items[i]);
        }
        break;
    case JSON_OBJECT:
        put_varint(out, value->count);
        write_members_key(out, value);
        break;
    }
}

bool value_is_finite(const struct json *value)
{
    if (value->type == JSON_NUMBER) {
        return isfinite(value->number);
    }
    for (uint32_t i = 0; value_is_container(value) && i < value->count; i++) {
        if (!value_is_finite(value_child(value, i))) {
            return false;
        }
    }
    return true;
}
