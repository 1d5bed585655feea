/* slice.h: a borrowed run of bytes. It owns nothing and need not end in NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A NULL ptr means "absent", which differs from present and empty. */
struct slice {
    const char *ptr;
    size_t len;
};

#define SLICE_INIT(literal)                \
    {                                      \
        "" literal, sizeof("" literal) - 1 \
    }
#define SLICE(literal) ((struct slice)SLICE_INIT(literal))
#define SLICE_NONE ((struct slice){NULL, 0})

/* The two arguments that "%.*s" takes. */
#define SLICE_ARG(s) (int)(s).len, ((s).ptr ? (s).ptr : "")

static inline struct slice slice_of(const void *ptr, size_t len)
{
    struct slice result = {(const char *)ptr, len};
    return result;
}

static inline struct slice slice_from(const char *text)
{
    return slice_of(text, text ? strlen(text) : 0);
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool slice_is(struct slice s, const char *text)
{
    return slice_equal(s, slice_from(text));
}

/* The first `len` bytes, or all of a shorter slice. */
static inline struct slice slice_head(struct slice s, size_t len)
{
    return slice_of(s.ptr, len < s.len ? len : s.len);
}

/* What follows the first `len` bytes. */
static inline struct slice slice_after(struct slice s, size_t len)
{
    size_t skipped = len < s.len ? len : s.len;
    return skipped == 0 ? s : slice_of(s.ptr + skipped, s.len - skipped);
}

static inline char ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static inline char ascii_upper(char c)
{
    return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

/* Orders by unsigned bytes, as the store orders keys. */
int slice_compare(struct slice a, struct slice b);

/* "nocase" folds ASCII letters only. */
bool slice_equal_nocase(struct slice a, struct slice b);
bool slice_is_nocase(struct slice s, const char *text);

bool slice_starts_with(struct slice s, struct slice prefix);

/* If *s starts or ends with the text, ignoring case, removes it and returns true. */
bool slice_strip_prefix(struct slice *s, const char *prefix);
bool slice_strip_suffix(struct slice *s, const char *suffix);

/* Returns what precedes the first separator, or everything, and leaves the remainder in *rest. */
struct slice slice_cut(struct slice *rest, char separator);

/* Drops every byte that is in `set` from both ends. */
struct slice slice_trim(struct slice s, const char *set);

bool slice_has_any(struct slice s, const char *set);

/* True if every byte is an ASCII letter, a digit, or in `extra`. */
bool slice_is_alphanumeric_or(struct slice s, const char *extra);

/* Accepts decimal digits only, and no overflow. */
bool slice_to_u64(struct slice s, uint64_t *out);

bool slice_is_utf8(struct slice s);
