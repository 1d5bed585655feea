#include "json/json.h"

#include "base/locale.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

enum rc json_parse(struct slice text, struct arena *arena, struct json *out, struct err *err)
{
    return json_parse_wrapped(text, 0, arena, out, err);
}

const struct json *json_get(const struct json *object, struct slice name)
{
    static const struct json undefined;
    for (uint32_t i = 0; object->type == JSON_OBJECT && i < object->count; i++) {
        if (slice_equal(object->members[i].name, name)) {
            return &object->members[i].value;
        }
    }
    return &undefined;
}

struct slice json_get_string(const struct json *object, const char *name)
{
    const struct json *value = json_get(object, slice_from(name));
    return value->type == JSON_STRING ? value->text : SLICE_NONE;
}

double json_get_number(const struct json *object, const char *name)
{
    const struct json *value = json_get(object, slice_from(name));
    return value->type == JSON_NUMBER ? value->number : 0;
}

bool json_get_boolean(const struct json *object, const char *name)
{
    const struct json *value = json_get(object, slice_from(name));
    return value->type == JSON_BOOLEAN && value->boolean;
}

size_t json_depth(const struct json *value)
{
    if (value->type != JSON_ARRAY && value->type != JSON_OBJECT) {
        return 0;
    }
    size_t deepest = 0;
    for (uint32_t i = 0; i < value->count; i++) {
        bool is_array = value->type == JSON_ARRAY;
        deepest =
            max_u64(deepest, json_depth(is_array ? &value->items[i] : &value->members[i].value));
    }
    return deepest + 1;
}

bool json_is_set(const struct json *value)
{
    return value->type != JSON_UNDEFINED && value->type != JSON_NULL;
}

bool json_says_nothing(const struct json *value)
{
    for (uint32_t i = 0; value->type == JSON_OBJECT && i < value->count; i++) {
        if (!json_says_nothing(&value->members[i].value)) {
            return false;
        }
    }
    return !json_is_set(value) || value->type == JSON_OBJECT ||
           (value->type == JSON_ARRAY && value->count == 0);
}

struct slice json_find_other_member(const struct json *object, const char *const *known)
{
    for (uint32_t i = 0; object->type == JSON_OBJECT && i < object->count; i++) {
        const struct json_member *member = &object->members[i];
        bool passed =
            slice_starts_with(member->name, SLICE("_")) || json_says_nothing(&member->value);
        for (const char *const *name = known; *name && !passed; name++) {
            passed = slice_is(member->name, *name);
        }
        if (!passed) {
            return member->name;
        }
    }
    return SLICE_NONE;
}

static bool needs_escape(char c)
{
    return (uint8_t)c < ' ' || c == '"' || c == '\\';
}

/* How many bytes at the start can be copied as they are. */
static size_t plain_length(struct slice text)
{
    enum {
        STRIDE = 16
    };
    size_t len = 0;
    /* Whole strides have no early exit, so the compiler checks each with vector instructions. */
    for (; len + STRIDE <= text.len; len += STRIDE) {
        uint8_t found = 0;
        for (size_t i = 0; i < STRIDE; i++) {
            char c = text.ptr[len + i];
            found |= (uint8_t)(((uint8_t)c < ' ') | (c == '"') | (c == '\\'));
        }
        if (found) {
            break;
        }
    }
    while (len < text.len && !needs_escape(text.ptr[len])) {
        len++;
    }
    return len;
}

static void write_escape(struct buffer *out, char c)
{
    static const char special[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";
    const char *found = memchr(special, c, sizeof special - 1);
    if (found) {
        buffer_byte(out, '\\');
        buffer_byte(out, (uint8_t)letters[found - special]);
    } else {
        buffer_printf(out, "\\u%04x", (unsigned)c);
    }
}

void json_write_string(struct buffer *out, struct slice text)
{
    buffer_byte(out, '"');
    while (text.len > 0) {
        size_t plain = plain_length(text);
        buffer_append(out, slice_head(text, plain));
        if (plain < text.len) {
            write_escape(out, text.ptr[plain]);
        }
        text = slice_after(text, plain + 1);
    }
    buffer_byte(out, '"');
}

void json_write_separator(struct buffer *out)
{
    char last = out->data[out->len - 1];
    if (last != '{' && last != '[') {
        buffer_byte(out, ',');
    }
}

static void write_member_name(struct buffer *out, struct slice name)
{
    json_write_separator(out);
    json_write_string(out, name);
    buffer_byte(out, ':');
}

void json_write_name(struct buffer *out, const char *name)
{
    write_member_name(out, slice_from(name));
}

/* The fewest digits that read back as the same double. */
static void write_computed_number(struct buffer *out, double number)
{
    static const double EXACT_INTEGERS_END = 0x1p53;
    if (number == trunc(number) && fabs(number) <= EXACT_INTEGERS_END) {
        buffer_text(out, number < 0 ? "-" : "");
        buffer_decimal(out, (uint64_t)fabs(number));
        return;
    }
    char text[sizeof "-1.2345678901234567e-308"];
    locale_t previous = locale_use_plain();
    /* %g drops trailing zeros, so only a subnormal can do with a lower precision than DBL_DIG. */
    for (int digits = isnormal(number) ? DBL_DIG : 1; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) {
            break;
        }
    }
    uselocale(previous);
    buffer_text(out, text);
}

void json_write(struct buffer *out, const struct json *value)
{
    switch (value->type) {
    case JSON_UNDEFINED:
    case JSON_NULL:
        buffer_text(out, "null");
        break;
    case JSON_BOOLEAN:
        buffer_text(out, value->boolean ? "true" : "false");
        break;
    case JSON_NUMBER:
        if (value->text.len > 0) {
            buffer_append(out, value->text);
        } else {
            write_computed_number(out, value->number);
        }
        break;
    case JSON_STRING:
        json_write_string(out, value->text);
        break;
    case JSON_ARRAY:
        buffer_byte(out, '[');
        for (uint32_t i = 0; i < value->count; i++) {
            json_write_separator(out);
            json_write(out, &value->items[i]);
        }
        buffer_byte(out, ']');
        break;
    case JSON_OBJECT:
        buffer_byte(out, '{');
        for (uint32_t i = 0; i < value->count; i++) {
            if (value->members[i].value.type != JSON_UNDEFINED) {
                write_member_name(out, value->members[i].name);
                json_write(out, &value->members[i].value);
            }
        }
        buffer_byte(out, '}');
        break;
    }
}
