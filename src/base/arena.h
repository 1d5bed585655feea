/* arena.h: memory that is released all at once, at the end of a request or a commit.
 * A zeroed arena is ready. One thread uses it at a time. */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_chunk *newest;
    size_t used; /* Of the newest chunk. */
};

/* Aligned for any object, and not zeroed. */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t size);
NEVER_NULL void *arena_zeroed(struct arena *arena, size_t size);

#define ARENA_NEW(arena, type) ((type *)arena_zeroed((arena), sizeof(type)))

/* The copy is followed by a NUL that its length does not count. */
struct slice arena_copy(struct arena *arena, struct slice bytes);

/* Releases what was allocated since `before` was copied from the arena. */
void arena_rewind(struct arena *arena, struct arena before);

/* Releases everything, keeping one chunk for reuse if it is no bigger than `keep` bytes. */
void arena_reset(struct arena *arena, size_t keep);
void arena_free(struct arena *arena);
