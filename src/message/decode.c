#include "message/decode.h"

enum {
    MAX_DEPTH = 32,
    MAX_EMPTY_ELEMENTS = 1024, /* Elements that take no bytes, such as an array of nulls. */
};

enum shape {
    UNASSIGNED,
    FIXED,
    SIZED,
    COUNTED
};

static const struct format {
    enum shape shape;
    enum amqp_type type;
    uint8_t width; /* Of the content if it is fixed; else of the size and of any count. */
} formats[UINT8_MAX + 1] = {
    [CODE_NULL] = {FIXED, AMQP_NULL, 0},
    [CODE_TRUE] = {FIXED, AMQP_BOOLEAN, 0},
    [CODE_FALSE] = {FIXED, AMQP_BOOLEAN, 0},
    [CODE_UINT0] = {FIXED, AMQP_UNSIGNED, 0},
    [CODE_ULONG0] = {FIXED, AMQP_UNSIGNED, 0},
    [CODE_LIST0] = {FIXED, AMQP_LIST, 0},
    [CODE_UBYTE] = {FIXED, AMQP_UNSIGNED, 1},
    [CODE_BYTE] = {FIXED, AMQP_SIGNED, 1},
    [CODE_SMALL_UINT] = {FIXED, AMQP_UNSIGNED, 1},
    [CODE_SMALL_ULONG] = {FIXED, AMQP_UNSIGNED, 1},
    [CODE_SMALL_INT] = {FIXED, AMQP_SIGNED, 1},
    [CODE_SMALL_LONG] = {FIXED, AMQP_SIGNED, 1},
    [CODE_BOOLEAN] = {FIXED, AMQP_BOOLEAN, 1},
    [CODE_USHORT] = {FIXED, AMQP_UNSIGNED, 2},
    [CODE_SHORT] = {FIXED, AMQP_SIGNED, 2},
    [CODE_UINT] = {FIXED, AMQP_UNSIGNED, 4},
    [CODE_INT] = {FIXED, AMQP_SIGNED, 4},
    [CODE_FLOAT] = {FIXED, AMQP_FLOATING, 4},
    [CODE_CHAR] = {FIXED, AMQP_OTHER_SCALAR, 4},
    [CODE_DECIMAL32] = {FIXED, AMQP_OTHER_SCALAR, 4},
    [CODE_ULONG] = {FIXED, AMQP_UNSIGNED, 8},
    [CODE_LONG] = {FIXED, AMQP_SIGNED, 8},
    [CODE_DOUBLE] = {FIXED, AMQP_FLOATING, 8},
    [CODE_TIMESTAMP] = {FIXED, AMQP_TIMESTAMP, 8},
    [CODE_DECIMAL64] = {FIXED, AMQP_OTHER_SCALAR, 8},
    [CODE_DECIMAL128] = {FIXED, AMQP_OTHER_SCALAR, 16},
    [CODE_UUID] = {FIXED, AMQP_UUID, 16},
    [CODE_BINARY8] = {SIZED, AMQP_BINARY, 1},
    [CODE_STRING8] = {SIZED, AMQP_STRING, 1},
    [CODE_SYMBOL8] = {SIZED, AMQP_SYMBOL, 1},
    [CODE_BINARY32] = {SIZED, AMQP_BINARY, 4},
    [CODE_STRING32] = {SIZED, AMQP_STRING, 4},
    [CODE_SYMBOL32] = {SIZED, AMQP_SYMBOL, 4},
    [CODE_LIST8] = {COUNTED, AMQP_LIST, 1},
    [CODE_MAP8] = {COUNTED, AMQP_MAP, 1},
    [CODE_LIST32] = {COUNTED, AMQP_LIST, 4},
    [CODE_MAP32] = {COUNTED, AMQP_MAP, 4},
    [CODE_ARRAY8] = {COUNTED, AMQP_ARRAY, 1},
    [CODE_ARRAY32] = {COUNTED, AMQP_ARRAY, 4},
};

/* A peer may spell a descriptor as a name instead of a number. */
static const char *const descriptor_names[AMQP_FOOTER + 1] = {
    [AMQP_OPEN] = "amqp:open:list",
    [AMQP_BEGIN] = "amqp:begin:list",
    [AMQP_ATTACH] = "amqp:attach:list",
    [AMQP_FLOW] = "amqp:flow:list",
    [AMQP_TRANSFER] = "amqp:transfer:list",
    [AMQP_DISPOSITION] = "amqp:disposition:list",
    [AMQP_DETACH] = "amqp:detach:list",
    [AMQP_END] = "amqp:end:list",
    [AMQP_CLOSE] = "amqp:close:list",
    [AMQP_ERROR] = "amqp:error:list",
    [AMQP_RECEIVED] = "amqp:received:list",
    [AMQP_ACCEPTED] = "amqp:accepted:list",
    [AMQP_REJECTED] = "amqp:rejected:list",
    [AMQP_RELEASED] = "amqp:released:list",
    [AMQP_MODIFIED] = "amqp:modified:list",
    [AMQP_SOURCE] = "amqp:source:list",
    [AMQP_TARGET] = "amqp:target:list",
    [AMQP_COORDINATOR] = "amqp:coordinator:list",
    [AMQP_DECLARE] = "amqp:declare:list",
    [AMQP_DISCHARGE] = "amqp:discharge:list",
    [AMQP_DECLARED] = "amqp:declared:list",
    [AMQP_TRANSACTIONAL_STATE] = "amqp:transactional-state:list",
    [AMQP_SASL_MECHANISMS] = "amqp:sasl-mechanisms:list",
    [AMQP_SASL_INIT] = "amqp:sasl-init:list",
    [AMQP_SASL_OUTCOME] = "amqp:sasl-outcome:list",
    [AMQP_HEADER] = "amqp:header:list",
    [AMQP_DELIVERY_ANNOTATIONS] = "amqp:delivery-annotations:map",
    [AMQP_MESSAGE_ANNOTATIONS] = "amqp:message-annotations:map",
    [AMQP_PROPERTIES] = "amqp:properties:list",
    [AMQP_APPLICATION_PROPERTIES] = "amqp:application-properties:map",
    [AMQP_DATA] = "amqp:data:binary",
    [AMQP_SEQUENCE] = "amqp:amqp-sequence:list",
    [AMQP_VALUE] = "amqp:amqp-value:*",
    [AMQP_FOOTER] = "amqp:footer:map",
};

static uint8_t take_code(struct reader *reader)
{
    return (uint8_t)take_fixed(reader, 1);
}

static uint64_t number_in(struct slice bytes, enum amqp_type type)
{
    if (bytes.len == 0 || bytes.len > sizeof(uint64_t)) {
        return 0;
    }
    uint64_t number = binary_load(bytes.ptr, bytes.len);
    uint64_t sign = (uint64_t)1 << (bytes.len * CHAR_BIT - 1);
    return type == AMQP_SIGNED ? (number ^ sign) - sign : number;
}

/* Reads what follows a format code. */
static void take_content(struct reader *reader, uint8_t code, struct amqp_value *value)
{
    const struct format *format = &formats[code];
    value->type = format->type;
    if (format->shape == UNASSIGNED) {
        reader->failed = true;
    } else if (format->shape == FIXED) {
        value->bytes = take_bytes(reader, format->width);
        value->number = code == CODE_TRUE ? 1 : number_in(value->bytes, format->type);
    } else {
        value->bytes = take_bytes(reader, take_fixed(reader, format->width));
    }
    if (format->shape == COUNTED) {
        struct reader content = {.rest = value->bytes};
        value->number = take_fixed(&content, format->width);
        value->bytes = content.rest;
        reader->failed |= content.failed;
    }
}

static enum amqp_descriptor take_descriptor(struct reader *reader)
{
    struct amqp_value value = {0};
    take_content(reader, take_code(reader), &value);
    if (value.type == AMQP_UNSIGNED && value.number < COUNT_OF(descriptor_names) &&
        descriptor_names[value.number]) {
        return (enum amqp_descriptor)value.number;
    }
    for (size_t i = 0; value.type == AMQP_SYMBOL && i < COUNT_OF(descriptor_names); i++) {
        if (descriptor_names[i] && slice_is(value.bytes, descriptor_names[i])) {
            return (enum amqp_descriptor)i;
        }
    }
    return AMQP_OTHER_DESCRIPTOR;
}

/* Reads any descriptors, keeping the outermost, and returns the format code after them. */
static uint8_t take_constructor(struct reader *reader, enum amqp_descriptor *descriptor)
{
    uint8_t code = take_code(reader);
    for (int depth = 0; code == CODE_DESCRIBED && depth < MAX_DEPTH; depth++) {
        enum amqp_descriptor found = take_descriptor(reader);
        *descriptor = depth == 0 ? found : *descriptor;
        code = take_code(reader);
    }
    return code;
}

static void take_value(struct reader *reader, struct amqp_value *value)
{
    struct slice start = reader->rest;
    *value = (struct amqp_value){0};
    take_content(reader, take_constructor(reader, &value->descriptor), value);
    value->encoded = slice_head(start, start.len - reader->rest.len);
    if (reader->failed) {
        *value = (struct amqp_value){0};
    }
}

struct amqp_value amqp_take(struct reader *reader)
{
    struct amqp_value value;
    take_value(reader, &value);
    return value;
}

bool amqp_has_items(const struct amqp_value *value)
{
    return value->type == AMQP_LIST || value->type == AMQP_MAP || value->type == AMQP_ARRAY;
}

struct amqp_items amqp_items_of(const struct amqp_value *container)
{
    struct amqp_items items = {.reader.rest = container->bytes};
    items.left = amqp_has_items(container) ? container->number : 0;
    items.in_array = container->type == AMQP_ARRAY;
    if (items.in_array && items.left > 0) {
        enum amqp_descriptor ignored = AMQP_UNDESCRIBED;
        items.element_code = take_constructor(&items.reader, &ignored);
        items.reader.failed |= items.left > items.reader.rest.len + MAX_EMPTY_ELEMENTS;
    }
    return items;
}

bool amqp_next(struct amqp_items *items, struct amqp_value *out)
{
    if (items->left == 0 || items->reader.failed) {
        *out = (struct amqp_value){0};
        return false;
    }
    items->left--;
    if (items->in_array) {
        *out = (struct amqp_value){0};
        take_content(&items->reader, items->element_code, out);
    } else {
        take_value(&items->reader, out);
    }
    return !items->reader.failed;
}

bool amqp_fields(const struct amqp_value *list, struct amqp_value *fields, size_t count)
{
    struct amqp_items items = amqp_items_of(list);
    items.reader.failed |= list->type != AMQP_LIST && list->type != AMQP_NULL;
    for (size_t i = 0; i < count; i++) {
        amqp_next(&items, &fields[i]);
    }
    return !items.reader.failed;
}

struct amqp_value amqp_lookup(const struct amqp_value *map, const char *key)
{
    struct amqp_items items = amqp_items_of(map);
    struct amqp_value name;
    struct amqp_value value;
    while (map->type == AMQP_MAP && amqp_next(&items, &name) && amqp_next(&items, &value)) {
        if (slice_is(amqp_text(&name), key)) {
            return value;
        }
    }
    return (struct amqp_value){0};
}

/* `budget` counts the values visited, since a few bytes of nested arrays can stand for millions. */
static bool check(const struct amqp_value *value, int depth, size_t *budget)
{
    if (value->type == AMQP_STRING || value->type == AMQP_SYMBOL) {
        return slice_is_utf8(value->bytes);
    }
    if (!amqp_has_items(value)) {
        return true;
    }
    if (depth == MAX_DEPTH || value->number > *budget ||
        (value->type == AMQP_MAP && value->number % 2 != 0)) {
        return false;
    }
    *budget -= value->number;
    struct amqp_items items = amqp_items_of(value);
    for (struct amqp_value item; amqp_next(&items, &item);) {
        if (!check(&item, depth + 1, budget)) {
            return false;
        }
    }
    bool empty_array = items.in_array && value->number == 0; /* It may still name a type. */
    return !items.reader.failed && (items.reader.rest.len == 0 || empty_array);
}

bool amqp_is_well_formed(const struct amqp_value *value)
{
    size_t budget = value->bytes.len + MAX_EMPTY_ELEMENTS;
    return check(value, 0, &budget);
}

struct slice amqp_text(const struct amqp_value *value)
{
    return value->type == AMQP_STRING || value->type == AMQP_SYMBOL ? value->bytes : SLICE_NONE;
}

uint64_t amqp_number_or(const struct amqp_value *value, uint64_t fallback)
{
    bool numeric =
        value->type == AMQP_BOOLEAN || value->type == AMQP_UNSIGNED || value->type == AMQP_SIGNED;
    return numeric ? value->number : fallback;
}

double amqp_floating(const struct amqp_value *value)
{
    if (value->bytes.len == sizeof(float)) {
        uint32_t bits = (uint32_t)value->number;
        float narrow = 0;
        memcpy(&narrow, &bits, sizeof narrow);
        return narrow;
    }
    double wide = 0;
    memcpy(&wide, &value->number, sizeof wide);
    return wide;
}

struct amqp_value amqp_decode(struct slice encoded)
{
    struct reader reader = {.rest = encoded};
    return amqp_take(&reader);
}

struct amqp_value amqp_undescribe(struct slice encoded)
{
    struct reader reader = {.rest = encoded};
    if (encoded.len > 0 && encoded.ptr[0] == CODE_DESCRIBED) {
        take_code(&reader);
        take_descriptor(&reader);
    }
    return amqp_take(&reader);
}
