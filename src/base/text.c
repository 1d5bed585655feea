/* text.c: counting and finding characters in UTF-8. */
#include "base/text.h"

#include <utf8proc.h>

enum {
    CONTINUATION_MASK = 0xC0,
    CONTINUATION_BITS = 0x80,
};

static bool starts_character(char byte)
{
    return ((uint8_t)byte & CONTINUATION_MASK) != CONTINUATION_BITS;
}

size_t text_length(struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++) {
        count += starts_character(text.ptr[i]);
    }
    return count;
}

size_t text_offset(struct slice text, size_t count)
{
    for (size_t i = 0; i < text.len; i++) {
        if (starts_character(text.ptr[i]) && count-- == 0) {
            return i;
        }
    }
    return text.len;
}

int32_t text_take(struct slice *rest)
{
    int32_t character = (uint8_t)rest->ptr[0];
    utf8proc_ssize_t width = 1;
    if (character >= CONTINUATION_BITS) {
        width =
            utf8proc_iterate((const uint8_t *)rest->ptr, (utf8proc_ssize_t)rest->len, &character);
    }
    *rest = slice_after(*rest, width > 0 ? (size_t)width : 1);
    return character;
}

bool text_find(struct slice text, struct slice part, size_t *offset)
{
    const char *found = memmem(text.ptr, text.len, part.ptr, part.len);
    *offset = found ? (size_t)(found - text.ptr) : 0;
    return found != NULL;
}

struct slice text_last(struct slice text)
{
    size_t start = text.len - 1;
    while (start > 0 && !starts_character(text.ptr[start])) {
        start--;
    }
    return slice_after(text, start);
}

bool text_equal_nocase(struct slice a, struct slice b)
{
    while (a.len == b.len && a.len > 0) {
        int32_t from_a = text_take(&a);
        int32_t from_b = text_take(&b);
        if (from_a != from_b && utf8proc_toupper(from_a) != utf8proc_toupper(from_b)) {
            return false;
        }
    }
    return a.len == b.len;
}
