/* envelope.h: what Service Bus checks in a message that is sent, and adds to one that is delivered.
 */
#pragma once

#include "broker/broker.h"
#include "message/sections.h"

/* The application properties that say why a message is a dead letter. */
#define DEAD_LETTER_REASON "DeadLetterReason"
#define DEAD_LETTER_DESCRIPTION "DeadLetterErrorDescription"

/* Checks an encoded message and appends what is to be stored: the same bytes, with a message id if
 * they had none. */
enum rc envelope_admit(struct slice encoded, uint64_t now_ms, struct buffer *out, struct err *err);

/* Appends the stored message with its delivery count, sequence number, times and lock. */
void envelope_write_delivery(struct buffer *out, const struct delivery *delivery);

/* A delivery's tag is its lock token in the byte order of a .NET GUID. This turns either into the
 * other. */
struct lock_token envelope_swap_token(const char *bytes);
