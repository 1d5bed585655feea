#include "library/messaging/incoming.h"

#include "message/sections.h"

/* Ids may also be numbers, UUIDs or bytes. Absent for anything else. */
static struct slice as_text(const struct amqp_value *value, struct arena *arena)
{
    if (amqp_text(value).ptr) {
        return arena_copy(arena, value->bytes);
    }
    struct buffer text = {0};
    if (value->type == AMQP_UNSIGNED) {
        buffer_decimal(&text, value->number);
    } else if (value->type == AMQP_SIGNED) {
        buffer_printf(&text, "%lld", (long long)value->number);
    } else if (value->type == AMQP_UUID) {
        uuid_encode(&text, value->bytes.ptr);
    } else if (value->type == AMQP_BINARY) {
        hex_encode(&text, value->bytes);
    } else {
        return SLICE_NONE;
    }
    struct slice copy = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    return copy;
}

static struct hf_value as_value(const struct amqp_value *value, struct arena *arena)
{
    if (value->type == AMQP_BOOLEAN) {
        return hf_boolean(value->number != 0);
    }
    if (value->type == AMQP_FLOATING) {
        return hf_number(amqp_floating(value));
    }
    if (value->type == AMQP_SIGNED || value->type == AMQP_TIMESTAMP ||
        (value->type == AMQP_UNSIGNED && value->number <= INT64_MAX)) {
        return hf_integer((int64_t)value->number);
    }
    struct slice text = as_text(value, arena);
    return text.ptr ? hf_string(text.ptr) : hf_null();
}

static void read_properties(struct received *received, const struct amqp_value *map)
{
    struct amqp_items items = amqp_items_of(map);
    struct hf_pair *properties = arena_alloc(&received->arena, items.left / 2 * sizeof *properties);
    size_t count = 0;
    for (struct amqp_value name, value; amqp_next(&items, &name) && amqp_next(&items, &value);) {
        properties[count++] = (struct hf_pair){arena_copy(&received->arena, amqp_text(&name)).ptr,
                                               as_value(&value, &received->arena)};
    }
    received->message.properties = properties;
    received->message.property_count = count;
}

static void read_fields(struct received *received, const struct amqp_message *sections)
{
    struct hf_message *message = &received->message;
    struct arena *arena = &received->arena;
    struct amqp_value header[HEADER_FIELDS];
    struct amqp_value fields[PROPERTY_FIELDS];
    amqp_fields(&sections->header, header, HEADER_FIELDS);
    amqp_fields(&sections->properties, fields, PROPERTY_FIELDS);
    received->id = as_text(&fields[PROPERTY_MESSAGE_ID], arena);
    message->id = received->id.ptr;
    message->content_type = as_text(&fields[PROPERTY_CONTENT_TYPE], arena).ptr;
    message->subject = as_text(&fields[PROPERTY_SUBJECT], arena).ptr;
    message->correlation_id = as_text(&fields[PROPERTY_CORRELATION_ID], arena).ptr;
    message->reply_to = as_text(&fields[PROPERTY_REPLY_TO], arena).ptr;
    message->session_id = as_text(&fields[PROPERTY_GROUP_ID], arena).ptr;
    message->time_to_live_ms = (uint32_t)amqp_number_or(&header[HEADER_TTL], 0);
    message->delivery_count = (uint32_t)amqp_number_or(&header[HEADER_DELIVERY_COUNT], 0) + 1;
}

static void read_annotations(struct received *received, const struct amqp_value *map)
{
    struct hf_message *message = &received->message;
    struct amqp_items items = amqp_items_of(map);
    for (struct amqp_value name, value; amqp_next(&items, &name) && amqp_next(&items, &value);) {
        if (slice_is(name.bytes, ANNOTATION_SEQUENCE_NUMBER)) {
            message->sequence = (int64_t)value.number;
        } else if (slice_is(name.bytes, ANNOTATION_ENQUEUED_TIME)) {
            message->enqueued_ms = value.number;
        } else if (slice_is(name.bytes, ANNOTATION_SCHEDULED_TIME)) {
            message->scheduled_ms = value.number;
        } else if (slice_is(name.bytes, ANNOTATION_PARTITION_KEY)) {
            message->partition_key = as_text(&value, &received->arena).ptr;
        } else if (slice_is(name.bytes, ANNOTATION_OFFSET)) {
            received->offset = amqp_text(&value);
        } else if (slice_is(name.bytes, ANNOTATION_LOCKED_UNTIL)) {
            received->locked_until_ms = value.number;
        }
    }
}

/* Data, or a value that is text or bytes, gives its content. Anything else stays encoded. */
static struct hf_bytes read_body(struct slice sections, struct arena *arena)
{
    char *body = arena_alloc(arena, sections.len + 1);
    size_t size = 0;
    for (struct reader reader = {sections}; reader.rest.len > 0 && !reader.failed;) {
        struct amqp_value section = amqp_take(&reader);
        bool is_plain =
            section.type == AMQP_BINARY || section.type == AMQP_NULL || amqp_text(&section).ptr;
        struct slice content = is_plain ? section.bytes : section.encoded;
        if (section.descriptor != AMQP_FOOTER && content.len > 0) {
            memcpy(body + size, content.ptr, content.len);
            size += content.len;
        }
    }
    body[size] = '\0';
    return (struct hf_bytes){body, size};
}

struct received *received_new(const struct amqp_incoming *incoming)
{
    struct arena arena = {0};
    struct received *received = ARENA_NEW(&arena, struct received);
    received->encoded = arena_copy(&arena, incoming->payload);
    received->arena = arena;
    received->delivery = incoming->id;
    received->token = azure_swap_token(incoming->tag);
    struct amqp_message sections;
    struct err malformed;
    if (amqp_message_parse(received->encoded, &sections, &malformed) != RC_OK) {
        received->message.body = (struct hf_bytes){received->encoded.ptr, received->encoded.len};
        return received;
    }
    read_fields(received, &sections);
    read_annotations(received, &sections.annotations);
    read_properties(received, &sections.application_properties);
    received->message.body = read_body(sections.body, &received->arena);
    return received;
}

static void received_free(struct received *received)
{
    struct arena arena = received->arena;
    arena_free(&arena);
}

size_t received_take(struct list *arrived, struct hf_message **out, size_t max)
{
    size_t count = 0;
    for (struct list_node *node; count < max && (node = list_shift(arrived));) {
        out[count++] = &CONTAINER_OF(node, struct received, in_arrived)->message;
    }
    return count;
}

void received_free_all(struct list *arrived)
{
    for (struct list_node *node; (node = list_shift(arrived));) {
        received_free(CONTAINER_OF(node, struct received, in_arrived));
    }
}

void hf_messages_free(struct hf_message **messages, size_t count)
{
    for (size_t i = 0; messages && i < count; i++) {
        if (messages[i]) {
            received_free(received_of(messages[i]));
            messages[i] = NULL;
        }
    }
}

struct hf_value hf_property(const struct hf_message *message, const char *name)
{
    for (size_t i = 0; i < message->property_count; i++) {
        if (strcmp(message->properties[i].name, name) == 0) {
            return message->properties[i].value;
        }
    }
    return (struct hf_value){HF_ABSENT};
}
