/* outgoing.h: the caller's messages, checked and encoded. */
#pragma once

#include "base/buffer.h"
#include "library/error.h"

/* Appends one message, or a batch if there are more. Ids that are missing are made up. */
enum hf_code outgoing_encode(struct buffer *out, const struct hf_message *messages, size_t count,
                             struct hf_error *error);

/* For a message's id, session or partition key. Accepts NULL. */
enum hf_code outgoing_check_id(const char *id, const char *what, struct hf_error *error);
