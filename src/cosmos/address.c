#include "cosmos/address.h"

#include "base/encoding.h"
#include "documents/identity.h"

static bool decode_segment(struct slice text, struct arena *arena, struct slice *out)
{
    *out = text;
    if (!slice_has_any(text, "%")) {
        return true;
    }
    struct buffer decoded = {0};
    bool valid = percent_decode(&decoded, text);
    *out = arena_copy(arena, buffer_slice(&decoded));
    buffer_free(&decoded);
    return valid;
}

enum rc address_parse(struct slice path, struct arena *arena, struct address *out, struct err *err)
{
    out->count = 0;
    for (struct slice rest = slice_trim(path, "/"); rest.len > 0; out->count++) {
        if (out->count == ADDRESS_MAX_SEGMENTS ||
            !decode_segment(slice_cut(&rest, '/'), arena, &out->segments[out->count])) {
            return err_set(err, RC_INVALID, "the path '%.*s' is malformed", SLICE_ARG(path));
        }
    }
    struct rid rid;
    out->by_rid = out->count > SEGMENT_DATABASE &&
                  (slice_is(out->segments[0], "offers") ||
                   rid_parse(out->segments[SEGMENT_DATABASE], RID_DATABASE, &rid));
    return RC_OK;
}

bool address_matches(const struct address *address, const char *pattern)
{
    for (size_t i = 0; i < address->count; i++) {
        const char *end = strchrnul(pattern, '/');
        struct slice wanted = slice_of(pattern, (size_t)(end - pattern));
        if (slice_is(wanted, "...")) {
            return true;
        }
        if (wanted.len == 0 || (*pattern != '*' && !slice_equal(wanted, address->segments[i]))) {
            return false;
        }
        pattern = *end == '/' ? end + 1 : end;
    }
    return *pattern == '\0' || *pattern == '.';
}
