/* messaging.c: the puppet's calls on a namespace. */
#include "puppet.h"

#include <string.h>

static enum hf_code open_namespace(struct order *order)
{
    struct hf_transport transport = transport_in(order->given);
    struct hf_namespace *space = NULL;
    enum hf_code code = hf_namespace_open(text_in(order->given, "connectionString"), &transport,
                                          &space, &order->error);
    order->result = from_handle(space);
    return code;
}

static enum hf_code close_namespace(struct order *order)
{
    hf_namespace_close(handle_in(order->given, "handle"));
    return HF_OK;
}

static enum hf_code open_sender(struct order *order)
{
    struct hf_namespace *space = handle_in(order->given, "space");
    struct hf_namespace *second = handle_in(order->given, "second");
    const char *entity = text_in(order->given, "entity");
    enum hf_pairing pairing =
        number_in(order->given, "isPassive") ? HF_ACTIVE_PASSIVE : HF_ACTIVE_ACTIVE;
    order->result = from_handle(second ? hf_sender_open_pair(space, second, entity, pairing)
                                       : hf_sender_open(space, entity));
    return HF_OK;
}

static enum hf_code close_sender(struct order *order)
{
    hf_sender_close(handle_in(order->given, "handle"));
    return HF_OK;
}

static struct hf_message message_in(json_object *given)
{
    json_object *body = member(given, "body");
    return (struct hf_message){
        .id = text_in(given, "id"),
        .body = {json_object_get_string(body), (size_t)json_object_get_string_len(body)},
        .content_type = text_in(given, "contentType"),
        .subject = text_in(given, "subject"),
        .correlation_id = text_in(given, "correlationId"),
        .reply_to = text_in(given, "replyTo"),
        .session_id = text_in(given, "sessionId"),
        .partition_key = text_in(given, "partitionKey"),
        .time_to_live_ms = (uint32_t)number_in(given, "timeToLive"),
        .scheduled_ms = (uint64_t)number_in(given, "scheduled"),
    };
}

/* Only the first message has properties. */
static enum hf_code send_messages(struct order *order)
{
    json_object *given = member(order->given, "messages");
    size_t count = json_object_array_length(given);
    struct hf_message messages[MAX_LIST] = {0};
    struct hf_pair properties[MAX_LIST];
    for (size_t i = 0; i < count; i++) {
        messages[i] = message_in(json_object_array_get_idx(given, i));
    }
    messages[0].properties = properties;
    messages[0].property_count =
        pairs_in(json_object_array_get_idx(given, 0), "properties", properties);
    return hf_send(handle_in(order->given, "sender"), messages, count, &order->error);
}

static json_object *from_value(struct hf_value value)
{
    switch (value.type) {
    case HF_BOOLEAN:
        return json_object_new_boolean(value.boolean);
    case HF_INTEGER:
        return json_object_new_int64(value.integer);
    case HF_NUMBER:
        return json_object_new_double(value.number);
    default:
        return from_text(value.text);
    }
}

static json_object *from_message(const struct hf_message *message)
{
    json_object *properties = json_object_new_object();
    for (size_t i = 0; i < message->property_count; i++) {
        const char *name = message->properties[i].name;
        json_object_object_add(properties, name, from_value(hf_property(message, name)));
    }
    const struct {
        const char *name;
        json_object *value;
    } members[] = {
        {"handle", from_handle(message)},
        {"id", from_text(message->id)},
        {"body", json_object_new_string_len(message->body.data, (int)message->body.size)},
        {"contentType", from_text(message->content_type)},
        {"subject", from_text(message->subject)},
        {"correlationId", from_text(message->correlation_id)},
        {"replyTo", from_text(message->reply_to)},
        {"sessionId", from_text(message->session_id)},
        {"partitionKey", from_text(message->partition_key)},
        {"properties", properties},
        {"sequence", json_object_new_int64(message->sequence)},
        {"enqueued", json_object_new_uint64(message->enqueued_ms)},
        {"deliveryCount", json_object_new_int64(message->delivery_count)},
    };
    json_object *result = json_object_new_object();
    for (size_t i = 0; i < sizeof members / sizeof *members; i++) {
        json_object_object_add(result, members[i].name, members[i].value);
    }
    return result;
}

static enum hf_code open_receiver(struct order *order)
{
    json_object *given = order->given;
    struct hf_receiver_options options = {text_in(given, "entity"), text_in(given, "sessionId"),
                                          number_in(given, "anySession")};
    struct hf_receiver *receiver = NULL;
    enum hf_code code =
        hf_receiver_open(handle_in(given, "space"), &options, &receiver, &order->error);
    order->result = from_handle(receiver);
    return code;
}

static enum hf_code close_receiver(struct order *order)
{
    hf_receiver_close(handle_in(order->given, "handle"));
    return HF_OK;
}

static enum hf_code open_reader(struct order *order)
{
    json_object *given = order->given;
    struct hf_reader_options options = {
        text_in(given, "hub"),
        text_in(given, "group"),
        (uint32_t)number_in(given, "partition"),
        number_in(given, "first"),
        number_in(given, "atEnd"),
        number_in(given, "exclusive"),
    };
    struct hf_reader *reader = NULL;
    enum hf_code code = hf_reader_open(handle_in(given, "space"), &options, &reader, &order->error);
    order->result = from_handle(reader);
    return code;
}

static enum hf_code close_reader(struct order *order)
{
    hf_reader_close(handle_in(order->given, "handle"));
    return HF_OK;
}

/* From a receiver, or else a reader. */
static enum hf_code take(struct order *order)
{
    struct hf_receiver *receiver = handle_in(order->given, "receiver");
    struct hf_message *messages[MAX_LIST];
    size_t max = (size_t)number_in(order->given, "max");
    uint32_t wait_ms = (uint32_t)number_in(order->given, "waitMs");
    size_t count = 0;
    enum hf_code code = receiver
                            ? hf_receive(receiver, messages, max, wait_ms, &count, &order->error)
                            : hf_read_events(handle_in(order->given, "reader"), messages, max,
                                             wait_ms, &count, &order->error);
    order->result = json_object_new_array();
    for (size_t i = 0; i < count; i++) {
        json_object_array_add(order->result, from_message(messages[i]));
    }
    return code;
}

static enum hf_code close_message(struct order *order)
{
    struct hf_message *message = handle_in(order->given, "handle");
    hf_messages_free(&message, 1);
    return HF_OK;
}

static enum hf_code settle(struct order *order)
{
    struct hf_receiver *receiver = handle_in(order->given, "receiver");
    const char *how = text_in(order->given, "how");
    json_object *given = member(order->given, "messages");
    size_t count = json_object_array_length(given);
    struct hf_message *messages[MAX_LIST] = {0};
    for (size_t i = 0; i < count; i++) {
        messages[i] = handle_in(json_object_array_get_idx(given, i), "handle");
    }
    if (strcmp(how, "complete") == 0) {
        return hf_complete(receiver, messages, count, &order->error);
    }
    if (strcmp(how, "abandon") == 0) {
        return hf_abandon(receiver, messages[0], &order->error);
    }
    if (strcmp(how, "renew") == 0) {
        return hf_renew_lock(receiver, messages[0], &order->error);
    }
    return hf_dead_letter(receiver, messages[0], text_in(order->given, "reason"),
                          text_in(order->given, "description"), &order->error);
}

static enum hf_code count_partitions(struct order *order)
{
    uint32_t count = 0;
    enum hf_code code = hf_partition_count(handle_in(order->given, "space"),
                                           text_in(order->given, "hub"), &count, &order->error);
    order->result = json_object_new_int64(count);
    return code;
}

const struct action messaging_actions[] = {
    {"openNamespace", open_namespace},
    {"closeNamespace", close_namespace},
    {"openSender", open_sender},
    {"closeSender", close_sender},
    {"send", send_messages},
    {"openReceiver", open_receiver},
    {"closeReceiver", close_receiver},
    {"openReader", open_reader},
    {"closeReader", close_reader},
    {"take", take},
    {"closeMessage", close_message},
    {"settle", settle},
    {"countPartitions", count_partitions},
    {0},
};
