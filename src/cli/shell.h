/* shell.h: text that is to be run by a POSIX shell. */
#pragma once

#include "base/buffer.h"

/* Appends the text as one word, in which nothing is expanded. */
void shell_quote(struct buffer *out, struct slice text);
