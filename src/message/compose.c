#include "message/compose.h"

#include "message/azure.h"
#include "message/encode.h"
#include "message/json_values.h"

static void put_header(struct buffer *out, const struct message_parts *parts)
{
    size_t mark = amqp_open_composite(out, AMQP_HEADER);
    for (size_t field = 0; field < HEADER_TTL; field++) {
        amqp_put_null(out);
    }
    amqp_put_uint(out, parts->time_to_live_ms);
    amqp_close_composite(out, mark, HEADER_FIELDS);
}

static void put_annotations(struct buffer *out, const struct message_parts *parts)
{
    amqp_put_descriptor(out, AMQP_MESSAGE_ANNOTATIONS);
    size_t mark = amqp_open_map(out);
    if (parts->partition_key.ptr) {
        amqp_put_symbol(out, SLICE(ANNOTATION_PARTITION_KEY));
        amqp_put_string(out, parts->partition_key);
    }
    if (parts->scheduled_ms > 0) {
        amqp_put_symbol(out, SLICE(ANNOTATION_SCHEDULED_TIME));
        amqp_put_timestamp(out, parts->scheduled_ms);
    }
    amqp_close_map(out, mark);
}

static void put_fields(struct buffer *out, const struct slice fields[PROPERTY_FIELDS])
{
    size_t mark = amqp_open_composite(out, AMQP_PROPERTIES);
    for (size_t field = 0; field < PROPERTY_FIELDS; field++) {
        if (!fields[field].ptr) {
            amqp_put_null(out);
        } else if (field == PROPERTY_CONTENT_TYPE) {
            amqp_put_symbol(out, fields[field]);
        } else {
            amqp_put_string(out, fields[field]);
        }
    }
    amqp_close_list(out, mark);
}

void compose_head(struct buffer *out, const struct message_parts *parts)
{
    if (parts->time_to_live_ms > 0) {
        put_header(out, parts);
    }
    if (parts->partition_key.ptr || parts->scheduled_ms > 0) {
        put_annotations(out, parts);
    }
    put_fields(out, parts->fields);
    if (parts->properties.len > 0) {
        amqp_put_descriptor(out, AMQP_APPLICATION_PROPERTIES);
        size_t mark = amqp_open_map(out);
        buffer_append(out, parts->properties);
        amqp_close_map(out, mark);
    }
}

void compose_data(struct buffer *out, struct slice data)
{
    amqp_put_descriptor(out, AMQP_DATA);
    amqp_put_binary(out, data);
}

void compose_message(struct buffer *out, const struct message_parts *parts)
{
    compose_head(out, parts);
    compose_data(out, parts->body);
}

/* The body is its JSON text, as the JavaScript SDKs send one. */
void compose_outbox_record(struct buffer *out, const struct json *record)
{
    struct buffer encoded = {0};
    const struct json *properties = json_get(record, SLICE("properties"));
    for (uint32_t i = 0; properties->type == JSON_OBJECT && i < properties->count; i++) {
        amqp_put_string(&encoded, properties->members[i].name);
        struct json value = properties->members[i].value;
        if (value.type == JSON_NUMBER) {
            value.text = SLICE_NONE; /* In an item, a number is a double. */
        }
        amqp_put_json(&encoded, &value);
    }
    size_t properties_size = encoded.len;
    json_write(&encoded, json_get(record, SLICE("body")));
    struct message_parts parts = {
        .fields[PROPERTY_MESSAGE_ID] = json_get_string(record, "id"),
        .fields[PROPERTY_CONTENT_TYPE] = SLICE("application/json"),
        .fields[PROPERTY_GROUP_ID] = json_get_string(record, "sessionId"),
        .partition_key = json_get_string(record, "partitionKey"),
        .properties = slice_head(buffer_slice(&encoded), properties_size),
        .body = slice_after(buffer_slice(&encoded), properties_size),
    };
    compose_message(out, &parts);
    buffer_free(&encoded);
}
