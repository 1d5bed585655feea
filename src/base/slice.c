#include "base/slice.h"

#include <ctype.h>
#include <utf8proc.h>

enum {
    DECIMAL_BASE = 10
};

int slice_compare(struct slice a, struct slice b)
{
    size_t shared = a.len < b.len ? a.len : b.len;
    int order = shared == 0 ? 0 : memcmp(a.ptr, b.ptr, shared);
    if (order != 0) {
        return order;
    }
    return (a.len > b.len) - (a.len < b.len);
}

bool slice_equal_nocase(struct slice a, struct slice b)
{
    if (a.len != b.len) {
        return false;
    }
    for (size_t i = 0; i < a.len; i++) {
        if (ascii_lower(a.ptr[i]) != ascii_lower(b.ptr[i])) {
            return false;
        }
    }
    return true;
}

bool slice_is_nocase(struct slice s, const char *text)
{
    return slice_equal_nocase(s, slice_from(text));
}

bool slice_starts_with(struct slice s, struct slice prefix)
{
    return slice_equal(slice_head(s, prefix.len), prefix);
}

bool slice_strip_prefix(struct slice *s, const char *prefix)
{
    size_t len = strlen(prefix);
    if (!slice_is_nocase(slice_head(*s, len), prefix)) {
        return false;
    }
    *s = slice_after(*s, len);
    return true;
}

bool slice_strip_suffix(struct slice *s, const char *suffix)
{
    size_t len = strlen(suffix);
    if (s->len < len || !slice_is_nocase(slice_after(*s, s->len - len), suffix)) {
        return false;
    }
    s->len -= len;
    return true;
}

struct slice slice_cut(struct slice *rest, char separator)
{
    const char *found = rest->len == 0 ? NULL : memchr(rest->ptr, separator, rest->len);
    struct slice before = found ? slice_head(*rest, (size_t)(found - rest->ptr)) : *rest;
    *rest = slice_after(*rest, before.len + 1);
    return before;
}

static bool in_set(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

struct slice slice_trim(struct slice s, const char *set)
{
    while (s.len > 0 && in_set(s.ptr[0], set)) {
        s = slice_after(s, 1);
    }
    while (s.len > 0 && in_set(s.ptr[s.len - 1], set)) {
        s.len--;
    }
    return s;
}

bool slice_has_any(struct slice s, const char *set)
{
    for (; s.len > 0 && *set != '\0'; set++) {
        if (memchr(s.ptr, *set, s.len)) {
            return true;
        }
    }
    return false;
}

bool slice_is_alphanumeric_or(struct slice s, const char *extra)
{
    for (size_t i = 0; i < s.len; i++) {
        unsigned char byte = (unsigned char)s.ptr[i];
        if (!(isascii(byte) && isalnum(byte)) && !in_set(s.ptr[i], extra)) {
            return false;
        }
    }
    return true;
}

bool slice_to_u64(struct slice s, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < s.len; i++) {
        if (!isdigit((unsigned char)s.ptr[i]) ||
            __builtin_mul_overflow(value, DECIMAL_BASE, &value) ||
            __builtin_add_overflow(value, s.ptr[i] - '0', &value)) {
            return false;
        }
    }
    *out = value;
    return s.len > 0;
}

bool slice_is_utf8(struct slice s)
{
    while (s.len > 0) {
        utf8proc_int32_t code_point;
        utf8proc_ssize_t width = 1;
        if (!isascii(s.ptr[0])) {
            width = utf8proc_iterate((const uint8_t *)s.ptr, (utf8proc_ssize_t)s.len, &code_point);
        }
        if (width < 0) {
            return false;
        }
        s = slice_after(s, (size_t)width);
    }
    return true;
}
