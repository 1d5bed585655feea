#include "shard/keys.h"

struct slice key_join(struct arena *arena, struct slice prefix, struct slice suffix)
{
    char *key = arena_alloc(arena, prefix.len + suffix.len);
    memcpy(key, prefix.ptr, prefix.len);
    if (suffix.len > 0) {
        memcpy(key + prefix.len, suffix.ptr, suffix.len);
    }
    return slice_of(key, prefix.len + suffix.len);
}

struct key_span key_span_of(struct arena *arena, struct slice prefix)
{
    char *end = memcpy(arena_alloc(arena, prefix.len), prefix.ptr, prefix.len);
    size_t len = prefix.len;
    /* No shard's number is all ones, so some byte can be raised. */
    while ((uint8_t)end[len - 1] == UINT8_MAX) {
        len--;
    }
    end[len - 1] = (char)((uint8_t)end[len - 1] + 1);
    return (struct key_span){arena_copy(arena, prefix), slice_of(end, len)};
}
