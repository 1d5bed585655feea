/* messages.c: peeks at an entity's messages or events, and sends one. */
#include "base/random.h"
#include "message/compose.h"
#include "message/encode.h"
#include "message/json_values.h"
#include "outbox/delivery.h"
#include "server/api/entity.h"
#include "servicebus/envelope.h"
#include "streams/streams.h"

#include <inttypes.h>

static const size_t FETCH_SIZE = 256 * KIB;

static bool has_events(const struct entity_request *request)
{
    enum entity_kind kind = request->opened.kind;
    return (kind == ENTITY_HUB || kind == ENTITY_CONSUMER_GROUP) &&
           request->opened.subqueue == SUBQUEUE_ACTIVE;
}

/* NEVER if it names none. */
static enum rc read_partition(const struct entity_request *request, uint64_t *out, struct err *err)
{
    uint32_t count = request->opened.hub.partition_count;
    struct slice text = request->path.partition;
    *out = NEVER;
    if (!text.ptr) {
        TRY(api_parameter(request->api.exchange, "partition", &text, err));
    }
    if (text.len > 0 && !has_events(request)) {
        return err_set(err, RC_INVALID, "only a hub has partitions");
    }
    if (text.len > 0 && (!slice_to_u64(text, out) || *out >= count)) {
        return err_set(err, RC_INVALID, "the hub's partitions are 0 to %" PRIu32, count - 1);
    }
    return RC_OK;
}

/* False once the page is full. */
static bool add_events(const struct entity_request *request, struct message_page *page,
                       struct slice events)
{
    struct message_view view = {0};
    bool has_room = true;
    for (struct reader reader = {events}; has_room && reader.rest.len > 0;) {
        struct event event = event_take(&reader);
        struct delivery delivery = {{event.sequence, .enqueued_ms = event.enqueued_ms},
                                    event.message};
        view_read(&view, &delivery);
        view.partition_key = event.key.ptr ? event.key : view.partition_key;
        has_room = entity_api_add_to_page(request, page, &view);
    }
    view_free(&view);
    return has_room;
}

static enum rc peek_events(const struct entity_request *request, uint64_t partition,
                           struct err *err)
{
    const struct hub_facts *hub = &request->opened.hub;
    struct streams *streams = request->space->streams;
    struct message_page page;
    TRY(entity_api_read_page(request, &page, err));
    if (partition == NEVER && hub->partition_count > 1) {
        return err_set(err, RC_INVALID, "name one of the hub's partitions, 0 to %" PRIu32,
                       hub->partition_count - 1);
    }
    struct watch_op watch = {
        .partition = {hub->number, hub->space, partition == NEVER ? 0 : (uint32_t)partition}};
    SHARD_AWAIT(&watch.op, streams_watch(streams, &watch));
    struct fetch_op fetch = {
        .state = watch.state, .from = page.from_sequence, .max_bytes = FETCH_SIZE};
    *err = watch.op.err;
    buffer_byte(request->out, '[');
    for (bool has_room = true; err->code == RC_OK && has_room && fetch.from < fetch.state.next;) {
        SHARD_AWAIT(&fetch.op, streams_fetch(streams, &fetch));
        *err = fetch.op.err;
        has_room = add_events(request, &page, buffer_slice(&fetch.events));
    }
    buffer_byte(request->out, ']');
    buffer_free(&fetch.events);
    return err->code;
}

static enum rc peek(const struct entity_request *request, struct err *err)
{
    uint64_t partition = NEVER;
    uint64_t next = NEVER;
    TRY(read_partition(request, &partition, err));
    return has_events(request) ? peek_events(request, partition, err)
                               : entity_api_write_page(request, (struct selection){0}, &next, err);
}

static enum rc read_parts(const struct entity_request *request, struct message_parts *out,
                          struct buffer *properties, struct err *err)
{
    static const char *const members[] = {
        "body",          "bodyBase64", "messageId",    "contentType", "subject",
        "correlationId", "sessionId",  "partitionKey", "properties",  NULL};
    const struct json *given = NULL;
    TRY(entity_api_check_members(request, members, err));
    TRY(entity_api_content(request, &out->body, err));
    TRY(entity_api_text(request, "messageId", &out->fields[PROPERTY_MESSAGE_ID], err));
    TRY(entity_api_text(request, "contentType", &out->fields[PROPERTY_CONTENT_TYPE], err));
    TRY(entity_api_text(request, "subject", &out->fields[PROPERTY_SUBJECT], err));
    TRY(entity_api_text(request, "correlationId", &out->fields[PROPERTY_CORRELATION_ID], err));
    TRY(entity_api_text(request, "sessionId", &out->fields[PROPERTY_GROUP_ID], err));
    TRY(entity_api_text(request, "partitionKey", &out->partition_key, err));
    TRY(entity_api_properties(request, &given, err));
    if (!out->body.ptr) {
        return err_set(err, RC_INVALID, "a message needs 'body' or 'bodyBase64'");
    }
    for (uint32_t i = 0; i < given->count; i++) {
        amqp_put_string(properties, given->members[i].name);
        amqp_put_json(properties, &given->members[i].value);
    }
    out->properties = buffer_slice(properties);
    return RC_OK;
}

/* It is checked, and given an id if it has none, as if an SDK had sent it. */
static enum rc read_parcel(const struct entity_request *request, struct parcel *out,
                           struct err *err)
{
    struct message_parts parts = {0};
    struct buffer properties = {0};
    struct buffer composed = {0};
    struct buffer admitted = {0};
    enum rc rc = read_parts(request, &parts, &properties, err);
    if (rc == RC_OK) {
        parts.fields[PROPERTY_MESSAGE_ID] = parts.fields[PROPERTY_MESSAGE_ID].len > 0
                                                ? parts.fields[PROPERTY_MESSAGE_ID]
                                                : SLICE_NONE;
        compose_message(&composed, &parts);
        rc = envelope_admit(buffer_slice(&composed), &admitted, err);
    }
    out->key = parts.partition_key;
    out->message = arena_copy(request->arena, buffer_slice(&admitted));
    buffer_free(&properties);
    buffer_free(&composed);
    buffer_free(&admitted);
    return rc;
}

static enum rc send_message(const struct entity_request *request, struct err *err)
{
    const struct open_op *opened = &request->opened;
    struct parcel parcel = {0};
    if (opened->subqueue != SUBQUEUE_ACTIVE) {
        return err_set(err, RC_FORBIDDEN, "messages cannot be sent to a dead-letter queue");
    }
    TRY(read_partition(request, &parcel.partition, err));
    TRY(read_parcel(request, &parcel, err));
    if (parcel.message.len > opened->max_message_size) {
        return err_set(err, RC_TOO_BIG, "the message has %zu bytes, and '%.*s' takes %zu",
                       parcel.message.len, SLICE_ARG(request->given_path),
                       opened->max_message_size);
    }
    if (parcel.partition == NEVER) {
        random_fill(&parcel.partition, sizeof parcel.partition);
    } else if (parcel.key.ptr) {
        return err_set(err, RC_INVALID, "give a partition or a partition key, and not both");
    }
    TRY(destination_deliver(&(struct destination){request->space, *opened}, 0, 0, &parcel, 1, err));
    struct amqp_message message;
    struct amqp_value id;
    TRY(amqp_message_split(parcel.message, &message, err));
    amqp_fields(&message.properties, &id, 1);
    buffer_text(request->out, "{\"messageId\":");
    amqp_write_json(request->out, &id);
    buffer_byte(request->out, '}');
    api_summarize(request->api, "%zu bytes", parcel.message.len);
    return RC_OK;
}

enum rc answer_messages(struct server *server, struct api_request request, struct err *err)
{
    bool sends = api_is(request, HTTP_POST, "");
    struct entity_request opened;
    if (!sends) {
        TRY(api_expect_get(request, err));
    }
    TRY(entity_api_open(server, request, SUBQUEUE_ACTIVE, &opened, err));
    return sends ? send_message(&opened, err) : peek(&opened, err);
}
