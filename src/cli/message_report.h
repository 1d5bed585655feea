/* message_report.h: messages and dead letters from the operations API, for people and scripts. */
#pragma once

#include "cli/entity_call.h"

/* Prints a list, up to --limit or else `usual_limit`. As a table, it has these columns, which end
 * with NULL. */
enum rc messages_print(const struct entity_remote *entity, struct entity_call call,
                       const char *const *columns, int64_t usual_limit, struct err *err);

/* One whole message: a line for each of its members, and then its body. */
void message_describe(struct buffer *out, const struct json *message);

/* Appends the bytes of its body. */
void message_append_body(struct buffer *out, const struct json *message);

/* Appends text for a terminal, with its line breaks. */
void lines_escape(struct buffer *out, struct slice text);
