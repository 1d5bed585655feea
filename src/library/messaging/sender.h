/* sender.h: sends what has been encoded already. */
#pragma once

#include "library/error.h"

/* `format` is 0 for one message, or AMQP_FORMAT_BATCH. */
enum hf_code sender_send_encoded(struct hf_sender *sender, uint32_t format, struct slice encoded,
                                 struct hf_error *error);
