/* content.h: a message's body as bytes that a person can read and correct. */
#pragma once

#include "base/buffer.h"
#include "message/sections.h"

/* SDKs decode each kind in a way of its own. */
enum content_kind {
    CONTENT_DATA,   /* What SDKs send unless they are told otherwise. */
    CONTENT_STRING, /* An AMQP value, like the next two. */
    CONTENT_BINARY,
    CONTENT_VALUE,    /* Of any other type. It is read and corrected as JSON. */
    CONTENT_SEQUENCE, /* Likewise, as one array. */
};

struct content {
    enum content_kind kind;
    struct slice bytes; /* In the message or in the scratch buffer. */
};

/* A value that is malformed is given as it was encoded. */
struct content content_read(const struct amqp_message *message, struct buffer *scratch);

/* Appends the message with these bytes for its body, which keeps its kind. */
enum rc content_replace(struct buffer *out, const struct amqp_message *message, struct slice bytes,
                        struct err *err);

const char *content_kind_name(enum content_kind kind);
