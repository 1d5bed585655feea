#include "api/input.h"

#include "common/program.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum {
    DECIMAL = 10,
    MAX_QUOTED_NAME = 64,
};

struct field {
    const char *name;
    /* Gives the value as it is to be stored. It is NULL for a field that the API sets, which is
     * ignored so that a client can send back what it has read. */
    enum hf_code (*take)(const struct field *field, json_object *value, json_object **out,
                         struct hf_error *error);
    bool is_required;
    int min; /* Of a number. */
    int max; /* Of a number, or of a text's characters. */
};

enum hf_code input_integer(const char *name, const char *text, unsigned min, unsigned max,
                           unsigned *out, struct hf_error *error)
{
    char *end;
    unsigned long long number = strtoull(text, &end, DECIMAL);
    if (!isdigit((unsigned char)*text) || *end || number < min || number > max) {
        return hf_fail(error, HF_INVALID, "%s must be a whole number from %u to %u", name, min,
                       max);
    }
    *out = (unsigned)number;
    return HF_OK;
}

enum hf_code input_id(const char *name, const char *text, struct id *out, struct hf_error *error)
{
    return id_parse(text, out) ? HF_OK : hf_fail(error, HF_INVALID, "%s must be a UUID", name);
}

/* Negative if the text is not UTF-8, which json-c checks only in part. */
static long count_characters(const char *text, size_t size)
{
    return utf8proc_decompose((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)size, NULL, 0, 0);
}

static enum hf_code take_text(const struct field *field, json_object *value, json_object **out,
                              struct hf_error *error)
{
    if (!json_object_is_type(value, json_type_string)) {
        return hf_fail(error, HF_INVALID, "%s must be a string", field->name);
    }
    const char *text = json_object_get_string(value);
    size_t size = (size_t)json_object_get_string_len(value);
    if (strlen(text) != size) {
        return hf_fail(error, HF_INVALID, "%s must not hold a NUL", field->name);
    }
    long length = count_characters(text, size);
    if (length < 1 || length > field->max) {
        return hf_fail(error, HF_INVALID, "%s must have 1 to %d characters", field->name,
                       field->max);
    }
    *out = json_object_get(value);
    return HF_OK;
}

/* A page that links to it must not be made to run a javascript: URL. */
static enum hf_code take_url(const struct field *field, json_object *value, json_object **out,
                             struct hf_error *error)
{
    const char *text = json_object_get_string(value);
    if (strstr(text, "https://") != text && strstr(text, "http://") != text) {
        return hf_fail(error, HF_INVALID, "%s must begin with https:// or http://", field->name);
    }
    return take_text(field, value, out, error);
}

static enum hf_code take_id(const struct field *field, json_object *value, json_object **out,
                            struct hf_error *error)
{
    struct id id;
    if (input_id(field->name, json_object_get_string(value), &id, error) != HF_OK) {
        return error->code;
    }
    *out = allocated(json_object_new_string(id.text));
    return HF_OK;
}

static bool is_in_range(const struct field *field, json_object *value)
{
    double number = json_object_get_double(value);
    return number >= field->min && number <= field->max;
}

static enum hf_code take_integer(const struct field *field, json_object *value, json_object **out,
                                 struct hf_error *error)
{
    if (!json_object_is_type(value, json_type_int) || !is_in_range(field, value)) {
        return hf_fail(error, HF_INVALID, "%s must be a whole number from %d to %d", field->name,
                       field->min, field->max);
    }
    *out = json_object_get(value);
    return HF_OK;
}

static enum hf_code take_number(const struct field *field, json_object *value, json_object **out,
                                struct hf_error *error)
{
    bool is_number =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    if (!is_number || !is_in_range(field, value)) {
        return hf_fail(error, HF_INVALID, "%s must be a number from %d to %d", field->name,
                       field->min, field->max);
    }
    /* Written anew, as json-c would repeat spellings such as "1." that are not JSON. Any decimal
     * of up to 15 digits survives a double. */
    *out = allocated(json_object_new_double(json_object_get_double(value)));
    json_object_set_serializer(*out, json_object_double_to_json_string, "%.15g", NULL);
    return HF_OK;
}

static const struct field ITEM_FIELDS[] = {
    {.name = "id", .take = take_id},
    {.name = "name", .take = take_text, .is_required = true, .max = 200},
    {.name = "description", .take = take_text, .is_required = true, .max = 4000},
    {.name = "price", .take = take_number, .is_required = true, .min = 0, .max = 1000000000},
    {.name = "imageUrl", .take = take_url, .max = 2000},
    {.name = "rating", .take = take_number, .min = 1, .max = 5},
    {.name = "lastUpdated"},
    {0},
};

static const struct field COMMENT_FIELDS[] = {
    {.name = "authorName", .take = take_text, .is_required = true, .max = 100},
    {.name = "text", .take = take_text, .is_required = true, .max = 4000},
    {0},
};

static const struct field RATING_FIELDS[] = {
    {.name = "rating", .take = take_integer, .is_required = true, .min = 1, .max = 5},
    {0},
};

static const struct field *const FIELDS[KIND_COUNT] = {
    [KIND_ITEM] = ITEM_FIELDS,
    [KIND_COMMENT] = COMMENT_FIELDS,
    [KIND_RATING] = RATING_FIELDS,
};

static enum hf_code parse_object(struct hf_bytes body, json_object **out, struct hf_error *error)
{
    if (body.size == 0) {
        return hf_fail(error, HF_INVALID, "the body is empty");
    }
    if (count_characters(body.data, body.size) < 0) {
        return hf_fail(error, HF_INVALID, "the body is not UTF-8");
    }

    json_tokener *tokener = allocated(json_tokener_new());
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *out = json_tokener_parse_ex(tokener, body.data, (int)body.size);
    size_t end = json_tokener_get_parse_end(tokener);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    json_tokener_free(tokener);

    if (fault != json_tokener_success && fault != json_tokener_continue) {
        return hf_fail(error, HF_INVALID, "the body is not JSON: %s at byte %zu",
                       json_tokener_error_desc(fault), end);
    }
    if (!json_object_is_type(*out, json_type_object) || end < body.size) {
        return hf_fail(error, HF_INVALID, "the body must be one whole JSON object");
    }
    return HF_OK;
}

static enum hf_code refuse_unknown_fields(json_object *given, enum kind kind,
                                          struct hf_error *error)
{
    json_object_iter member;
    json_object_object_foreachC(given, member)
    {
        const struct field *field = FIELDS[kind];
        while (field->name && strcmp(field->name, member.key) != 0) {
            field++;
        }
        if (!field->name) {
            return hf_fail(error, HF_INVALID, "%ss have no field %s", KINDS[kind].noun,
                           strlen(member.key) <= MAX_QUOTED_NAME ? member.key
                                                                 : "of so long a name");
        }
    }
    return HF_OK;
}

/* A null is the same as leaving the field out. */
static enum hf_code take_fields(json_object *given, enum kind kind, enum extent extent,
                                json_object *document, struct hf_error *error)
{
    for (const struct field *field = FIELDS[kind]; field->name; field++) {
        json_object *value = json_object_object_get(given, field->name);
        if (!value && field->is_required && extent == WHOLE_DOCUMENT) {
            return hf_fail(error, HF_INVALID, "%s is missing", field->name);
        }
        if (!value || !field->take) {
            continue;
        }
        json_object *taken;
        if (field->take(field, value, &taken, error) != HF_OK) {
            return error->code;
        }
        json_object_object_add(document, field->name, taken);
    }
    return HF_OK;
}

enum hf_code input_document(struct hf_bytes body, enum kind kind, enum extent extent,
                            json_object **out, struct hf_error *error)
{
    json_object *given = NULL;
    *out = allocated(json_object_new_object());
    enum hf_code code = parse_object(body, &given, error);
    if (code == HF_OK) {
        code = refuse_unknown_fields(given, kind, error);
    }
    if (code == HF_OK) {
        code = take_fields(given, kind, extent, *out, error);
    }
    json_object_put(given);
    return code;
}
