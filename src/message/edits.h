/* edits.h: changes to a message, kept beside it so that the message itself is stored only once.
 * Edits are bytes that these functions append. Of two edits to one thing, the later counts. */
#pragma once

#include "message/sections.h"

/* Each starts an edit. Follow it by putting exactly one value. */
void edits_set_property(struct buffer *edits, struct slice name);
void edits_set_field(struct buffer *edits, unsigned field); /* Such as PROPERTY_SUBJECT. */

void edits_remove_property(struct buffer *edits, struct slice name);
void edits_set_cause(struct buffer *edits, struct slice reason,
                     struct slice description); /* Of a dead letter. */
void edits_set_time_to_live(struct buffer *edits, uint64_t ms);

/* Appends both, without those that a later one overrides. */
void edits_merge(struct buffer *out, struct slice earlier, struct slice later);

/* Each is true if the edits set it, and otherwise leaves the result as it is. */
bool edits_find_field(struct slice edits, unsigned field, struct amqp_value *value);
bool edits_find_property(struct slice edits, const char *name,
                         struct amqp_value *value); /* Null if they remove it. */
bool edits_find_time_to_live(struct slice edits, uint64_t *ms);

/* Appends the properties and the application properties of the message, as edited. */
void edits_write_properties(struct buffer *out, const struct amqp_message *message,
                            struct slice edits);

/* Appends the whole message, as edited. */
void edits_write_message(struct buffer *out, const struct amqp_message *message,
                         struct slice edits);
