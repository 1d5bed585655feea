#include "base/arena.h"

#include <stdalign.h>

static const size_t FIRST_CHUNK_SIZE = 4 * KIB;
static const size_t MAX_CHUNK_SIZE = MIB;

struct arena_chunk {
    struct arena_chunk *older;
    size_t size;
    max_align_t bytes[];
};

static void add_chunk(struct arena *arena, size_t needed)
{
    size_t usual = arena->newest ? arena->newest->size * 2 : FIRST_CHUNK_SIZE;
    size_t size = max_u64(needed, min_u64(usual, MAX_CHUNK_SIZE));
    struct arena_chunk *chunk = mem_alloc(sizeof *chunk + size);
    chunk->older = arena->newest;
    chunk->size = size;
    arena->newest = chunk;
    arena->used = 0;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size_t padded = size + -size % alignof(max_align_t);
    if (!arena->newest || padded > arena->newest->size - arena->used) {
        add_chunk(arena, padded);
    }
    void *block = (char *)arena->newest->bytes + arena->used;
    arena->used += padded;
    return block;
}

void *arena_zeroed(struct arena *arena, size_t size)
{
    return memset(arena_alloc(arena, size), 0, size);
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    char *copy = arena_alloc(arena, bytes.len + 1);
    if (bytes.len > 0) {
        memcpy(copy, bytes.ptr, bytes.len);
    }
    copy[bytes.len] = '\0';
    return slice_of(copy, bytes.len);
}

static void free_chunks(struct arena_chunk *chunk, const struct arena_chunk *first_kept)
{
    while (chunk != first_kept) {
        struct arena_chunk *older = chunk->older;
        free(chunk);
        chunk = older;
    }
}

void arena_rewind(struct arena *arena, struct arena before)
{
    struct arena_chunk *chunk = arena->newest;
    *arena = before;
    /* Keeping a chunk that is bigger than the last spares the same work a malloc next time. */
    if (chunk && (!before.newest || chunk->size > before.newest->size)) {
        *arena = (struct arena){.newest = chunk};
        chunk = chunk->older;
        arena->newest->older = before.newest;
    }
    free_chunks(chunk, before.newest);
}

void arena_reset(struct arena *arena, size_t keep)
{
    struct arena_chunk *chunk = arena->newest;
    *arena = (struct arena){0};
    if (chunk && chunk->size <= keep) {
        arena->newest = chunk;
        chunk = chunk->older;
        arena->newest->older = NULL;
    }
    free_chunks(chunk, NULL);
}

void arena_free(struct arena *arena)
{
    arena_reset(arena, 0);
}
