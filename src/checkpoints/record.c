#include "checkpoints/record.h"

#include "base/text.h"

enum {
    MIN_CONTAINER_NAME_SIZE = 3,
    MAX_CONTAINER_NAME_SIZE = 63,
    DELETE_CHARACTER = 0x7F,
    FIRST_NONCHARACTER = 0xFFFE,
    LAST_NONCHARACTER = 0xFFFF,
};

void blob_record_put(struct buffer *out, const struct blob_record *record)
{
    put_varint(out, record->version);
    put_varint(out, record->created_ms);
    put_varint(out, record->modified_ms);
    put_varint(out, record->size);
    put_varint(out, record->body_version);
    put_sized(out, record->properties);
    put_sized(out, record->metadata);
}

enum rc blob_record_decode(struct slice stored, struct blob_record *out, struct err *err)
{
    struct reader reader = {.rest = stored};
    out->version = take_varint(&reader);
    out->created_ms = take_varint(&reader);
    out->modified_ms = take_varint(&reader);
    out->size = take_varint(&reader);
    out->body_version = take_varint(&reader);
    out->properties = take_sized(&reader);
    out->metadata = take_sized(&reader);
    if (reader.failed) {
        return err_set(err, RC_CORRUPT, "the stored record of a blob or its container is damaged");
    }
    return RC_OK;
}

void pair_put(struct buffer *pairs, struct pair pair)
{
    put_sized(pairs, pair.name);
    put_sized(pairs, pair.value);
}

bool pair_take(struct slice *pairs, struct pair *out)
{
    struct reader reader = {.rest = *pairs};
    out->name = take_sized(&reader);
    out->value = take_sized(&reader);
    *pairs = reader.rest;
    return !reader.failed;
}

struct slice pair_find(struct slice pairs, struct slice name)
{
    for (struct pair pair; pair_take(&pairs, &pair);) {
        if (slice_equal_nocase(pair.name, name)) {
            return pair.value;
        }
    }
    return SLICE_NONE;
}

enum rc blob_check_container_name(struct slice name, struct err *err)
{
    bool valid = name.len >= MIN_CONTAINER_NAME_SIZE && name.len <= MAX_CONTAINER_NAME_SIZE &&
                 slice_is_alphanumeric_or(name, "-");
    for (size_t i = 0; valid && i < name.len; i++) {
        bool may_be_hyphen = i > 0 && i + 1 < name.len && name.ptr[i - 1] != '-';
        valid = name.ptr[i] == '-' ? may_be_hyphen : name.ptr[i] == ascii_lower(name.ptr[i]);
    }
    if (!valid) {
        return err_set(err, RC_INVALID,
                       "a container's name has %d to %d lower-case letters and digits, with single "
                       "hyphens between them",
                       MIN_CONTAINER_NAME_SIZE, MAX_CONTAINER_NAME_SIZE);
    }
    return RC_OK;
}

/* A list could not give the others back as they came. */
static bool is_printable(int32_t character)
{
    return character >= ' ' && character != DELETE_CHARACTER && character != FIRST_NONCHARACTER &&
           character != LAST_NONCHARACTER;
}

enum rc blob_check_name(struct slice name, struct err *err)
{
    if (name.len > BLOB_MAX_NAME_SIZE) {
        return err_set(err, RC_INVALID, "a blob's name has at most %d bytes", BLOB_MAX_NAME_SIZE);
    }
    bool valid = slice_is_utf8(name);
    while (valid && name.len > 0) {
        valid = is_printable(text_take(&name));
    }
    if (!valid) {
        return err_set(err, RC_INVALID, "a blob's name is UTF-8 without control characters");
    }
    return RC_OK;
}

static struct slice key_of(struct arena *arena, enum key_kind kind, struct slice container)
{
    struct short_key prefix = key_of_kind(CHECKPOINTS_RANGE, kind);
    return key_join(arena, key_slice(&prefix), container);
}

/* No container's name has a slash, so one container's keys never run into another's. */
static struct slice key_within(struct arena *arena, enum key_kind kind, struct slice container,
                               struct slice rest)
{
    return key_join(arena, key_join(arena, key_of(arena, kind, container), SLICE("/")), rest);
}

struct slice blob_container_key(struct arena *arena, struct slice container)
{
    return key_of(arena, KEY_BLOB_CONTAINER, container);
}

struct slice blob_record_key(struct arena *arena, struct slice container, struct slice name)
{
    return key_within(arena, KEY_BLOB_RECORD, container, name);
}

struct slice blob_body_key(struct arena *arena, struct slice container, struct slice version)
{
    return key_within(arena, KEY_BLOB_BODY, container, version);
}

struct slice blob_name_in_key(struct slice key)
{
    struct slice name = slice_after(key, KEY_PREFIX_SIZE);
    slice_cut(&name, '/');
    return name;
}
