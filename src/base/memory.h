/* memory.h: allocation that never returns NULL.
 * Running out of memory ends the process: whatever was acknowledged is already durable, and every
 * size that a client controls is bounded before it gets here. Release with free(). */
#pragma once

#include "base/slice.h"

#include <stdlib.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* A zeroed object. */
#define NEW(type) ((type *)mem_zeroed(1, sizeof(type)))

#define NEVER_NULL __attribute__((returns_nonnull))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

NEVER_NULL void *mem_alloc(size_t size);
NEVER_NULL void *mem_zeroed(size_t count, size_t size);
NEVER_NULL void *mem_resize(void *block, size_t size);

/* For what a library allocated. */
NEVER_NULL void *mem_require(void *block);

/* NUL-terminated copies. */
NEVER_NULL char *mem_string(struct slice text);
NEVER_NULL PRINTF_LIKE(1) char *mem_printf(const char *format, ...);

/* As qsort wants it. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}
