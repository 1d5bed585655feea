/* sample_message.h: a message with a property of every type, for rules to work on. */
#pragma once

#include "filter/rule.h"

struct sample_message {
    struct buffer encoded;
    struct amqp_message message;
    struct amqp_value fields[PROPERTY_FIELDS];
    struct arena arena;
    struct rule_subject subject;
};

/* Appends the sample, which was enqueued at 2024-03-01T12:00:00Z to live for an hour. */
void sample_message_write(struct buffer *out);

/* Makes `subject` from `encoded`. The sample must then stay where it is. */
void sample_message_open(struct sample_message *sample);

void sample_message_free(struct sample_message *sample);

/* Appends a map entry whose value is given in hexadecimal. */
void put_hex_entry(struct buffer *out, const char *name, const char *hex);
void put_text_entry(struct buffer *out, const char *name, struct slice text);
