/* function_type.c: tests of a value's type, conversions to and from strings, and choices. */
#include "query/function.h"

#include "base/encoding.h"

#include <endian.h>
#include <math.h>

/* An item's _rid ends with its number, little-endian, whose top four bits tell its kind. */
enum {
    ITEM_RID_SIZE = 16,
    ITEM_NUMBER_BITS = 60,
};

static struct json is_type(const struct call *call)
{
    return value_boolean(call->arguments[0].type == call->function->variant);
}

static struct json is_defined(const struct call *call)
{
    return value_boolean(value_is_defined(&call->arguments[0]));
}

static struct json is_primitive(const struct call *call)
{
    return value_boolean(value_is_scalar(&call->arguments[0]));
}

static struct json is_finite_number(const struct call *call)
{
    const struct json *value = &call->arguments[0];
    return value_boolean(value->type == JSON_NUMBER && isfinite(value->number));
}

static struct json is_integer(const struct call *call)
{
    int64_t integer = 0;
    return value_boolean(value_to_integer(&call->arguments[0], &integer));
}

static struct json parse(const struct call *call)
{
    struct run *run = call->run;
    struct slice text = call->arguments[0].text;
    /* The tree is charged at its largest: a value for every two bytes, as in "[0,0]". */
    size_t most = (text.len / 2 + 1) * sizeof(struct json);
    if (!run_has_room(run, run->scratch, most)) {
        return UNDEFINED;
    }
    run->scratch->spent += most;
    struct json value;
    struct err ignored;
    bool parsed = json_parse(text, run->scratch->arena, &value, &ignored) == RC_OK;
    return parsed && value.type == call->function->variant ? value : UNDEFINED;
}

static struct json to_string(const struct call *call)
{
    struct run *run = call->run;
    struct json value = call->arguments[0];
    if (value.type == JSON_STRING || value.type == JSON_UNDEFINED) {
        return value;
    }
    if (value.type == JSON_NUMBER && isnan(value.number)) {
        return value_string(SLICE("NaN"));
    }
    if (value.type == JSON_NUMBER && isinf(value.number)) {
        return value_string(value.number > 0 ? SLICE("Infinity") : SLICE("-Infinity"));
    }
    if (value.type == JSON_NUMBER) {
        /* Equal numbers give equal strings, however they were written. */
        int64_t integer = 0;
        value = value_to_integer(&value, &integer) ? call_integer_result(call, integer)
                                                   : value_number(value.number);
    }
    if (!run_can_write(run, &value)) {
        return UNDEFINED;
    }
    json_write(&run->text, &value);
    return run_take_string(run);
}

static struct json if_else(const struct call *call)
{
    return call->arguments[value_is_true(&call->arguments[0]) ? 1 : 2];
}

static struct json choose(const struct call *call)
{
    int64_t index = call_integer(call, 0, 0);
    return index >= 1 && (uint64_t)index < call->count ? call->arguments[index] : UNDEFINED;
}

static struct json document_id(const struct call *call)
{
    struct slice rid = json_get_string(&call->arguments[0], "_rid");
    char standard[2 * ITEM_RID_SIZE];
    if (rid.len > sizeof standard) {
        return UNDEFINED;
    }
    for (size_t i = 0; i < rid.len; i++) {
        standard[i] = (char)(rid.ptr[i] == '-' ? '/' : rid.ptr[i]);
    }
    struct buffer bytes = {0};
    struct json result = UNDEFINED;
    if (base64_decode(&bytes, slice_of(standard, rid.len)) && bytes.len == ITEM_RID_SIZE) {
        uint64_t child = 0;
        memcpy(&child, bytes.data + ITEM_RID_SIZE - sizeof child, sizeof child);
        uint64_t number = le64toh(child) & (((uint64_t)1 << ITEM_NUMBER_BITS) - 1);
        result = call_integer_result(call, (int64_t)number);
    }
    buffer_free(&bytes);
    return result;
}

const struct function TYPE_FUNCTIONS[] = {
    {"CHOOSE", "ix*", choose},
    {"DOCUMENTID", "o", document_id},
    {"IIF", "xxx", if_else},
    {"IS_ARRAY", "x", is_type, JSON_ARRAY},
    {"IS_BOOL", "x", is_type, JSON_BOOLEAN},
    {"IS_DEFINED", "x", is_defined},
    {"IS_FINITE_NUMBER", "x", is_finite_number},
    {"IS_INTEGER", "x", is_integer},
    {"IS_NULL", "x", is_type, JSON_NULL},
    {"IS_NUMBER", "x", is_type, JSON_NUMBER},
    {"IS_OBJECT", "x", is_type, JSON_OBJECT},
    {"IS_PRIMITIVE", "x", is_primitive},
    {"IS_STRING", "x", is_type, JSON_STRING},
    {"STRINGTOARRAY", "s", parse, JSON_ARRAY},
    {"STRINGTOBOOLEAN", "s", parse, JSON_BOOLEAN},
    {"STRINGTONULL", "s", parse, JSON_NULL},
    {"STRINGTONUMBER", "s", parse, JSON_NUMBER},
    {"STRINGTOOBJECT", "s", parse, JSON_OBJECT},
    {"TOSTRING", "x", to_string},
    {0},
};
