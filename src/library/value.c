#include "library/value.h"

#include <inttypes.h>
#include <math.h>

struct hf_value hf_null(void)
{
    return (struct hf_value){.type = HF_NULL};
}

struct hf_value hf_boolean(bool value)
{
    return (struct hf_value){.type = HF_BOOLEAN, .boolean = value};
}

struct hf_value hf_integer(int64_t value)
{
    return (struct hf_value){.type = HF_INTEGER, .integer = value};
}

struct hf_value hf_number(double value)
{
    return (struct hf_value){.type = HF_NUMBER, .number = value};
}

struct hf_value hf_string(const char *text)
{
    return (struct hf_value){.type = HF_STRING, .text = text};
}

struct hf_value hf_json(const char *text)
{
    return (struct hf_value){.type = HF_JSON, .text = text};
}

enum hf_code text_check(const char *text, const char *what, struct hf_error *error)
{
    if (text && !slice_is_utf8(slice_from(text))) {
        return fail(error, HF_INVALID, "%s is not UTF-8", what);
    }
    return HF_OK;
}

static enum hf_code string_check(const char *text, const char *what, struct hf_error *error)
{
    return text ? text_check(text, what, error) : fail(error, HF_INVALID, "%s is NULL", what);
}

enum hf_code parse_given_json(const char *text, const char *what, enum json_type type,
                              struct arena *arena, struct json *out, struct hf_error *error)
{
    struct err cause;
    if (!text) {
        return fail(error, HF_INVALID, "%s is NULL", what);
    }
    if (json_parse(slice_from(text), arena, out, &cause) != RC_OK) {
        return fail(error, HF_INVALID, "%s: %s", what, cause.text);
    }
    if (type != JSON_UNDEFINED && out->type != type) {
        return fail(error, HF_INVALID, "%s must be a JSON %s", what,
                    type == JSON_ARRAY ? "array" : "object");
    }
    return HF_OK;
}

static struct json integer_to_json(int64_t value, struct arena *arena)
{
    char *digits = mem_printf("%" PRId64, value);
    struct json number = {JSON_NUMBER, .number = (double)value,
                          .text = arena_copy(arena, slice_from(digits))};
    free(digits);
    return number;
}

enum hf_code value_to_json(struct hf_value value, struct arena *arena, struct json *out,
                           struct hf_error *error)
{
    *out = (struct json){JSON_UNDEFINED};
    switch (value.type) {
    case HF_ABSENT:
        return HF_OK;
    case HF_NULL:
        out->type = JSON_NULL;
        return HF_OK;
    case HF_BOOLEAN:
        *out = (struct json){JSON_BOOLEAN, .boolean = value.boolean};
        return HF_OK;
    case HF_INTEGER:
        *out = integer_to_json(value.integer, arena);
        return HF_OK;
    case HF_NUMBER:
        *out = (struct json){JSON_NUMBER, .number = value.number};
        return isfinite(value.number) ? HF_OK : fail(error, HF_INVALID, "the number is not finite");
    case HF_STRING:
        TRY_HF(string_check(value.text, "the string", error));
        *out = (struct json){JSON_STRING, .text = arena_copy(arena, slice_from(value.text))};
        return HF_OK;
    case HF_JSON:
        return parse_given_json(value.text, "the value", JSON_UNDEFINED, arena, out, error);
    }
    return fail(error, HF_INVALID, "the value has no known type");
}

enum hf_code property_check(const struct hf_pair *property, struct hf_error *error)
{
    TRY_HF(string_check(property->name, "a property's name", error));
    if (property->value.type < HF_NULL || property->value.type > HF_STRING) {
        return fail(error, HF_INVALID,
                    "the property '%s' must be a string, a number, a boolean or null",
                    property->name);
    }
    if (property->value.type == HF_STRING &&
        string_check(property->value.text, "its value", error) != HF_OK) {
        return fail_within(error, "the property '%s'", property->name);
    }
    return HF_OK;
}

struct slice json_to_text(const struct json *value, struct arena *arena)
{
    struct buffer text = {0};
    json_write(&text, value);
    struct slice copy = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    return copy;
}
