/* shared_key.h: the text that a request to Blob storage signs. */
#pragma once

#include "http/message.h"

/* Appends all but the query's parameters. Follow it with each, decoded and in order of name. */
void shared_key_write_request(struct buffer *out, const struct http_message *request,
                              struct slice account);
void shared_key_write_parameter(struct buffer *out, struct slice name, struct slice value);
