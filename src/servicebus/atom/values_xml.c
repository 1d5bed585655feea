#include "servicebus/atom/values_xml.h"

#include "base/calendar.h"
#include "base/duration.h"
#include "filter/spelling.h"
#include "message/encode.h"
#include "servicebus/atom/elements.h"
#include "json/json.h"

#include <ctype.h>
#include <math.h>

#define PAIR "KeyValueOfstringanyType"

enum pair_field {
    PAIR_KEY,
    PAIR_VALUE,
    PAIR_FIELDS
};
static const char *const pair_names[PAIR_FIELDS] = {"Key", "Value"};

/* The types that SDKs send, by their names in XML Schema. */
static const char *const type_names[OPERAND_TYPES] = {
    [OPERAND_BOOLEAN] = "boolean",    [OPERAND_INT] = "int",
    [OPERAND_LONG] = "long",          [OPERAND_DOUBLE] = "double",
    [OPERAND_DATE_TIME] = "dateTime", [OPERAND_TIME_SPAN] = "duration",
    [OPERAND_STRING] = "string",
};

static enum rc read_type(const struct xml_element *value, enum operand_type *out, struct err *err)
{
    struct slice name = element_type(value);
    if (name.len == 0) {
        *out = OPERAND_STRING; /* Java's SDK has only strings, and does not always say so. */
        return RC_OK;
    }
    for (enum operand_type type = 0; type < OPERAND_TYPES; type++) {
        if (slice_is(name, type_names[type])) {
            *out = type;
            return RC_OK;
        }
    }
    return err_unsupported(err, "a Value of type %.*s", SLICE_ARG(name));
}

static bool parse_duration(struct slice text, struct operand *out)
{
    int sign = slice_strip_prefix(&text, "-") ? -1 : 1;
    uint64_t ms = 0;
    bool valid = duration_parse(text, &ms);
    *out = operand_integer(OPERAND_TIME_SPAN, (__int128)ms * sign * (__int128)MILLISECOND_TICKS);
    return valid && operand_type_holds(OPERAND_TIME_SPAN, out->integer);
}

/* AMQP has no room for more than milliseconds, and Go writes nanoseconds. */
static struct slice cut_to_milliseconds(struct slice moment, struct arena *arena)
{
    struct slice zone = moment;
    size_t kept = slice_cut(&zone, '.').len + strlen(".000");
    while (zone.len > 0 && isdigit((unsigned char)zone.ptr[0])) {
        zone = slice_after(zone, 1);
    }
    if (kept + zone.len >= moment.len) {
        return moment;
    }
    struct buffer text = {0};
    buffer_append(&text, slice_head(moment, kept));
    buffer_append(&text, zone);
    struct slice cut = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    return cut;
}

static bool parse_value(struct slice text, enum operand_type type, struct arena *arena,
                        struct operand *out)
{
    struct slice word = slice_trim(text, XML_WHITE_SPACE);
    switch (type) {
    case OPERAND_STRING:
        *out = operand_bytes(type, text);
        return true;
    case OPERAND_TIME_SPAN:
        return parse_duration(word, out);
    case OPERAND_DATE_TIME:
        return operand_parse(cut_to_milliseconds(word, arena), type, arena, out);
    default:
        return operand_parse(word, type, arena, out);
    }
}

static enum rc read_value(const struct xml_element *element, struct arena *arena,
                          struct operand *out, struct err *err)
{
    enum operand_type type = OPERAND_UNKNOWN;
    struct slice text;
    TRY(read_type(element, &type, err));
    TRY(element_text(element, &text, err));
    if (!parse_value(text, type, arena, out)) {
        return err_set(err, RC_INVALID, "'%.*s' is not a Value of type %s", SLICE_ARG(text),
                       type_names[type]);
    }
    return RC_OK;
}

/* `pairs` holds the encoded keys and values so far. */
static bool has_key(struct slice pairs, struct slice key)
{
    for (struct reader reader = {.rest = pairs}; reader.rest.len > 0; amqp_take(&reader)) {
        if (slice_equal(amqp_take(&reader).bytes, key)) {
            return true;
        }
    }
    return false;
}

static enum rc put_pairs(struct buffer *out, const struct xml_element *list, struct arena *arena,
                         struct err *err)
{
    size_t start = out->len;
    for (const struct xml_element *pair = list->first_child; pair; pair = pair->next) {
        const struct xml_element *fields[PAIR_FIELDS];
        struct slice key;
        struct operand value;
        TRY(element_fields(pair, pair_names, PAIR_FIELDS, fields, err));
        TRY(element_text(fields[PAIR_KEY], &key, err));
        if (key.len == 0 || !fields[PAIR_VALUE]) {
            return err_set(err, RC_INVALID, "a " PAIR " needs a Key and a Value");
        }
        if (has_key(slice_after(buffer_slice(out), start), key)) {
            return err_set(err, RC_INVALID, "the Key '%.*s' is given twice", SLICE_ARG(key));
        }
        TRY(read_value(fields[PAIR_VALUE], arena, &value, err));
        amqp_put_string(out, key);
        operand_put(out, &value);
    }
    return RC_OK;
}

enum rc values_xml_read(const struct xml_element *list, struct arena *arena, struct slice *map,
                        struct err *err)
{
    *map = SLICE_NONE;
    TRY(element_check_list(list, PAIR, err));
    if (!list || !list->first_child) {
        return RC_OK;
    }
    struct buffer encoded = {0};
    size_t mark = amqp_open_map(&encoded);
    enum rc rc = put_pairs(&encoded, list, arena, err);
    if (rc == RC_OK) {
        amqp_close_map(&encoded, mark);
        *map = arena_copy(arena, buffer_slice(&encoded));
    }
    buffer_free(&encoded);
    return rc;
}

/* A rule that came over AMQP may have types that no SDK reads from XML. Each gets the nearest. */
static enum operand_type type_to_write(const struct operand *value)
{
    if (type_names[value->type]) {
        return value->type;
    }
    if (is_integer_type(value->type) && value->type != OPERAND_CHAR) {
        if (operand_type_holds(OPERAND_INT, value->integer)) {
            return OPERAND_INT;
        }
        return operand_type_holds(OPERAND_LONG, value->integer) ? OPERAND_LONG : OPERAND_DOUBLE;
    }
    if (value->type == OPERAND_FLOAT || value->type == OPERAND_DECIMAL) {
        return OPERAND_DOUBLE;
    }
    return is_moment_type(value->type) ? OPERAND_DATE_TIME : OPERAND_STRING;
}

static void write_double(struct buffer *out, double number)
{
    if (isfinite(number)) {
        json_write(out, &(struct json){.type = JSON_NUMBER, .number = number});
    } else if (isnan(number)) {
        buffer_text(out, "NaN");
    } else {
        buffer_text(out, number < 0 ? "-INF" : "INF");
    }
}

static void write_duration(struct buffer *out, __int128 ticks)
{
    buffer_text(out, ticks < 0 ? "-" : "");
    duration_write(out, (uint64_t)(ticks < 0 ? -ticks : ticks) / MILLISECOND_TICKS);
}

static void write_spelling(struct buffer *out, const struct operand *value)
{
    struct arena scratch = {0};
    struct slice text;
    if (operand_spell(value, &scratch, &text)) {
        xml_write_text(out, text);
    } else if (value->type == OPERAND_BINARY) {
        base64_encode(out, value->bytes);
    }
    arena_free(&scratch);
}

/* Go's SDK needs this very prefix, and JavaScript's one of its length. */
static void write_value(struct buffer *out, const struct operand *value)
{
    enum operand_type type = type_to_write(value);
    buffer_printf(out, "<Value i:type=\"d6p1:%s\" xmlns:d6p1=\"http://www.w3.org/2001/XMLSchema\">",
                  type_names[type]);
    switch (type) {
    case OPERAND_BOOLEAN:
        buffer_text(out, value->integer ? "true" : "false");
        break;
    case OPERAND_DOUBLE:
        write_double(out, (double)operand_number(value));
        break;
    case OPERAND_DATE_TIME:
        ticks_format(out, (int64_t)value->integer, SLICE("yyyy-MM-ddTHH:mm:ss.fffZ"));
        break;
    case OPERAND_TIME_SPAN:
        write_duration(out, value->integer);
        break;
    default:
        write_spelling(out, value);
    }
    buffer_text(out, "</Value>");
}

void values_xml_write(struct buffer *out, const char *name, struct slice map)
{
    struct amqp_value pairs = amqp_decode(map);
    if (pairs.number == 0) {
        return;
    }
    buffer_printf(out, "<%s>", name);
    struct amqp_items items = amqp_items_of(&pairs);
    struct amqp_value key;
    struct amqp_value value;
    while (amqp_next(&items, &key) && amqp_next(&items, &value)) {
        struct operand operand = operand_of_amqp(&value);
        buffer_text(out, "<" PAIR ">");
        xml_write_element(out, pair_names[PAIR_KEY], amqp_text(&key));
        write_value(out, &operand);
        buffer_text(out, "</" PAIR ">");
    }
    buffer_printf(out, "</%s>", name);
}
