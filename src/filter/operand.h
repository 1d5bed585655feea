/* operand.h: the values that rules compute with. They have .NET's types, since Azure defines its
 * operators as C#'s. An operand borrows its bytes. */
#pragma once

#include "message/decode.h"

enum operand_type {
    OPERAND_UNKNOWN, /* A property that the message lacks, and whatever is computed from one. */
    OPERAND_NULL,
    OPERAND_BOOLEAN,

    /* The numbers, each after all that C# converts to it implicitly. */
    OPERAND_CHAR,
    OPERAND_SBYTE,
    OPERAND_BYTE,
    OPERAND_SHORT,
    OPERAND_USHORT,
    OPERAND_INT,
    OPERAND_UINT,
    OPERAND_LONG,
    OPERAND_ULONG,
    OPERAND_DECIMAL,
    OPERAND_FLOAT,
    OPERAND_DOUBLE,

    OPERAND_DATE_TIME,
    OPERAND_DATE_TIME_OFFSET,
    OPERAND_TIME_SPAN,

    OPERAND_STRING,
    OPERAND_URI,
    OPERAND_GUID,
    OPERAND_BINARY,
    OPERAND_OTHER, /* Such as a list. It can only be copied. */
    OPERAND_TYPES
};

/* A zeroed operand is unknown. */
struct operand {
    enum operand_type type;
    union {
        __int128 integer;   /* Also a boolean, a character, and the ticks of base/calendar.h. */
        double real;        /* A float or a double. */
        struct slice bytes; /* The content; of a decimal or an "other", the whole encoding. */
    };
};

#define NULL_OPERAND ((struct operand){.type = OPERAND_NULL})

static inline struct operand operand_integer(enum operand_type type, __int128 integer)
{
    return (struct operand){.type = type, .integer = integer};
}

static inline struct operand operand_bytes(enum operand_type type, struct slice bytes)
{
    return (struct operand){.type = type, .bytes = bytes};
}

/* Rounds to the type's precision. */
static inline struct operand operand_real(enum operand_type type, double real)
{
    return (struct operand){.type = type, .real = type == OPERAND_FLOAT ? (float)real : real};
}

/* A DateTime: the nearest that there is. */
struct operand operand_moment(__int128 wall_ms);

static inline bool operand_is_absent(const struct operand *operand)
{
    return operand->type == OPERAND_UNKNOWN || operand->type == OPERAND_NULL;
}

static inline bool is_integer_type(enum operand_type type)
{
    return type >= OPERAND_CHAR && type <= OPERAND_ULONG;
}

static inline bool is_real_type(enum operand_type type)
{
    return type == OPERAND_FLOAT || type == OPERAND_DOUBLE;
}

static inline bool is_number_type(enum operand_type type)
{
    return type >= OPERAND_CHAR && type <= OPERAND_DOUBLE;
}

static inline bool is_moment_type(enum operand_type type)
{
    return type == OPERAND_DATE_TIME || type == OPERAND_DATE_TIME_OFFSET;
}

/* As C# spells it. */
const char *operand_type_name(enum operand_type type);

/* Whether a type that is kept in `integer` can hold this one. */
bool operand_type_holds(enum operand_type type, __int128 integer);

/* Of any number. Exact for integers; a decimal keeps at least 18 digits. */
long double operand_number(const struct operand *operand);

struct operand operand_of_amqp(const struct amqp_value *value);

/* Appends one AMQP value. Unknown becomes null. */
void operand_put(struct buffer *out, const struct operand *operand);
