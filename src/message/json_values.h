/* json_values.h: AMQP values as JSON, and back. */
#pragma once

#include "message/decode.h"
#include "json/json.h"

/* Takes a well-formed value. What JSON has no type for becomes a string: a time in ISO 8601, a UUID
 * in its usual form, and bytes in base64. Of a map's equal keys, the first counts. */
void amqp_write_json(struct buffer *out, const struct amqp_value *value);

/* The same as the contents of a string, but that text is appended as it is. */
void amqp_write_text(struct buffer *out, const struct amqp_value *value);

/* A whole number becomes a long, and any other a double. */
void amqp_put_json(struct buffer *out, const struct json *value);
