#include "servicebus/envelope.h"

#include "base/encoding.h"
#include "base/random.h"
#include "message/encode.h"

/* A message may ask to live this long, since that is as good as for ever in a 32-bit field. */
static const uint64_t UNLIMITED_TTL_MS = UINT32_MAX;

#define SEQUENCE_NUMBER "x-opt-sequence-number"
#define ENQUEUED_TIME "x-opt-enqueued-time"
#define LOCKED_UNTIL "x-opt-locked-until"

static enum rc refuse_missing_features(const struct amqp_message *message, uint64_t now_ms,
                                       struct err *err)
{
    struct amqp_value header[HEADER_FIELDS];
    amqp_fields(&message->header, header, HEADER_FIELDS);
    if (amqp_number_or(&header[HEADER_TTL], UNLIMITED_TTL_MS) < UNLIMITED_TTL_MS) {
        return err_unsupported(err, "a time to live on messages");
    }
    struct amqp_value due = amqp_lookup(&message->annotations, "x-opt-scheduled-enqueue-time");
    if (due.type != AMQP_NULL && (int64_t)due.number > (int64_t)now_ms) {
        return err_unsupported(err, "scheduled messages");
    }
    return RC_OK;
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

enum rc envelope_admit(struct slice encoded, uint64_t now_ms, struct buffer *out, struct err *err)
{
    struct amqp_message message;
    TRY(amqp_message_parse(encoded, &message, err));
    TRY(refuse_missing_features(&message, now_ms, err));
    struct amqp_value properties[PROPERTY_FIELDS];
    amqp_fields(&message.properties, properties, PROPERTY_FIELDS);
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

static void put_header(struct buffer *out, const struct amqp_value *sent, uint64_t deliveries)
{
    struct amqp_value fields[HEADER_DELIVERY_COUNT];
    amqp_fields(sent, fields, COUNT_OF(fields));
    size_t mark = amqp_open_composite(out, AMQP_HEADER);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        amqp_put_value(out, &fields[i]);
    }
    amqp_put_uint(out, (uint32_t)min_u64(deliveries, INT32_MAX));
    amqp_close_composite(out, mark, HEADER_FIELDS);
}

/* Opens a map section with the sender's entries, except those under keys that the caller sets. */
static size_t open_map_without(struct buffer *out, enum amqp_descriptor section,
                               const struct amqp_value *sent, const char *const *keys, size_t count)
{
    amqp_put_descriptor(out, section);
    size_t mark = amqp_open_map(out);
    struct amqp_items items = amqp_items_of(sent);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        bool replaced = false;
        for (size_t i = 0; i < count; i++) {
            replaced |= slice_is(amqp_text(&key), keys[i]);
        }
        if (!replaced) {
            amqp_put_value(out, &key);
            amqp_put_value(out, &value);
        }
    }
    return mark;
}

static void put_annotations(struct buffer *out, const struct amqp_value *sent,
                            const struct delivery *delivery)
{
    /* A message that was received and sent on still carries the last queue's. */
    static const char *const ours[] = {
        SEQUENCE_NUMBER,
        ENQUEUED_TIME,
        LOCKED_UNTIL,
        "x-opt-enqueue-sequence-number",
        "x-opt-deadletter-source",
        "x-opt-message-state",
    };
    size_t mark = open_map_without(out, AMQP_MESSAGE_ANNOTATIONS, sent, ours, COUNT_OF(ours));
    amqp_put_symbol(out, SLICE(SEQUENCE_NUMBER));
    amqp_put_long(out, (int64_t)delivery->sequence);
    amqp_put_symbol(out, SLICE(ENQUEUED_TIME));
    amqp_put_timestamp(out, delivery->enqueued_ms);
    amqp_put_symbol(out, SLICE(LOCKED_UNTIL));
    amqp_put_timestamp(out, delivery->locked_until_ms);
    amqp_close_map(out, mark);
}

static void put_text_if_present(struct buffer *out, const char *key, struct slice text)
{
    if (text.ptr) {
        amqp_put_string(out, slice_from(key));
        amqp_put_string(out, text);
    }
}

static void put_application_properties(struct buffer *out, const struct amqp_value *sent,
                                       struct dead_letter_cause cause)
{
    if (!cause.reason.ptr && !cause.description.ptr) {
        buffer_append(out, sent->encoded);
        return;
    }
    static const char *const ours[] = {DEAD_LETTER_REASON, DEAD_LETTER_DESCRIPTION};
    size_t mark = open_map_without(out, AMQP_APPLICATION_PROPERTIES, sent, ours, COUNT_OF(ours));
    put_text_if_present(out, DEAD_LETTER_REASON, cause.reason);
    put_text_if_present(out, DEAD_LETTER_DESCRIPTION, cause.description);
    amqp_close_map(out, mark);
}

void envelope_write_delivery(struct buffer *out, const struct delivery *delivery)
{
    struct amqp_message message;
    struct err checked_when_sent;
    amqp_message_split(delivery->message, &message, &checked_when_sent);
    put_header(out, &message.header, delivery->earlier_deliveries);
    buffer_append(out, message.delivery_annotations.encoded);
    put_annotations(out, &message.annotations, delivery);
    buffer_append(out, message.properties.encoded);
    put_application_properties(out, &message.application_properties, delivery->cause);
    buffer_append(out, message.body);
}

struct lock_token envelope_swap_token(const char *bytes)
{
    static const uint8_t order[LOCK_TOKEN_SIZE] = {3, 2, 1,  0,  5,  4,  7,  6,
                                                   8, 9, 10, 11, 12, 13, 14, 15};
    struct lock_token token;
    for (size_t i = 0; i < LOCK_TOKEN_SIZE; i++) {
        token.bytes[i] = bytes[order[i]];
    }
    return token;
}
