/* continuation.c: base64 of a format number, the fields, and a checksum that catches damage.
 * It is not tied to the query's text, because .NET resumes ORDER BY with another filter. */
#include "query/continuation.h"

#include "base/binary.h"
#include "base/encoding.h"

#include <xxhash.h>

enum {
    FORMAT = 1,
    CHECKSUM_SIZE = 4,
    TIME_SIZE = 6,
};

static uint32_t checksum(struct slice bytes)
{
    return XXH32(bytes.ptr, bytes.len, 0);
}

void continuation_write(struct buffer *out, const struct continuation *continuation)
{
    struct buffer bytes = {0};
    buffer_byte(&bytes, FORMAT);
    buffer_byte(&bytes, continuation->gathered);
    put_sized(&bytes, continuation->position);
    put_varint(&bytes, continuation->skip);
    put_varint(&bytes, continuation->passed);
    put_fixed(&bytes, continuation->first_page_ms, TIME_SIZE);
    put_sized(&bytes, continuation->last_row);
    put_varint(&bytes, continuation->leftover);
    put_fixed(&bytes, checksum(buffer_slice(&bytes)), CHECKSUM_SIZE);
    base64_encode(out, buffer_slice(&bytes));
    buffer_free(&bytes);
}

bool continuation_parse(struct slice text, struct arena *arena, struct continuation *out)
{
    struct buffer decoded = {0};
    bool is_base64 = base64_decode(&decoded, text);
    struct slice bytes = arena_copy(arena, buffer_slice(&decoded));
    buffer_free(&decoded);

    struct reader reader = {.rest = bytes};
    bool is_known_format = take_fixed(&reader, 1) == FORMAT;
    out->gathered = take_fixed(&reader, 1) != 0;
    out->position = take_sized(&reader);
    out->skip = take_varint(&reader);
    out->passed = take_varint(&reader);
    out->first_page_ms = take_fixed(&reader, TIME_SIZE);
    out->last_row = take_sized(&reader);
    out->leftover = take_varint(&reader);
    uint32_t expected = checksum(slice_head(bytes, bytes.len - reader.rest.len));
    bool is_intact = take_fixed(&reader, CHECKSUM_SIZE) == expected;
    return is_base64 && is_known_format && is_intact && !reader.failed && reader.rest.len == 0;
}
