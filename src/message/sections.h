/* sections.h: the sections of an encoded message (part 3, section 3.2). */
#pragma once

#include "base/error.h"
#include "message/decode.h"

/* Sections that the message lacks are null. Everything points into the encoded bytes. */
struct amqp_message {
    struct amqp_value header;
    struct amqp_value delivery_annotations;
    struct amqp_value annotations;
    struct amqp_value properties;
    struct amqp_value application_properties;
    struct slice body; /* Its encoded sections, and any footer. */
};

/* Checks the order and sizes of the sections. */
enum rc amqp_message_split(struct slice encoded, struct amqp_message *out, struct err *err);

/* Also checks everything inside the sections other than the body, which stays opaque. */
enum rc amqp_message_parse(struct slice encoded, struct amqp_message *out, struct err *err);

/* The first body section. */
struct amqp_value amqp_message_value(const struct amqp_message *message);
