/* encode.h: appends AMQP values to a buffer. */
#pragma once

#include "base/encoding.h"
#include "message/decode.h"

void amqp_put_null(struct buffer *out);
void amqp_put_boolean(struct buffer *out, bool value);
void amqp_put_ubyte(struct buffer *out, uint8_t value);
void amqp_put_ushort(struct buffer *out, uint16_t value);
void amqp_put_uint(struct buffer *out, uint32_t value);
void amqp_put_ulong(struct buffer *out, uint64_t value);
void amqp_put_short(struct buffer *out, int16_t value);
void amqp_put_int(struct buffer *out, int32_t value);
void amqp_put_long(struct buffer *out, int64_t value);
void amqp_put_float(struct buffer *out, float value);
void amqp_put_double(struct buffer *out, double value);
void amqp_put_uuid(struct buffer *out, const char bytes[UUID_SIZE]);
void amqp_put_timestamp(struct buffer *out, uint64_t wall_ms);
void amqp_put_binary(struct buffer *out, struct slice bytes);
void amqp_put_string(struct buffer *out, struct slice text);
void amqp_put_symbol(struct buffer *out, struct slice text);

/* Copies a value that was decoded. A field that its list lacked becomes null. */
void amqp_put_value(struct buffer *out, const struct amqp_value *value);

/* Describes the value that is put next. */
void amqp_put_descriptor(struct buffer *out, enum amqp_descriptor descriptor);

/* Each returns a mark. Put the items, and then close it with the mark. */
size_t amqp_open_map(struct buffer *out);
size_t amqp_open_list(struct buffer *out);
size_t amqp_open_composite(struct buffer *out, enum amqp_descriptor descriptor);

/* Opens a map section with the entries of `sent`, except those under keys that the caller sets. */
size_t amqp_open_section_without(struct buffer *out, enum amqp_descriptor section,
                                 const struct amqp_value *sent, const char *const *keys,
                                 size_t count);

void amqp_close_map(struct buffer *out, size_t mark);
void amqp_close_list(struct buffer *out, size_t mark);

/* Adds nulls up to `field_count`: the protocol lets them go, but Python's SDK counts on them. */
void amqp_close_composite(struct buffer *out, size_t mark, size_t field_count);

/* An array's elements have no format codes of their own: append their contents alone. */
size_t amqp_open_array(struct buffer *out, enum amqp_code element_code);
void amqp_put_string_element(struct buffer *out, struct slice text); /* For CODE_STRING32. */
void amqp_close_array(struct buffer *out, size_t mark, size_t count);
