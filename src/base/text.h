/* text.h: valid UTF-8 as a sequence of characters, which are code points. */
#pragma once

#include "base/slice.h"

size_t text_length(struct slice text);

/* The bytes that the first `count` characters take, or all of a shorter text. */
size_t text_offset(struct slice text, size_t count);

/* Removes and returns the first character. There must be one. */
int32_t text_take(struct slice *rest);

/* Sets *offset to the byte where `part` first occurs. */
bool text_find(struct slice text, struct slice part, size_t *offset);

/* The bytes of the last character. There must be one. */
struct slice text_last(struct slice text);

/* Ignores case in every script, where both cases of a letter take as many bytes. */
bool text_equal_nocase(struct slice a, struct slice b);
