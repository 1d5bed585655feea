#include "message/json_values.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/map.h"
#include "message/encode.h"

#include <inttypes.h>
#include <math.h>

/* Whole numbers up to this are exact in JSON as JavaScript reads it. */
static const double MAX_EXACT_INTEGER = 9007199254740991.0;

static bool has_json_type(const struct amqp_value *value)
{
    switch (value->type) {
    case AMQP_FLOATING:
        return isfinite(amqp_floating(value));
    case AMQP_TIMESTAMP:
        return value->number > LAST_TICK / MILLISECOND_TICKS; /* It has no date to be shown as. */
    case AMQP_UUID:
    case AMQP_BINARY:
    case AMQP_OTHER_SCALAR:
        return false;
    default:
        return true;
    }
}

void amqp_write_text(struct buffer *out, const struct amqp_value *value)
{
    if (amqp_text(value).ptr) {
        buffer_append(out, value->bytes);
    } else if (has_json_type(value)) {
        amqp_write_json(out, value);
    } else if (value->type == AMQP_FLOATING) {
        buffer_printf(out, "%f", amqp_floating(value));
    } else if (value->type == AMQP_TIMESTAMP) {
        clock_write_iso_date(out, value->number);
    } else if (value->type == AMQP_UUID) {
        uuid_encode(out, value->bytes.ptr);
    } else {
        base64_encode(out, value->bytes);
    }
}

/* The text lives in the arena. A key that has items could double in length at each level. */
static struct slice name_of(const struct amqp_value *key, struct arena *arena)
{
    if (amqp_text(key).ptr) {
        return key->bytes;
    }
    struct buffer text = {0};
    if (amqp_has_items(key)) {
        base64_encode(&text, key->bytes);
    } else {
        amqp_write_text(&text, key);
    }
    struct slice name = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    return name;
}

static void write_object(struct buffer *out, const struct amqp_value *map)
{
    struct arena arena = {0};
    struct map names = {0};
    struct amqp_items items = amqp_items_of(map);
    buffer_byte(out, '{');
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        struct slice name = name_of(&key, &arena);
        if (!map_find(&names, name)) {
            map_add(&names, ARENA_NEW(&arena, struct map_node), name);
            json_write_separator(out);
            json_write_string(out, name);
            buffer_byte(out, ':');
            amqp_write_json(out, &value);
        }
    }
    buffer_byte(out, '}');
    map_clear(&names);
    arena_free(&arena);
}

static void write_array(struct buffer *out, const struct amqp_value *list)
{
    struct amqp_items items = amqp_items_of(list);
    buffer_byte(out, '[');
    for (struct amqp_value item; amqp_next(&items, &item);) {
        json_write_separator(out);
        amqp_write_json(out, &item);
    }
    buffer_byte(out, ']');
}

void amqp_write_json(struct buffer *out, const struct amqp_value *value)
{
    if (!has_json_type(value)) {
        buffer_byte(out, '"');
        amqp_write_text(out, value);
        buffer_byte(out, '"');
    } else if (amqp_text(value).ptr) {
        json_write_string(out, value->bytes);
    } else if (value->type == AMQP_MAP) {
        write_object(out, value);
    } else if (amqp_has_items(value)) {
        write_array(out, value);
    } else if (value->type == AMQP_BOOLEAN) {
        buffer_text(out, value->number ? "true" : "false");
    } else if (value->type == AMQP_FLOATING) {
        json_write(out, &(struct json){JSON_NUMBER, .number = amqp_floating(value)});
    } else if (value->type == AMQP_UNSIGNED) {
        buffer_decimal(out, value->number);
    } else if (value->type == AMQP_NULL) {
        buffer_text(out, "null");
    } else {
        buffer_printf(out, "%" PRId64, (int64_t)value->number);
    }
}

/* From its digits where it has them, as a double would round those of a long id. */
static void put_number(struct buffer *out, const struct json *value)
{
    struct slice digits = value->text;
    bool is_negative = slice_strip_prefix(&digits, "-");
    uint64_t magnitude = 0;
    if (slice_to_u64(digits, &magnitude) && magnitude <= INT64_MAX) {
        amqp_put_long(out, is_negative ? -(int64_t)magnitude : (int64_t)magnitude);
    } else if (fabs(value->number) <= MAX_EXACT_INTEGER && value->number == floor(value->number)) {
        amqp_put_long(out, (int64_t)value->number);
    } else {
        amqp_put_double(out, value->number);
    }
}

static void put_list(struct buffer *out, const struct json *array)
{
    size_t mark = amqp_open_list(out);
    for (uint32_t i = 0; i < array->count; i++) {
        amqp_put_json(out, &array->items[i]);
    }
    amqp_close_list(out, mark);
}

static void put_map(struct buffer *out, const struct json *object)
{
    size_t mark = amqp_open_map(out);
    for (uint32_t i = 0; i < object->count; i++) {
        amqp_put_string(out, object->members[i].name);
        amqp_put_json(out, &object->members[i].value);
    }
    amqp_close_map(out, mark);
}

void amqp_put_json(struct buffer *out, const struct json *value)
{
    switch (value->type) {
    case JSON_STRING:
        amqp_put_string(out, value->text);
        break;
    case JSON_BOOLEAN:
        amqp_put_boolean(out, value->boolean);
        break;
    case JSON_NUMBER:
        put_number(out, value);
        break;
    case JSON_ARRAY:
        put_list(out, value);
        break;
    case JSON_OBJECT:
        put_map(out, value);
        break;
    default:
        amqp_put_null(out);
    }
}
