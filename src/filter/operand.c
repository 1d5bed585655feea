/* operand.c: the types of operands, and how AMQP carries each. */
#include "filter/operand.h"

#include "base/calendar.h"
#include "message/encode.h"

#include <math.h>

#define LAST_CODE_POINT 0x10FFFF

static const struct type_traits {
    const char *name;
    enum amqp_code code;
    size_t width; /* Of the content, where that is `integer` as it stands. */
    __int128 least;
    __int128 most;
    const char *descriptor; /* Of the types that .NET adds to AMQP's. */
} TRAITS[OPERAND_TYPES] = {
    [OPERAND_UNKNOWN] = {"unknown"},
    [OPERAND_NULL] = {"null"},
    [OPERAND_BOOLEAN] = {"bool", .least = false, true},
    [OPERAND_CHAR] = {"char", CODE_CHAR, sizeof(uint32_t), 0, LAST_CODE_POINT},
    [OPERAND_SBYTE] = {"sbyte", CODE_BYTE, sizeof(int8_t), INT8_MIN, INT8_MAX},
    [OPERAND_BYTE] = {"byte", CODE_UBYTE, sizeof(uint8_t), 0, UINT8_MAX},
    [OPERAND_SHORT] = {"short", CODE_SHORT, sizeof(int16_t), INT16_MIN, INT16_MAX},
    [OPERAND_USHORT] = {"ushort", CODE_USHORT, sizeof(uint16_t), 0, UINT16_MAX},
    [OPERAND_INT] = {"int", CODE_INT, sizeof(int32_t), INT32_MIN, INT32_MAX},
    [OPERAND_UINT] = {"uint", CODE_UINT, sizeof(uint32_t), 0, UINT32_MAX},
    [OPERAND_LONG] = {"long", CODE_LONG, sizeof(int64_t), INT64_MIN, INT64_MAX},
    [OPERAND_ULONG] = {"ulong", CODE_ULONG, sizeof(uint64_t), 0, UINT64_MAX},
    [OPERAND_DECIMAL] = {"decimal"},
    [OPERAND_FLOAT] = {"float"},
    [OPERAND_DOUBLE] = {"double"},
    [OPERAND_DATE_TIME] = {"DateTime", .least = FIRST_TICK, LAST_TICK},
    [OPERAND_DATE_TIME_OFFSET] = {"DateTimeOffset", .least = FIRST_TICK, LAST_TICK,
                                  "com.microsoft:datetime-offset"},
    [OPERAND_TIME_SPAN] = {"TimeSpan", CODE_LONG, sizeof(int64_t), INT64_MIN, INT64_MAX,
                           "com.microsoft:timespan"},
    [OPERAND_STRING] = {"string"},
    [OPERAND_URI] = {"Uri", .descriptor = "com.microsoft:uri"},
    [OPERAND_GUID] = {"Guid"},
    [OPERAND_BINARY] = {"byte[]"},
    [OPERAND_OTHER] = {"object"},
};

/* The format codes whose value is an amqp_value's `number`. */
static const enum operand_type INTEGER_TYPES[UINT8_MAX + 1] = {
    [CODE_TRUE] = OPERAND_BOOLEAN,      [CODE_FALSE] = OPERAND_BOOLEAN,
    [CODE_BOOLEAN] = OPERAND_BOOLEAN,   [CODE_CHAR] = OPERAND_CHAR,
    [CODE_BYTE] = OPERAND_SBYTE,        [CODE_UBYTE] = OPERAND_BYTE,
    [CODE_SHORT] = OPERAND_SHORT,       [CODE_USHORT] = OPERAND_USHORT,
    [CODE_SMALL_INT] = OPERAND_INT,     [CODE_INT] = OPERAND_INT,
    [CODE_UINT0] = OPERAND_UINT,        [CODE_SMALL_UINT] = OPERAND_UINT,
    [CODE_UINT] = OPERAND_UINT,         [CODE_SMALL_LONG] = OPERAND_LONG,
    [CODE_LONG] = OPERAND_LONG,         [CODE_ULONG0] = OPERAND_ULONG,
    [CODE_SMALL_ULONG] = OPERAND_ULONG, [CODE_ULONG] = OPERAND_ULONG,
};

/* IEEE 754's decimal128 with a binary coefficient: a sign, an exponent and the coefficient. */
enum {
    DECIMAL_SIGN_BIT = 127,
    DECIMAL_COEFFICIENT_BITS = 113,
    DECIMAL_EXPONENT_MASK = 0x3FFF,
    DECIMAL_EXPONENT_BIAS = 6176,
    DECIMAL_SPECIAL_MASK = 0x60, /* In the first byte: infinite, not a number or too large. */
    DECIMAL_BASE = 10,
};

const char *operand_type_name(enum operand_type type)
{
    return TRAITS[type].name;
}

bool operand_type_holds(enum operand_type type, __int128 integer)
{
    return integer >= TRAITS[type].least && integer <= TRAITS[type].most;
}

struct operand operand_moment(__int128 wall_ms)
{
    __int128 ticks = wall_ms * (__int128)MILLISECOND_TICKS;
    if (!operand_type_holds(OPERAND_DATE_TIME, ticks)) {
        ticks = ticks < 0 ? FIRST_TICK : LAST_TICK;
    }
    return operand_integer(OPERAND_DATE_TIME, ticks);
}

static long double decimal_number(struct slice encoded)
{
    struct reader content = {.rest = slice_after(encoded, 1)};
    unsigned __int128 bits = take_fixed(&content, sizeof(uint64_t));
    bits = bits << (sizeof(uint64_t) * CHAR_BIT) | take_fixed(&content, sizeof(uint64_t));

    unsigned __int128 coefficient_mask = ((unsigned __int128)1 << DECIMAL_COEFFICIENT_BITS) - 1;
    long double number = (long double)(bits & coefficient_mask);
    int exponent =
        (int)(bits >> DECIMAL_COEFFICIENT_BITS & DECIMAL_EXPONENT_MASK) - DECIMAL_EXPONENT_BIAS;
    /* Dividing by an exact power makes 0.1 and 0.10 round alike. */
    long double scale = powl(DECIMAL_BASE, abs(exponent));
    number = exponent < 0 ? number / scale : number * scale;
    return bits >> DECIMAL_SIGN_BIT ? -number : number;
}

long double operand_number(const struct operand *operand)
{
    if (operand->type == OPERAND_DECIMAL) {
        return decimal_number(operand->bytes);
    }
    return is_real_type(operand->type) ? operand->real : (long double)operand->integer;
}

static struct operand of_described(const struct amqp_value *value)
{
    struct amqp_value descriptor = amqp_decode(slice_after(value->encoded, 1));
    struct slice name = amqp_text(&descriptor);
    if (value->type == AMQP_STRING && slice_is(name, TRAITS[OPERAND_URI].descriptor)) {
        return operand_bytes(OPERAND_URI, value->bytes);
    }
    __int128 ticks = (int64_t)value->number;
    if (value->type == AMQP_SIGNED && slice_is(name, TRAITS[OPERAND_TIME_SPAN].descriptor)) {
        return operand_integer(OPERAND_TIME_SPAN, ticks);
    }
    ticks += FIRST_TICK; /* .NET counts from the year 1. */
    if (value->type == AMQP_SIGNED && operand_type_holds(OPERAND_DATE_TIME_OFFSET, ticks) &&
        slice_is(name, TRAITS[OPERAND_DATE_TIME_OFFSET].descriptor)) {
        return operand_integer(OPERAND_DATE_TIME_OFFSET, ticks);
    }
    return operand_bytes(OPERAND_OTHER, value->encoded);
}

/* The types that only the format code tells apart. */
static struct operand of_format_code(const struct amqp_value *value)
{
    uint8_t code = (uint8_t)value->encoded.ptr[0];
    enum operand_type type = INTEGER_TYPES[code];
    __int128 integer = value->number;
    if (value->type == AMQP_SIGNED) {
        integer = (int64_t)value->number;
    }
    if (type != OPERAND_UNKNOWN && operand_type_holds(type, integer)) {
        return operand_integer(type, integer);
    }
    bool is_decimal = code == CODE_DECIMAL128 &&
                      (value->bytes.ptr[0] & DECIMAL_SPECIAL_MASK) != DECIMAL_SPECIAL_MASK;
    return operand_bytes(is_decimal ? OPERAND_DECIMAL : OPERAND_OTHER, value->encoded);
}

struct operand operand_of_amqp(const struct amqp_value *value)
{
    if (value->descriptor != AMQP_UNDESCRIBED) {
        return of_described(value);
    }
    switch (value->type) {
    case AMQP_NULL:
        return NULL_OPERAND;
    case AMQP_STRING:
    case AMQP_SYMBOL:
        return operand_bytes(OPERAND_STRING, value->bytes);
    case AMQP_BINARY:
        return operand_bytes(OPERAND_BINARY, value->bytes);
    case AMQP_UUID:
        return operand_bytes(OPERAND_GUID, value->bytes);
    case AMQP_TIMESTAMP:
        return operand_moment((int64_t)value->number);
    case AMQP_FLOATING:
        return operand_real(value->bytes.len == sizeof(float) ? OPERAND_FLOAT : OPERAND_DOUBLE,
                            amqp_floating(value));
    default:
        return of_format_code(value);
    }
}

void operand_put(struct buffer *out, const struct operand *operand)
{
    const struct type_traits *traits = &TRAITS[operand->type];
    if (traits->descriptor) {
        buffer_byte(out, CODE_DESCRIBED);
        amqp_put_symbol(out, slice_from(traits->descriptor));
    }
    switch (operand->type) {
    case OPERAND_UNKNOWN:
    case OPERAND_NULL:
        amqp_put_null(out);
        break;
    case OPERAND_BOOLEAN: /* The JavaScript SDK reads the one-byte form as a number. */
        amqp_put_boolean(out, operand->integer != 0);
        break;
    case OPERAND_FLOAT:
        amqp_put_float(out, (float)operand->real);
        break;
    case OPERAND_DOUBLE:
        amqp_put_double(out, operand->real);
        break;
    case OPERAND_DATE_TIME:
        amqp_put_timestamp(out,
                           (uint64_t)floor_divide((int64_t)operand->integer, MILLISECOND_TICKS));
        break;
    case OPERAND_DATE_TIME_OFFSET:
        amqp_put_long(out, (int64_t)operand->integer - FIRST_TICK);
        break;
    case OPERAND_STRING:
    case OPERAND_URI:
        amqp_put_string(out, operand->bytes);
        break;
    case OPERAND_GUID:
        amqp_put_uuid(out, operand->bytes.ptr);
        break;
    case OPERAND_BINARY:
        amqp_put_binary(out, operand->bytes);
        break;
    case OPERAND_DECIMAL:
    case OPERAND_OTHER:
        buffer_append(out, operand->bytes);
        break;
    default:
        buffer_byte(out, traits->code);
        put_fixed(out, (uint64_t)operand->integer, traits->width);
    }
}
