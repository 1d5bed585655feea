/* trees.h: builds JSON values. Members and items are copied to the arena; what they point to is
 * not.
 */
#pragma once

#include "json/json.h"

/* Undefined if the text is absent. */
static inline struct json tree_string(struct slice text)
{
    return (struct json){text.ptr ? JSON_STRING : JSON_UNDEFINED, .text = text};
}

static inline struct json tree_array(const struct json *items, size_t count, struct arena *arena)
{
    struct slice copy = arena_copy(arena, slice_of(items, count * sizeof *items));
    return (struct json){JSON_ARRAY, (uint32_t)count, .items = (void *)copy.ptr};
}

static inline struct json tree_object(const struct json_member *members, size_t count,
                                      struct arena *arena)
{
    struct slice copy = arena_copy(arena, slice_of(members, count * sizeof *members));
    return (struct json){JSON_OBJECT, (uint32_t)count, .members = (void *)copy.ptr};
}
