#include "filter/spelling.h"

#include "base/calendar.h"
#include "base/encoding.h"
#include "base/text.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <utf8proc.h>

enum {
    SHORT_TEXT_SIZE = 64, /* More than any value but a string takes, as text or as bytes. */
    FLOAT_DIGITS = 7,
    FRACTION_DIGITS = 7,
    DECIMAL_BASE = 10,
    GUID_DIGITS = 2 * UUID_SIZE,
    GUID_DASHES = 4,
};

/* The writers of src/base take a buffer. This one never has to grow, and so never calls malloc. */
static struct buffer short_text(struct arena *arena)
{
    return (struct buffer){arena_alloc(arena, SHORT_TEXT_SIZE), 0, SHORT_TEXT_SIZE};
}

/* Writing */

static void write_real(struct buffer *out, double real, int digits)
{
    if (isnan(real)) {
        buffer_text(out, "NaN");
    } else if (isinf(real)) {
        buffer_text(out, real < 0 ? "-Infinity" : "Infinity");
    } else {
        buffer_printf(out, "%.*G", digits, real);
    }
}

/* Writes any minus sign, and returns the rest. */
static uint64_t write_sign(struct buffer *out, __int128 integer)
{
    buffer_text(out, integer < 0 ? "-" : "");
    return (uint64_t)(integer < 0 ? -integer : integer);
}

/* [-][d.]hh:mm:ss[.fffffff] */
static void write_time_span(struct buffer *out, __int128 signed_ticks)
{
    uint64_t ticks = write_sign(out, signed_ticks);
    if (ticks >= DAY_TICKS) {
        buffer_printf(out, "%" PRIu64 ".", ticks / DAY_TICKS);
    }
    ticks_format(out, (int64_t)(ticks % DAY_TICKS),
                 ticks % SECOND_TICKS == 0 ? SLICE("HH:mm:ss") : SLICE("HH:mm:ss.fffffff"));
}

bool operand_spell(const struct operand *operand, struct arena *arena, struct slice *out)
{
    struct buffer text = short_text(arena);
    switch (operand->type) {
    case OPERAND_STRING:
    case OPERAND_URI:
        *out = operand->bytes;
        return true;
    case OPERAND_BOOLEAN:
        buffer_text(&text, operand->integer ? "True" : "False");
        break;
    case OPERAND_CHAR:
        if (!utf8proc_codepoint_valid((int32_t)operand->integer)) {
            return false;
        }
        text.len = (size_t)utf8proc_encode_char((int32_t)operand->integer, (uint8_t *)text.data);
        break;
    case OPERAND_FLOAT:
    case OPERAND_DOUBLE:
        write_real(&text, operand->real, operand->type == OPERAND_FLOAT ? FLOAT_DIGITS : DBL_DIG);
        break;
    case OPERAND_DATE_TIME:
    case OPERAND_DATE_TIME_OFFSET:
        ticks_format(&text, (int64_t)operand->integer, SLICE("MM/dd/yyyy HH:mm:ss"));
        buffer_text(&text, operand->type == OPERAND_DATE_TIME_OFFSET ? " +00:00" : "");
        break;
    case OPERAND_TIME_SPAN:
        write_time_span(&text, operand->integer);
        break;
    case OPERAND_GUID:
        uuid_encode(&text, operand->bytes.ptr);
        break;
    default:
        if (!is_integer_type(operand->type)) {
            return false;
        }
        buffer_decimal(&text, write_sign(&text, operand->integer));
    }
    *out = buffer_slice(&text);
    return true;
}

/* Reading */

static int take_sign(struct slice *text)
{
    if (slice_strip_prefix(text, "-")) {
        return -1;
    }
    slice_strip_prefix(text, "+");
    return 1;
}

/* Adds a count of some unit, which must be less than `limit` in all. */
static bool add_ticks(struct slice digits, int64_t unit, int64_t limit, __int128 *ticks)
{
    uint64_t count = 0;
    if (!slice_to_u64(digits, &count) || (__int128)count * unit >= limit) {
        return false;
    }
    *ticks += (__int128)count * unit;
    return true;
}

static bool add_fraction(struct slice digits, __int128 *ticks)
{
    int64_t unit = SECOND_TICKS;
    for (size_t i = 0; i < digits.len; i++) {
        unit /= DECIMAL_BASE;
    }
    return digits.len <= FRACTION_DIGITS && add_ticks(digits, unit, SECOND_TICKS, ticks);
}

/* h:m[:s[.fffffff]] */
static bool add_time_of_day(struct slice text, __int128 *ticks)
{
    if (!isdigit((unsigned char)text.ptr[text.len - 1]) ||
        !add_ticks(slice_cut(&text, ':'), HOUR_TICKS, DAY_TICKS, ticks) ||
        !add_ticks(slice_cut(&text, ':'), MINUTE_TICKS, HOUR_TICKS, ticks)) {
        return false;
    }
    if (text.len > 0 && !add_ticks(slice_cut(&text, '.'), SECOND_TICKS, MINUTE_TICKS, ticks)) {
        return false;
    }
    return text.len == 0 || add_fraction(text, ticks);
}

/* Whole days, or a time of day with an optional "days." before it. */
static bool parse_time_span(struct slice text, __int128 *ticks)
{
    int sign = take_sign(&text);
    struct slice after_days = text;
    struct slice days = slice_cut(&after_days, '.');
    bool valid = false;
    if (slice_has_any(days, ":")) {
        valid = add_time_of_day(text, ticks);
    } else if (add_ticks(days, DAY_TICKS, INT64_MAX, ticks)) {
        valid = days.len == text.len || (after_days.len > 0 && add_time_of_day(after_days, ticks));
    }
    *ticks *= sign;
    return valid;
}

/* ISO 8601, in UTC unless it ends with an offset. */
static bool parse_moment(struct slice text, __int128 *ticks)
{
    const size_t offset_size = strlen("+00:00");
    struct slice offset = slice_after(text, max_u64(text.len, offset_size) - offset_size);
    __int128 offset_ticks = 0;
    if (slice_has_any(slice_head(offset, 1), "+-") && slice_has_any(offset, ":")) {
        text.len -= offset.len;
        if (!parse_time_span(offset, &offset_ticks)) {
            return false;
        }
    }
    int64_t local_ticks = 0;
    bool valid = ticks_parse(text, &local_ticks);
    *ticks = local_ticks - offset_ticks;
    return valid;
}

static bool parse_whole_number(struct slice text, __int128 *integer)
{
    int sign = take_sign(&text);
    uint64_t magnitude = 0;
    bool valid = slice_to_u64(text, &magnitude);
    *integer = (__int128)magnitude * sign;
    return valid;
}

/* For the types that are kept in `integer`. */
static bool parse_integer(struct slice text, enum operand_type type, __int128 *integer)
{
    if (type == OPERAND_BOOLEAN) {
        *integer = slice_is_nocase(text, "true");
        return *integer || slice_is_nocase(text, "false");
    }
    if (type == OPERAND_TIME_SPAN) {
        return parse_time_span(text, integer);
    }
    if (is_moment_type(type)) {
        return parse_moment(text, integer);
    }
    return is_integer_type(type) && parse_whole_number(text, integer);
}

static bool parse_real(struct slice text, struct arena *arena, double *real)
{
    text = arena_copy(arena, text);
    char *end = NULL;
    *real = strtod(text.ptr, &end);
    /* strtod also takes hexadecimal numbers and words such as "inf". */
    bool is_decimal = strspn(text.ptr, "0123456789+-.eE") == text.len;
    return is_decimal && text.len > 0 && end == text.ptr + text.len && isfinite(*real);
}

/* 32 digits, bare or with the usual dashes, and optionally in braces. */
static bool parse_guid(struct slice text, struct arena *arena, struct slice *bytes)
{
    if (slice_strip_prefix(&text, "{") != slice_strip_suffix(&text, "}") ||
        (text.len != GUID_DIGITS && text.len != GUID_DIGITS + GUID_DASHES)) {
        return false;
    }
    struct buffer decoded = short_text(arena);
    for (struct slice rest = text; rest.len > 0;) {
        if (!hex_decode(&decoded, slice_cut(&rest, '-'))) {
            return false;
        }
    }
    *bytes = buffer_slice(&decoded);
    if (decoded.len != UUID_SIZE) {
        return false;
    }
    struct buffer usual = short_text(arena);
    uuid_encode(&usual, decoded.data);
    return text.len == GUID_DIGITS || slice_equal_nocase(text, buffer_slice(&usual));
}

/* The .NET SDK throws on receiving a URI that is not absolute. */
static bool is_absolute_uri(struct slice text)
{
    struct slice scheme = slice_cut(&text, ':');
    return text.len > 0 && scheme.len > 0 && isalpha((unsigned char)scheme.ptr[0]) &&
           slice_is_alphanumeric_or(scheme, "+-.");
}

bool operand_parse(struct slice text, enum operand_type type, struct arena *arena,
                   struct operand *out)
{
    *out = operand_integer(type, 0);
    if (type == OPERAND_CHAR) {
        out->integer = text.len > 0 ? text_take(&text) : -1;
        return text.len == 0 && out->integer >= 0;
    }
    text = slice_trim(text, " \t\r\n");
    if (type == OPERAND_GUID) {
        return parse_guid(text, arena, &out->bytes);
    }
    if (type == OPERAND_URI) {
        out->bytes = text;
        return is_absolute_uri(text);
    }
    if (is_real_type(type)) {
        double real = 0;
        bool valid = parse_real(text, arena, &real);
        *out = operand_real(type, real);
        return valid;
    }
    return parse_integer(text, type, &out->integer) && operand_type_holds(type, out->integer);
}
