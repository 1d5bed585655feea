#include "letters/view.h"

#include "message/edits.h"
#include "message/json_values.h"

enum {
    BRIEF_BODY_SIZE = 256,
    UTF8_CONTINUATION_MASK = 0xC0,
    UTF8_CONTINUATION = 0x80,
    /* JSON takes six bytes for each, so a body with more is given in base64. */
    MAX_CONTROL_CHARACTERS = 64 * 1024
};

static const struct {
    const char *name;
    unsigned field;
} shown_fields[] = {
    {"messageId", PROPERTY_MESSAGE_ID}, {"contentType", PROPERTY_CONTENT_TYPE},
    {"subject", PROPERTY_SUBJECT},      {"correlationId", PROPERTY_CORRELATION_ID},
    {"sessionId", PROPERTY_GROUP_ID},   {"to", PROPERTY_TO},
    {"replyTo", PROPERTY_REPLY_TO},     {"replyToSessionId", PROPERTY_REPLY_TO_GROUP_ID},
};

static struct amqp_message split(struct slice encoded)
{
    struct amqp_message message;
    struct err checked_when_sent;
    amqp_message_split(encoded, &message, &checked_when_sent);
    return message;
}

static struct slice text_or_empty(const struct amqp_value *value)
{
    return amqp_text(value).ptr ? value->bytes : SLICE("");
}

static struct slice cause_of(const struct delivery *letter, const char *name)
{
    struct amqp_value value;
    if (!edits_find_property(letter->entry.edits, name, &value)) {
        struct amqp_message stored = split(letter->message);
        value = amqp_lookup(&stored.application_properties, name);
    }
    return text_or_empty(&value);
}

bool entry_tells_reason(const struct entry *entry, struct slice *out)
{
    struct amqp_value value = {0};
    bool tells = edits_find_property(entry->edits, DEAD_LETTER_REASON, &value);
    *out = text_or_empty(&value);
    return tells;
}

struct slice letter_reason(const struct delivery *letter)
{
    return cause_of(letter, DEAD_LETTER_REASON);
}

void letter_remove_cause(struct buffer *edits)
{
    edits_remove_property(edits, SLICE(DEAD_LETTER_REASON));
    edits_remove_property(edits, SLICE(DEAD_LETTER_DESCRIPTION));
}

static bool is_letter(const struct message_view *view)
{
    return view->delivery->entry.subqueue != SUBQUEUE_ACTIVE;
}

void view_read(struct message_view *view, const struct delivery *delivery)
{
    view->delivery = delivery;
    view->stored = split(delivery->message);
    buffer_set(&view->edits, delivery->entry.edits);
    if (is_letter(view)) {
        letter_remove_cause(&view->edits);
    }
    view->edited.len = 0;
    edits_write_properties(&view->edited, &view->stored, buffer_slice(&view->edits));
    struct amqp_message edited = split(buffer_slice(&view->edited));
    struct amqp_value key = amqp_lookup(&view->stored.annotations, ANNOTATION_PARTITION_KEY);
    amqp_fields(&edited.properties, view->fields, PROPERTY_FIELDS);
    view->properties = edited.application_properties;
    view->partition_key = amqp_text(&key);
    view->content = content_read(&view->stored, &view->joined_body);
}

void view_free(struct message_view *view)
{
    buffer_free(&view->edits);
    buffer_free(&view->edited);
    buffer_free(&view->joined_body);
    buffer_free(&view->scratch);
}

/* Searching */

/* A NUL keeps a match from spanning two values. */
static void add_searchable(struct buffer *out, const struct amqp_value *value)
{
    if (value->type != AMQP_NULL) {
        amqp_write_text(out, value);
        buffer_byte(out, '\0');
    }
}

bool view_mentions(struct message_view *view, struct slice text)
{
    struct buffer *all = &view->scratch;
    buffer_set(all, view->content.bytes);
    buffer_byte(all, '\0');
    for (size_t i = 0; i < COUNT_OF(shown_fields); i++) {
        add_searchable(all, &view->fields[shown_fields[i].field]);
    }
    struct amqp_items items = amqp_items_of(&view->properties);
    for (struct amqp_value item; amqp_next(&items, &item);) {
        add_searchable(all, &item);
    }
    struct slice others[] = {view->partition_key, letter_reason(view->delivery),
                             cause_of(view->delivery, DEAD_LETTER_DESCRIPTION)};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        buffer_append(all, others[i]);
        buffer_byte(all, '\0');
    }
    char *bytes = all->data;
    size_t size = all->len;
    for (size_t i = 0; i < size; i++) {
        bytes[i] = ascii_lower(bytes[i]);
    }
    return memmem(bytes, size, text.ptr, text.len) != NULL;
}

/* JSON */

static void write_text(struct buffer *out, const char *name, struct slice text)
{
    if (text.ptr) {
        json_write_name(out, name);
        json_write_string(out, text);
    }
}

static void write_number(struct buffer *out, const char *name, uint64_t number)
{
    json_write_name(out, name);
    buffer_decimal(out, number);
}

static void write_time(struct buffer *out, const char *name, uint64_t wall_ms)
{
    json_write_name(out, name);
    amqp_write_json(out, &(struct amqp_value){AMQP_TIMESTAMP, .number = wall_ms});
}

static void write_base64(struct buffer *out, const char *name, struct slice bytes)
{
    json_write_name(out, name);
    amqp_write_json(out, &(struct amqp_value){AMQP_BINARY, .bytes = bytes});
}

static void write_entry(struct buffer *out, const struct entry *entry)
{
    static const char *const states[MESSAGE_STATES] = {"active", "deferred", "scheduled"};
    write_time(out, "enqueuedTime", entry->enqueued_ms);
    write_text(out, "state", slice_from(states[entry->state]));
    write_number(out, "deliveryCount", entry->deliveries);
    if (entry->state == MESSAGE_SCHEDULED) {
        write_time(out, "scheduledTime", entry->timer_ms);
    }
    if (entry->resubmissions > 0) {
        write_number(out, "resubmitCount", entry->resubmissions);
    }
    write_text(out, "deadLetterSource", entry->dead_letter_source);
}

static void write_fields(struct buffer *out, struct message_view *view)
{
    for (size_t i = 0; i < COUNT_OF(shown_fields); i++) {
        const struct amqp_value *field = &view->fields[shown_fields[i].field];
        if (field->type != AMQP_NULL) {
            view->scratch.len = 0;
            amqp_write_text(&view->scratch, field);
            write_text(out, shown_fields[i].name, buffer_slice(&view->scratch));
        }
    }
    write_text(out, "partitionKey", view->partition_key);
    json_write_name(out, "properties");
    amqp_write_json(out, view->properties.type == AMQP_MAP ? &view->properties
                                                           : &(struct amqp_value){AMQP_MAP});
}

static bool is_text(struct slice bytes)
{
    size_t controls = 0;
    for (size_t i = 0; bytes.len > MAX_CONTROL_CHARACTERS && i < bytes.len; i++) {
        uint8_t byte = (uint8_t)bytes.ptr[i];
        controls += byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t';
    }
    return bytes.len == 0 || (controls <= MAX_CONTROL_CHARACTERS &&
                              !memchr(bytes.ptr, '\0', bytes.len) && slice_is_utf8(bytes));
}

/* It does not end inside a character. */
static struct slice start_of(struct slice bytes)
{
    size_t len = min_u64(bytes.len, BRIEF_BODY_SIZE);
    size_t shortest = len - min_u64(len, sizeof(uint32_t) - 1);
    while (len < bytes.len && len > shortest &&
           (bytes.ptr[len] & UTF8_CONTINUATION_MASK) == UTF8_CONTINUATION) {
        len--;
    }
    return slice_head(bytes, len);
}

static void write_body(struct buffer *out, struct content content, enum view_detail detail)
{
    struct slice shown = detail == DETAIL_BRIEF ? start_of(content.bytes) : content.bytes;
    write_text(out, "bodyType", slice_from(content_kind_name(content.kind)));
    write_number(out, "bodySize", content.bytes.len);
    if (is_text(shown)) {
        write_text(out, "body", shown.ptr ? shown : SLICE(""));
    } else {
        write_base64(out, "bodyBase64", shown);
    }
    json_write_name(out, "bodyTruncated");
    buffer_text(out, shown.len < content.bytes.len ? "true" : "false");
}

void view_write_json(struct buffer *out, struct message_view *view, enum view_detail detail)
{
    const struct entry *entry = &view->delivery->entry;
    buffer_byte(out, '{');
    write_number(out, "sequenceNumber", entry->sequence);
    if (is_letter(view)) {
        write_text(out, "reason", letter_reason(view->delivery));
        write_text(out, "description", cause_of(view->delivery, DEAD_LETTER_DESCRIPTION));
    }
    write_entry(out, entry);
    write_fields(out, view);
    write_body(out, view->content, detail);
    if (detail == DETAIL_EXACT) {
        view->scratch.len = 0;
        edits_write_message(&view->scratch, &view->stored, entry->edits);
        write_base64(out, "amqpBase64", buffer_slice(&view->scratch));
    }
    buffer_byte(out, '}');
}
