#include "servicebus/envelope.h"

#include "base/random.h"
#include "base/text.h"
#include "message/edits.h"
#include "message/encode.h"

enum rc envelope_check_id(const char *what, const struct amqp_value *id, struct err *err)
{
    struct slice text = amqp_text(id);
    if (id->type != AMQP_NULL && !text.ptr) {
        return err_set(err, RC_INVALID, "%s must be text", what);
    }
    if (text.len > MAX_ID_CHARACTERS &&
        (!slice_is_utf8(text) || text_length(text) > MAX_ID_CHARACTERS)) {
        return err_set(err, RC_INVALID, "%s may have %d characters", what, MAX_ID_CHARACTERS);
    }
    return RC_OK;
}

static enum rc check_ids(const struct amqp_message *message, const struct amqp_value *fields,
                         struct err *err)
{
    const struct amqp_value *id = &fields[PROPERTY_MESSAGE_ID];
    struct amqp_value key = amqp_lookup(&message->annotations, ANNOTATION_PARTITION_KEY);
    if (amqp_text(id).ptr) {
        TRY(envelope_check_id("a message's id", id, err));
    } else if (id->bytes.len > MAX_ID_CHARACTERS) {
        return err_set(err, RC_INVALID, "a message's id may have %d bytes", MAX_ID_CHARACTERS);
    }
    TRY(envelope_check_id("a message's SessionId", &fields[PROPERTY_GROUP_ID], err));
    return envelope_check_id("a message's PartitionKey", &key, err);
}

/* The JavaScript SDK keeps track of locks by message id. */
static void put_properties_with_new_id(struct buffer *out, const struct amqp_value *fields)
{
    char id[UUID_SIZE];
    random_fill(id, sizeof id);
    struct buffer text = {0};
    hex_encode(&text, slice_of(id, sizeof id));
    size_t mark = amqp_open_composite(out, AMQP_PROPERTIES);
    amqp_put_string(out, buffer_slice(&text));
    for (size_t i = PROPERTY_MESSAGE_ID + 1; i < PROPERTY_FIELDS; i++) {
        amqp_put_value(out, &fields[i]);
    }
    amqp_close_composite(out, mark, PROPERTY_FIELDS);
    buffer_free(&text);
}

enum rc envelope_admit(struct slice encoded, struct buffer *out, struct err *err)
{
    struct amqp_message message;
    struct amqp_value properties[PROPERTY_FIELDS];
    TRY(amqp_message_parse(encoded, &message, err));
    amqp_fields(&message.properties, properties, PROPERTY_FIELDS);
    TRY(check_ids(&message, properties, err));
    struct amqp_value due = amqp_lookup(&message.annotations, ANNOTATION_SCHEDULED_TIME);
    if (due.type != AMQP_NULL && due.type != AMQP_TIMESTAMP) {
        return err_set(err, RC_INVALID, ANNOTATION_SCHEDULED_TIME " must be a timestamp");
    }
    if (properties[PROPERTY_MESSAGE_ID].type != AMQP_NULL) {
        buffer_append(out, encoded);
        return RC_OK;
    }
    buffer_append(out, message.header.encoded);
    buffer_append(out, message.delivery_annotations.encoded);
    buffer_append(out, message.annotations.encoded);
    put_properties_with_new_id(out, properties);
    buffer_append(out, message.application_properties.encoded);
    buffer_append(out, message.body);
    return RC_OK;
}

enum rc envelope_read_changes(const struct amqp_value *map, struct buffer *edits, struct err *err)
{
    if ((map->type != AMQP_MAP && map->type != AMQP_NULL) || !amqp_is_well_formed(map)) {
        return err_set(err, RC_INVALID, "the properties given with a settlement are malformed");
    }
    struct amqp_items items = amqp_items_of(map);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        if (!amqp_text(&key).ptr || amqp_has_items(&value)) {
            return err_set(err, RC_INVALID,
                           "a property needs text for its name, and a single value: '%.*s'",
                           SLICE_ARG(amqp_text(&key)));
        }
        /* SDKs send these two even when they were not given. */
        bool is_cause =
            slice_is(key.bytes, DEAD_LETTER_REASON) || slice_is(key.bytes, DEAD_LETTER_DESCRIPTION);
        if (!is_cause || value.type != AMQP_NULL) {
            edits_set_property(edits, key.bytes);
            amqp_put_value(edits, &value);
        }
    }
    return RC_OK;
}

static void set_text_if_present(struct buffer *edits, const char *name, struct slice text)
{
    if (text.ptr) {
        edits_set_property(edits, slice_from(name));
        amqp_put_string(edits, text);
    }
}

enum rc envelope_read_cause(struct slice reason, struct slice description, struct buffer *edits,
                            struct err *err)
{
    if (!slice_is_utf8(reason) || !slice_is_utf8(description)) {
        return err_set(err, RC_INVALID, "a dead letter's reason and description must be UTF-8");
    }
    set_text_if_present(edits, DEAD_LETTER_REASON, reason);
    set_text_if_present(edits, DEAD_LETTER_DESCRIPTION, description);
    return RC_OK;
}

static void put_header(struct buffer *out, const struct amqp_value *sent, const struct entry *entry)
{
    struct amqp_value fields[HEADER_DELIVERY_COUNT];
    amqp_fields(sent, fields, COUNT_OF(fields));
    size_t mark = amqp_open_composite(out, AMQP_HEADER);
    amqp_put_value(out, &fields[HEADER_DURABLE]);
    amqp_put_value(out, &fields[HEADER_PRIORITY]);
    if (entry->expires_ms != NEVER) {
        amqp_put_uint(out, (uint32_t)min_u64(entry->expires_ms - entry->enqueued_ms, UINT32_MAX));
    } else if (entry->state == MESSAGE_SCHEDULED) {
        amqp_put_value(out, &fields[HEADER_TTL]);
    } else {
        amqp_put_null(out);
    }
    amqp_put_value(out, &fields[HEADER_FIRST_ACQUIRER]);
    amqp_put_uint(out, (uint32_t)min_u64(entry->deliveries, INT32_MAX));
    amqp_close_composite(out, mark, HEADER_FIELDS);
}

static void put_lock_token(struct buffer *out, const struct amqp_value *sent,
                           const struct lock_token *token)
{
    static const char *const ours[] = {ANNOTATION_LOCK_TOKEN};
    size_t mark =
        amqp_open_section_without(out, AMQP_DELIVERY_ANNOTATIONS, sent, ours, COUNT_OF(ours));
    amqp_put_symbol(out, SLICE(ANNOTATION_LOCK_TOKEN));
    amqp_put_uuid(out, token->bytes);
    amqp_close_map(out, mark);
}

static void put_annotations(struct buffer *out, const struct amqp_value *sent,
                            const struct delivery *delivery)
{
    /* A message that was received and sent on still carries the last queue's. */
    static const char *const ours[] = {
        ANNOTATION_SEQUENCE_NUMBER, ANNOTATION_ENQUEUE_SEQUENCE_NUMBER, ANNOTATION_ENQUEUED_TIME,
        ANNOTATION_LOCKED_UNTIL,    ANNOTATION_DEAD_LETTER_SOURCE,      ANNOTATION_MESSAGE_STATE,
    };
    const struct entry *entry = &delivery->entry;
    size_t mark =
        amqp_open_section_without(out, AMQP_MESSAGE_ANNOTATIONS, sent, ours, COUNT_OF(ours));
    amqp_put_symbol(out, SLICE(ANNOTATION_SEQUENCE_NUMBER));
    amqp_put_long(out, (int64_t)entry->sequence);
    amqp_put_symbol(out, SLICE(ANNOTATION_ENQUEUE_SEQUENCE_NUMBER));
    amqp_put_long(out, (int64_t)entry->enqueue_sequence);
    amqp_put_symbol(out, SLICE(ANNOTATION_ENQUEUED_TIME));
    amqp_put_timestamp(out, entry->enqueued_ms);
    if (delivery->locked_until_ms != 0) {
        amqp_put_symbol(out, SLICE(ANNOTATION_LOCKED_UNTIL));
        amqp_put_timestamp(out, delivery->locked_until_ms);
    }
    if (entry->state != MESSAGE_READY) {
        amqp_put_symbol(out, SLICE(ANNOTATION_MESSAGE_STATE));
        amqp_put_int(out, entry->state);
    }
    if (entry->dead_letter_source.ptr) {
        amqp_put_symbol(out, SLICE(ANNOTATION_DEAD_LETTER_SOURCE));
        amqp_put_string(out, entry->dead_letter_source);
    }
    amqp_close_map(out, mark);
}

/* SDKs believe an expiry time in the properties, and need one where the header is too narrow. */
static bool needs_times(const struct amqp_message *message, const struct entry *entry)
{
    if (entry->expires_ms == NEVER) {
        return false;
    }
    struct amqp_value fields[PROPERTY_EXPIRY_TIME + 1];
    amqp_fields(&message->properties, fields, COUNT_OF(fields));
    return fields[PROPERTY_EXPIRY_TIME].type != AMQP_NULL ||
           entry->expires_ms - entry->enqueued_ms >= UINT32_MAX;
}

static void put_properties(struct buffer *out, const struct amqp_message *message,
                           const struct entry *entry)
{
    if (!needs_times(message, entry)) {
        edits_write_properties(out, message, entry->edits);
        return;
    }
    struct buffer edits = {0};
    buffer_append(&edits, entry->edits);
    edits_set_field(&edits, PROPERTY_CREATION_TIME);
    amqp_put_timestamp(&edits, entry->enqueued_ms);
    edits_set_field(&edits, PROPERTY_EXPIRY_TIME);
    amqp_put_timestamp(&edits, entry->expires_ms);
    edits_write_properties(out, message, buffer_slice(&edits));
    buffer_free(&edits);
}

void envelope_write_delivery(struct buffer *out, const struct delivery *delivery,
                             enum token_place token)
{
    struct amqp_message message;
    struct err checked_when_sent;
    amqp_message_split(delivery->message, &message, &checked_when_sent);
    put_header(out, &message.header, &delivery->entry);
    if (token == TOKEN_IN_MESSAGE && delivery->locked_until_ms != 0) {
        put_lock_token(out, &message.delivery_annotations, &delivery->token);
    } else {
        buffer_append(out, message.delivery_annotations.encoded);
    }
    put_annotations(out, &message.annotations, delivery);
    put_properties(out, &message, &delivery->entry);
    buffer_append(out, message.body);
}
