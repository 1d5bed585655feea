/* envelope.h: what Service Bus checks in a message that is sent, and adds to one that is delivered.
 */
#pragma once

#include "broker/messaging.h"
#include "message/sections.h"

/* Checks an encoded message and appends what is to be stored: the same bytes, with a message id if
 * they had none. */
enum rc envelope_admit(struct slice encoded, struct buffer *out, struct err *err);

/* Fails unless it is null, or text within the limit of ids. */
enum rc envelope_check_id(const char *what, const struct amqp_value *id, struct err *err);

/* Each appends edits: the application properties of a map, and a dead letter's reason and
 * description, either of which may be absent. */
enum rc envelope_read_changes(const struct amqp_value *map, struct buffer *edits, struct err *err);
enum rc envelope_read_cause(struct slice reason, struct slice description, struct buffer *edits,
                            struct err *err);

enum token_place {
    TOKEN_ELSEWHERE,
    TOKEN_IN_MESSAGE /* Where there is no delivery tag, some SDKs look for it there. */
};

/* Appends the stored message with its edits, delivery count, sequence number, times and lock. */
void envelope_write_delivery(struct buffer *out, const struct delivery *delivery,
                             enum token_place token);
