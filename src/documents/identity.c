#include "documents/identity.h"

#include "base/encoding.h"

#include <endian.h>

/* A child id, from the top: kind (4 bits), number (48), member (4), range ordinal (8). */
enum {
    NUMBER_SHIFT = ORDINAL_BITS + MEMBER_BITS,
    KIND_SHIFT = 60,
    KIND_CONFLICT = 4,
    KIND_RANGE = 5,
};

static const uint64_t BELOW_KIND = ((uint64_t)1 << KIND_SHIFT) - 1;

/* Sets a container apart from a user. */
static const uint32_t CONTAINER_BIT = (uint32_t)1 << 31;

struct rid_bytes {
    uint32_t database;
    uint32_t container;
    uint64_t child;
};

uint64_t rid_child_of_item(struct version_name created, uint32_t range_ordinal)
{
    uint64_t member = origin_member(created.origin);
    return (created.number << NUMBER_SHIFT | member << ORDINAL_BITS | range_ordinal) & BELOW_KIND;
}

uint64_t rid_child_of_conflict(struct version_name loser, uint32_t range_ordinal)
{
    return (uint64_t)KIND_CONFLICT << KIND_SHIFT | rid_child_of_item(loser, range_ordinal);
}

uint64_t rid_child_of_range(uint32_t range_ordinal)
{
    return (uint64_t)KIND_RANGE << KIND_SHIFT | (range_ordinal + 1);
}

static void replace_all(char *text, size_t len, char from, char to)
{
    for (size_t i = 0; i < len; i++) {
        if (text[i] == from) {
            text[i] = to;
        }
    }
}

void rid_write(struct buffer *out, struct rid rid, enum rid_level level)
{
    struct rid_bytes bytes = {
        .database = htole32(rid.database),
        .container = htobe32(rid.is_user ? rid.container : rid.container | CONTAINER_BIT),
        .child = htole64(rid.child),
    };
    size_t start = out->len;
    base64_encode(out, slice_of(&bytes, level));
    replace_all(out->data + start, out->len - start, '/', '-');
}

bool rid_parse(struct slice text, enum rid_level level, struct rid *out)
{
    char standard[2 * RID_CHILD];
    if (text.len > sizeof standard || text.len == 0 ||
        (level != RID_OFFER && text.ptr[text.len - 1] != '=')) {
        return false;
    }
    memcpy(standard, text.ptr, text.len);
    replace_all(standard, text.len, '-', '/');

    struct buffer decoded = {0};
    struct rid_bytes bytes = {0};
    bool valid = base64_decode(&decoded, slice_of(standard, text.len)) && decoded.len == level;
    if (valid) {
        memcpy(&bytes, decoded.data, decoded.len);
    }
    buffer_free(&decoded);
    out->database = le32toh(bytes.database);
    out->container = be32toh(bytes.container) & ~CONTAINER_BIT;
    out->is_user = !(be32toh(bytes.container) & CONTAINER_BIT);
    out->child = le64toh(bytes.child);
    return valid;
}

void etag_write(struct buffer *out, struct version_name name, uint32_t range)
{
    char bytes[UUID_SIZE];
    binary_store(bytes, name.origin, sizeof name.origin);
    binary_store(bytes + sizeof name.origin, range, sizeof range);
    binary_store(bytes + sizeof name.origin + sizeof range, name.number, sizeof name.number);
    uuid_encode(out, bytes);
}

bool etag_matches(struct slice condition, struct version_name name, uint32_t range)
{
    struct buffer etag = {0};
    etag_write(&etag, name, range);
    bool matches =
        slice_is(condition, "*") || slice_equal(slice_trim(condition, "\""), buffer_slice(&etag));
    buffer_free(&etag);
    return matches;
}

bool precondition_holds(struct precondition precondition, struct version_name name, uint32_t range)
{
    if (precondition.if_match.len > 0 && !etag_matches(precondition.if_match, name, range)) {
        return false;
    }
    return precondition.if_none_match.len == 0 ||
           !etag_matches(precondition.if_none_match, name, range);
}
