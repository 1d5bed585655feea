#include "shard/keys.h"

enum shard_use shard_use_of(uint32_t shard)
{
    switch (shard) {
    case SHARD_CATALOG:
        return SHARD_FOR_CATALOG;
    case SHARD_CHECKPOINTS:
        return SHARD_FOR_CHECKPOINTS;
    case SHARD_KEYS:
        return SHARD_FOR_KEYS;
    case SHARD_AUDIT:
        return SHARD_FOR_AUDIT;
    case SHARD_NAMESPACE_DIRECTORY:
        return SHARD_FOR_DIRECTORY;
    default:
        if (shard == SHARD_DEFAULT_NAMESPACE || shard >= SHARD_FIRST_FOR_NAMESPACES) {
            return SHARD_FOR_NAMESPACE;
        }
        return shard < SHARD_FIRST_FOR_EVENTS ? SHARD_FOR_ITEMS : SHARD_FOR_EVENTS;
    }
}

const char *shard_use_name(enum shard_use use)
{
    static const char *const names[] = {
        [SHARD_FOR_CATALOG] = "catalog",
        [SHARD_FOR_NAMESPACE] = "namespace",
        [SHARD_FOR_ITEMS] = "items",
        [SHARD_FOR_EVENTS] = "events",
        [SHARD_FOR_CHECKPOINTS] = "checkpoints",
        [SHARD_FOR_KEYS] = "keys",
        [SHARD_FOR_AUDIT] = "audit",
        [SHARD_FOR_DIRECTORY] = "directory",
    };
    return names[use];
}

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
