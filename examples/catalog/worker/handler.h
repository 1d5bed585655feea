/* handler.h: what each event does to the database. */
#pragma once

#include "holdfast.h"

/* An hf_handler, whose context is a struct stamp. */
enum hf_code handle_message(void *context, const struct hf_message *message, struct hf_work *work,
                            struct hf_error *error);
