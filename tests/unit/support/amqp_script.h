/* amqp_script.h: frames as text, for tests that play a peer which our own client would never be.
 * A frame is a performative's name and its fields, such as "detach 0 T". A field is a number,
 * T or F, _ for null, 'string, :symbol, #binary (with . for NUL), or @accepted. */
#pragma once

#include "base/buffer.h"

struct script_frame {
    const char *text;
    uint16_t channel;
    struct slice payload;
};

void script_write(struct buffer *out, struct script_frame frame);

/* Appends each frame as text and then "; ". Nulls at the end, descriptions of errors and the
 * contents of binaries are left out; a payload shows as its size, such as "+12". */
void script_describe(struct buffer *out, struct slice frames);
