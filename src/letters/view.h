/* view.h: a message as an operator sees it: with its edits made, searchable, and as JSON. */
#pragma once

#include "broker/messaging.h"
#include "message/content.h"

/* Zero it once, and use it for one message after another. It borrows the latest. */
struct message_view {
    const struct delivery *delivery;
    struct amqp_message stored;
    struct amqp_value fields[PROPERTY_FIELDS];
    struct amqp_value properties; /* Of a dead letter, without its cause. */
    struct slice partition_key;
    struct content content;

    struct buffer edits;
    struct buffer edited;
    struct buffer joined_body;
    struct buffer scratch;
};

void view_read(struct message_view *view, const struct delivery *delivery);
void view_free(struct message_view *view);

/* Whether the text, which is in lower case, is in an id, the subject, the cause, a property or the
 * body. The case of ASCII letters does not matter. */
bool view_mentions(struct message_view *view, struct slice text);

enum view_detail {
    DETAIL_BRIEF, /* With only the start of its body. */
    DETAIL_WHOLE,
    DETAIL_EXACT /* Also encoded in AMQP, whose types JSON cannot keep. */
};

void view_write_json(struct buffer *out, struct message_view *view, enum view_detail detail);

/* False if only its body can tell. A letter that was given no reason has an empty one. */
bool entry_tells_reason(const struct entry *entry, struct slice *out);

/* It needs the body only where entry_tells_reason does not. */
struct slice letter_reason(const struct delivery *letter);

/* Appends the edits that take a dead letter's reason and description away. */
void letter_remove_cause(struct buffer *edits);
