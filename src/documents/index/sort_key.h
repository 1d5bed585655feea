/* sort_key.h: JSON values as bytes that sort as the values do. No key starts another.
 * Arrays are all alike, and so are objects. */
#pragma once

#include "documents/path.h"

/* Appends at most about `limit` bytes of the key: enough to fill a key that is cut to that size. */
void sort_key_put(struct buffer *out, const struct json *value, size_t limit);

/* What the keys of all values of a type start with, and of all strings with a prefix. */
void sort_key_put_type(struct buffer *out, enum json_type type);
void sort_key_put_prefix(struct buffer *out, struct slice prefix, size_t limit);

/* One part of a key on several paths. A descending part sorts the other way. */
void sort_key_put_part(struct buffer *out, const struct json *value, bool descending, size_t limit);

static inline enum json_type sort_key_type(struct slice key)
{
    return (enum json_type)key.ptr[0];
}
