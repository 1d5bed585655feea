/* encoding.h: bytes as text. Each function appends to `out`; decoders return false on bad input. */
#pragma once

#include "base/buffer.h"

enum {
    UUID_SIZE = 16
};

void base64_encode(struct buffer *out, struct slice bytes);
bool base64_decode(struct buffer *out, struct slice text);

/* Escapes everything but RFC 3986's unreserved characters. */
void percent_encode(struct buffer *out, struct slice bytes);

/* Leaves "+" as it is. */
bool percent_decode(struct buffer *out, struct slice text);

/* Lower case. */
void hex_encode(struct buffer *out, struct slice bytes);
bool hex_decode(struct buffer *out, struct slice text);

/* "00112233-4455-6677-8899-aabbccddeeff" */
void uuid_encode(struct buffer *out, const char bytes[UUID_SIZE]);

/* Sets the bits that RFC 9562 reserves. */
void uuid_set_version(char bytes[UUID_SIZE], unsigned version);
