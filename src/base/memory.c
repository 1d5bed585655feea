#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

void *mem_require(void *block)
{
    if (!block) {
        fputs("holdfast: out of memory\n", stderr);
        abort();
    }
    return block;
}

void *mem_alloc(size_t size)
{
    return mem_require(malloc(max_u64(size, 1)));
}

void *mem_zeroed(size_t count, size_t size)
{
    return mem_require(calloc(max_u64(count, 1), size));
}

void *mem_resize(void *block, size_t size)
{
    return mem_require(realloc(block, max_u64(size, 1)));
}

char *mem_string(struct slice text)
{
    char *copy = mem_alloc(text.len + 1);
    if (text.len > 0) {
        memcpy(copy, text.ptr, text.len);
    }
    copy[text.len] = '\0';
    return copy;
}

char *mem_printf(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(&text, format, arguments);
    va_end(arguments);
    return mem_require(len < 0 ? NULL : text);
}
