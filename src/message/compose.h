/* compose.h: encodes a message to be sent, as Azure's SDKs do. */
#pragma once

#include "message/codes.h"
#include "json/json.h"

/* Whatever is absent or 0 is left out. */
struct message_parts {
    struct slice fields[PROPERTY_FIELDS]; /* Those that are text. */
    struct slice partition_key;
    uint64_t scheduled_ms;
    uint32_t time_to_live_ms;
    struct slice properties; /* Encoded names and values, in turn. */
    struct slice body;
};

/* Appends all but the body. */
void compose_head(struct buffer *out, const struct message_parts *parts);

/* Appends a section of a body, or one message of a batch. */
void compose_data(struct buffer *out, struct slice data);

void compose_message(struct buffer *out, const struct message_parts *parts);

/* Takes a valid member of an item's $outbox. */
void compose_outbox_record(struct buffer *out, const struct json *record);
