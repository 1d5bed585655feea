#include "documents/partition.h"

#include "base/binary.h"

#include <endian.h>
#include <murmurhash.h>
#include <utf8proc.h>

enum type_tag {
    TAG_MISSING = 0x00,
    TAG_NULL = 0x01,
    TAG_FALSE = 0x02,
    TAG_TRUE = 0x03,
    TAG_NUMBER = 0x05,
    TAG_STRING = 0x08,
};

enum {
    V1_MAX_CHARACTERS = 100, /* In UTF-16 units. */
    V1_MAX_STRING_BYTES = 100,
    V1_STRING_END = 0x00,
    V2_STRING_END = 0xFF,
    V2_HASH_SIZE = 16,
    V2_UNUSED_BITS = 2,
    LAST_SINGLE_UNIT_CHARACTER = 0xFFFF,
    TOP_BYTE_SHIFT = 56,
};

static enum rc parse_hash_version(const struct json *definition, struct partition_scheme *out,
                                  struct err *err)
{
    const struct json *version = json_get(definition, SLICE("version"));
    const struct json *kind = json_get(definition, SLICE("kind"));
    bool hierarchical = slice_is(kind->text, "MultiHash");
    if (json_is_set(kind) && !hierarchical && !slice_is(kind->text, "Hash")) {
        return err_set(err, RC_INVALID, "the partition key's kind must be Hash or MultiHash");
    }
    out->hash_version = hierarchical ? 2 : 1;
    if (json_is_set(version)) {
        if (version->type != JSON_NUMBER || (version->number != 1 && version->number != 2)) {
            return err_set(err, RC_INVALID, "the partition key's version must be 1 or 2");
        }
        out->hash_version = (unsigned)version->number;
    }
    if (hierarchical ? out->hash_version != 2 : out->path_count > 1) {
        return err_set(err, RC_INVALID,
                       "a hierarchical partition key needs the kind MultiHash and version 2");
    }
    return RC_OK;
}

enum rc partition_scheme_parse(const struct json *definition, struct arena *arena,
                               struct partition_scheme *out, struct err *err)
{
    const struct json *paths = json_get(definition, SLICE("paths"));
    if (paths->type != JSON_ARRAY || paths->count == 0 || paths->count > PARTITION_MAX_PATHS) {
        return err_set(err, RC_INVALID, "a container needs a partitionKey with 1 to %d paths",
                       PARTITION_MAX_PATHS);
    }
    out->path_count = paths->count;
    for (size_t i = 0; i < paths->count; i++) {
        if (path_parse_property(paths->items[i].text, arena, &out->paths[i], err) != RC_OK) {
            return err_wrap(err, "partition key");
        }
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (paths_equal(out->paths[i], out->paths[earlier])) {
                return err_set(err, RC_INVALID, "the partition key repeats a path");
            }
        }
    }
    return parse_hash_version(definition, out, err);
}

static enum type_tag tag_of(const struct json *value)
{
    switch (value->type) {
    case JSON_NULL:
        return TAG_NULL;
    case JSON_BOOLEAN:
        return value->boolean ? TAG_TRUE : TAG_FALSE;
    case JSON_NUMBER:
        return TAG_NUMBER;
    case JSON_STRING:
        return TAG_STRING;
    default:
        return TAG_MISSING;
    }
}

/* Minus zero equals zero in a query, so it must be in the same partition. */
static uint64_t bits_of(double number)
{
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return number == 0 ? 0 : bits;
}

struct hash_input {
    unsigned len;
    char bytes[PARTITION_MAX_VALUE_SIZE + 2];
};

static void prepare_hash_input(struct hash_input *input, const struct json *value,
                               uint8_t string_end)
{
    input->len = 0;
    input->bytes[input->len++] = (char)tag_of(value);
    if (value->type == JSON_NUMBER) {
        uint64_t bits = htole64(bits_of(value->number));
        memcpy(input->bytes + input->len, &bits, sizeof bits);
        input->len += sizeof bits;
    } else if (value->type == JSON_STRING) {
        memcpy(input->bytes + input->len, value->text.ptr, value->text.len);
        input->len += (unsigned)value->text.len;
        input->bytes[input->len++] = (char)string_end;
    }
}

static void add_byte(struct partition *out, uint64_t byte)
{
    out->bytes[out->len++] = (char)byte;
}

static void add_v2_words(struct partition *out, uint64_t high, uint64_t low)
{
    binary_store(out->bytes + out->len, high, sizeof high);
    binary_store(out->bytes + out->len + sizeof high, low, sizeof low);
    out->len += V2_HASH_SIZE;
}

static void add_v2_hash(struct partition *out, const struct json *value)
{
    struct hash_input input;
    prepare_hash_input(&input, value, V2_STRING_END);
    uint64_t hash[2];
    lmmh_x64_128(input.bytes, input.len, 0, hash);
    add_v2_words(out, hash[1] & UINT64_MAX >> V2_UNUSED_BITS, hash[0]);
}

/* Eight bits, and then seven a byte with the lowest bit saying that more follow. */
static void add_v1_number(struct partition *out, double number)
{
    uint64_t bits = sortable_bits(number);
    add_byte(out, TAG_NUMBER);
    add_byte(out, bits >> TOP_BYTE_SHIFT);
    bits <<= CHAR_BIT;
    do {
        uint64_t byte = bits >> TOP_BYTE_SHIFT & ~(uint64_t)1;
        bits <<= CHAR_BIT - 1;
        add_byte(out, byte | (bits != 0));
    } while (bits != 0);
}

static void add_v1_string(struct partition *out, struct slice text)
{
    add_byte(out, TAG_STRING);
    for (size_t i = 0; i < min_u64(text.len, V1_MAX_STRING_BYTES + 1); i++) {
        add_byte(out, (uint8_t)text.ptr[i] + 1U);
    }
    if (text.len <= V1_MAX_STRING_BYTES) {
        add_byte(out, V1_STRING_END);
    }
}

static struct slice first_v1_characters(struct slice text)
{
    size_t len = 0;
    for (size_t units = 0; len < text.len && units < V1_MAX_CHARACTERS;) {
        utf8proc_int32_t character = 0;
        len += (size_t)utf8proc_iterate((const uint8_t *)text.ptr + len,
                                        (utf8proc_ssize_t)(text.len - len), &character);
        units += character > LAST_SINGLE_UNIT_CHARACTER ? 2 : 1;
    }
    return slice_head(text, len);
}

static void add_v1_hash(struct partition *out, const struct json *whole)
{
    struct json value = *whole;
    if (value.type == JSON_STRING) {
        value.text = first_v1_characters(value.text);
    }
    struct hash_input input;
    prepare_hash_input(&input, &value, V1_STRING_END);
    uint32_t hash = 0;
    lmmh_x86_32(input.bytes, input.len, 0, &hash);
    add_v1_number(out, hash);

    if (value.type == JSON_NUMBER) {
        add_v1_number(out, value.number);
    } else if (value.type != JSON_STRING) {
        add_byte(out, tag_of(&value));
    } else {
        add_v1_string(out, value.text);
        /* Azure takes long keys that start alike for one partition, where an upsert under one key
         * would overwrite an item under another. A hash of the whole keeps them apart. */
        if (value.text.len >= V1_MAX_STRING_BYTES) {
            add_v2_hash(out, whole);
        }
    }
}

static enum rc check_value(const struct json *value, struct err *err)
{
    if (value->type == JSON_ARRAY || (value->type == JSON_OBJECT && value->count > 0)) {
        return err_set(err, RC_INVALID,
                       "a partition key must be a string, a number, a boolean or null");
    }
    if (value->type == JSON_STRING && value->text.len > PARTITION_MAX_VALUE_SIZE) {
        return err_set(err, RC_INVALID, "the partition key has %zu bytes and the limit is %d",
                       value->text.len, PARTITION_MAX_VALUE_SIZE);
    }
    return RC_OK;
}

enum rc partition_from_values(const struct partition_scheme *scheme, const struct json *values,
                              size_t count, struct partition *out, struct err *err)
{
    if (count > scheme->path_count) {
        return err_set(err, RC_INVALID,
                       "the partition key has %zu components and the container's has %zu", count,
                       scheme->path_count);
    }
    out->levels = count;
    out->len = 0;
    for (size_t i = 0; i < count; i++) {
        TRY(check_value(&values[i], err));
        if (scheme->hash_version == 1) {
            add_v1_hash(out, &values[i]);
        } else {
            add_v2_hash(out, &values[i]);
        }
    }
    return RC_OK;
}

enum rc partition_of_item(const struct partition_scheme *scheme, const struct json *item,
                          struct partition *out, struct err *err)
{
    struct json values[PARTITION_MAX_PATHS];
    for (size_t i = 0; i < scheme->path_count; i++) {
        values[i] = *path_follow(scheme->paths[i], item);
    }
    return partition_from_values(scheme, values, scheme->path_count, out, err);
}

struct partition partition_boundary(const struct partition_scheme *scheme, size_t index,
                                    size_t count)
{
    struct partition boundary = {0};
    if (index > 0 && scheme->hash_version == 1) {
        uint32_t hash = (uint32_t)(UINT32_MAX / count * index);
        add_v1_number(&boundary, hash);
    } else if (index > 0) {
        add_v2_words(&boundary, (UINT64_MAX >> V2_UNUSED_BITS) / count * index, 0);
    }
    return boundary;
}
