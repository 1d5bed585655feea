#include "cli/shell.h"

/* Inside single quotes a shell gives meaning to nothing but the quote itself. */
void shell_quote(struct buffer *out, struct slice text)
{
    buffer_byte(out, '\'');
    for (size_t i = 0; i < text.len; i++) {
        buffer_append(out, text.ptr[i] == '\'' ? SLICE("'\\''") : slice_of(text.ptr + i, 1));
    }
    buffer_byte(out, '\'');
}
