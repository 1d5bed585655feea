#include "library/messaging/outgoing.h"

#include "base/random.h"
#include "base/text.h"
#include "library/value.h"
#include "message/azure.h"
#include "message/compose.h"
#include "message/encode.h"

/* No namespace takes more. */
static const size_t MAX_SEND_SIZE = 100 * MIB;

struct hf_bytes hf_text(const char *text)
{
    return (struct hf_bytes){text, slice_from(text).len};
}

enum hf_code outgoing_check_id(const char *id, const char *what, struct hf_error *error)
{
    TRY_HF(text_check(id, what, error));
    if (id && (id[0] == '\0' || text_length(slice_from(id)) > MAX_ID_CHARACTERS)) {
        return fail(error, HF_INVALID, "%s must have 1 to %d characters", what, MAX_ID_CHARACTERS);
    }
    return HF_OK;
}

static enum hf_code check_message(const struct hf_message *message, struct hf_error *error)
{
    TRY_HF(outgoing_check_id(message->id, "its id", error));
    TRY_HF(outgoing_check_id(message->session_id, "its session's id", error));
    TRY_HF(outgoing_check_id(message->partition_key, "its partition key", error));
    TRY_HF(text_check(message->content_type, "its content type", error));
    TRY_HF(text_check(message->subject, "its subject", error));
    TRY_HF(text_check(message->correlation_id, "its correlation id", error));
    TRY_HF(text_check(message->reply_to, "its reply_to", error));
    for (size_t i = 0; i < message->property_count; i++) {
        TRY_HF(property_check(&message->properties[i], error));
    }
    if (!message->body.data && message->body.size > 0) {
        return fail(error, HF_INVALID, "its body has a size and no data");
    }
    return HF_OK;
}

static enum hf_code check_all(const struct hf_message *messages, size_t count,
                              struct hf_error *error)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        const struct hf_message *message = &messages[i];
        if (check_message(message, error) != HF_OK) {
            return fail_within(error, "message %zu", i);
        }
        if (!slice_equal(slice_from(message->session_id), slice_from(messages->session_id)) ||
            !slice_equal(slice_from(message->partition_key), slice_from(messages->partition_key))) {
            return fail(error, HF_INVALID,
                        "message %zu has another session or partition key than the first", i);
        }
        if (message->body.size > MAX_SEND_SIZE - size) {
            return fail(error, HF_TOO_BIG, "one send holds at most %zu MB", MAX_SEND_SIZE / MIB);
        }
        size += message->body.size;
    }
    return HF_OK;
}

static void put_property(struct buffer *out, const struct hf_pair *property)
{
    const struct hf_value *value = &property->value;
    amqp_put_string(out, slice_from(property->name));
    if (value->type == HF_STRING) {
        amqp_put_string(out, slice_from(value->text));
    } else if (value->type == HF_BOOLEAN) {
        amqp_put_boolean(out, value->boolean);
    } else if (value->type == HF_INTEGER) {
        amqp_put_long(out, value->integer);
    } else if (value->type == HF_NUMBER) {
        amqp_put_double(out, value->number);
    } else {
        amqp_put_null(out);
    }
}

/* The parts point into the message and `scratch`. */
static struct message_parts parts_of(const struct hf_message *message, struct buffer *scratch)
{
    scratch->len = 0;
    for (size_t i = 0; i < message->property_count; i++) {
        put_property(scratch, &message->properties[i]);
    }
    size_t properties_size = scratch->len;
    if (message->id) {
        buffer_text(scratch, message->id);
    } else {
        char id[UUID_SIZE];
        random_uuid(id);
        uuid_encode(scratch, id);
    }
    return (struct message_parts){
        .fields[PROPERTY_MESSAGE_ID] = slice_after(buffer_slice(scratch), properties_size),
        .fields[PROPERTY_SUBJECT] = slice_from(message->subject),
        .fields[PROPERTY_REPLY_TO] = slice_from(message->reply_to),
        .fields[PROPERTY_CORRELATION_ID] = slice_from(message->correlation_id),
        .fields[PROPERTY_CONTENT_TYPE] = slice_from(message->content_type),
        .fields[PROPERTY_GROUP_ID] = slice_from(message->session_id),
        .partition_key = slice_from(message->partition_key),
        .scheduled_ms = message->scheduled_ms,
        .time_to_live_ms = message->time_to_live_ms,
        .properties = slice_head(buffer_slice(scratch), properties_size),
        .body = slice_of(message->body.data, message->body.size),
    };
}

enum hf_code outgoing_encode(struct buffer *out, const struct hf_message *messages, size_t count,
                             struct hf_error *error)
{
    TRY_HF(check_all(messages, count, error));
    struct buffer scratch = {0};
    struct buffer one = {0};
    for (size_t i = 0; i < count; i++) {
        struct message_parts parts = parts_of(&messages[i], &scratch);
        if (count == 1) {
            compose_message(out, &parts);
            break;
        }
        if (i == 0) {
            compose_head(out, &parts); /* A batch is routed as its first message would be. */
        }
        one.len = 0;
        compose_message(&one, &parts);
        compose_data(out, buffer_slice(&one));
    }
    buffer_free(&scratch);
    buffer_free(&one);
    return HF_OK;
}
