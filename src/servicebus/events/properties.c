/* properties.c: the bare $management node, which tells of a hub and of its partitions. */
#include "message/encode.h"
#include "servicebus/call.h"
#include "servicebus/events/partition.h"
#include "servicebus/node.h"

static void put_text(struct buffer *out, const char *key, struct slice text)
{
    amqp_put_string(out, slice_from(key));
    amqp_put_string(out, text);
}

static void write_hub(struct buffer *out, const struct call *call)
{
    const struct hub_facts *hub = &call->open.hub;
    char digits[DECIMAL_MAX_SIZE];
    put_text(out, "type", SLICE("com.microsoft:eventhub"));
    amqp_put_string(out, SLICE("created_at"));
    amqp_put_timestamp(out, hub->created_ms);
    amqp_put_string(out, SLICE("partition_count"));
    amqp_put_int(out, (int32_t)hub->partition_count);
    amqp_put_string(out, SLICE("partition_ids"));
    size_t array = amqp_open_array(out, CODE_STRING32);
    for (uint32_t i = 0; i < hub->partition_count; i++) {
        amqp_put_string_element(out, decimal_of(i, digits));
    }
    amqp_close_array(out, array, hub->partition_count);
}

/* An empty partition begins at its last event, so clients that subtract the two get 0. */
static void write_partition(struct buffer *out, const struct call *call)
{
    const struct partition_state *state = &call->watch.state;
    bool is_empty = state->first == state->next;
    char digits[DECIMAL_MAX_SIZE];
    put_text(out, "type", SLICE("com.microsoft:partition"));
    put_text(out, "partition", decimal_of(call->watch.partition.index, digits));
    amqp_put_string(out, SLICE("begin_sequence_number"));
    amqp_put_long(out, is_empty ? (int64_t)state->first - 1 : (int64_t)state->first);
    partition_put_last_event(out, state, amqp_put_string);
    amqp_put_string(out, SLICE("is_partition_empty"));
    amqp_put_boolean(out, is_empty);
}

/* The call's `bytes` are the hub's name, and its `items` the id of a partition, if one is asked
 * for.
 */
static void answer_with(struct call *call, void (*write)(struct buffer *, const struct call *))
{
    struct buffer body = {0};
    if (call->op.err.code == RC_NOT_FOUND) {
        entity_not_found(buffer_slice(&call->bytes), &call->op.err);
    } else if (call->op.err.code == RC_OK) {
        size_t map = amqp_open_map(&body);
        put_text(&body, "name", buffer_slice(&call->bytes));
        write(&body, call);
        amqp_close_map(&body, map);
    }
    request_answer(call->request, &call->op.err, buffer_slice(&body));
    buffer_free(&body);
}

static void on_partition_watched(struct call *call)
{
    answer_with(call, write_partition);
}

static void watch_partition(struct call *opening)
{
    struct call *call = call_new(opening->link, on_partition_watched);
    call->request = opening->request;
    buffer_append(&call->bytes, buffer_slice(&opening->bytes));
    if (partition_named(&opening->open.hub, buffer_slice(&opening->items), &call->watch.partition,
                        &call->op.err) == RC_OK) {
        streams_watch(call_start_on_streams(call), &call->watch);
    } else {
        call_refuse(call);
    }
}

static void on_hub_found(struct call *call)
{
    if (call->op.err.code == RC_OK && call->open.kind != ENTITY_HUB) {
        err_set(&call->op.err, RC_FORBIDDEN, "'%.*s' is a %s, and not a hub",
                SLICE_ARG(buffer_slice(&call->bytes)), entity_kind_name(call->open.kind));
    }
    if (call->op.err.code == RC_OK && call->items.len > 0) {
        watch_partition(call);
    } else {
        answer_with(call, write_hub);
    }
}

/* The request may carry a token, which counts as if it had been put. Python's SDK has put its own,
 * and sends something else in that place. */
static enum rc check_rights(struct peer *peer, struct slice name, struct amqp_value token,
                            struct err *err)
{
    char *path = mem_printf("%.*s/$management", SLICE_ARG(name));
    bool has_token = token.type == AMQP_STRING || token.type == AMQP_BINARY;
    enum rc rc = has_token ? peer_put_token(peer, token.bytes, slice_from(path), err) : RC_OK;
    if (rc == RC_OK) {
        rc = claims_check(&peer->claims, slice_from(path), ALL_RIGHTS, clock_wall_ms(), err);
    }
    free(path);
    return rc;
}

static enum rc start(struct call *call, const struct amqp_value *properties)
{
    struct err *err = &call->op.err;
    struct slice operation = amqp_lookup(properties, "operation").bytes;
    struct slice type = amqp_lookup(properties, "type").bytes;
    struct slice name = path_of_address(amqp_lookup(properties, "name").bytes);
    bool is_for_partition = slice_is(type, "com.microsoft:partition");
    if (!slice_is(operation, "READ") ||
        !(is_for_partition || slice_is(type, "com.microsoft:eventhub"))) {
        return err_unsupported(err, "the management operation '%.*s' on '%.*s'",
                               SLICE_ARG(operation), SLICE_ARG(type));
    }
    TRY(check_rights(call->link->peer, name, amqp_lookup(properties, "security_token"), err));
    /* A producer that parks events gives the path of the dead letters as its hub's name. */
    buffer_append(&call->bytes, path_owner(name));
    if (is_for_partition) {
        struct amqp_value partition = amqp_lookup(properties, "partition");
        buffer_append(&call->items, amqp_text(&partition));
    }
    if (call->bytes.len == 0 || (is_for_partition && call->items.len == 0)) {
        return err_set(err, RC_INVALID,
                       "the request must name its hub, and any partition, as text");
    }
    call->open.name.name = buffer_slice(&call->bytes);
    call->open.purpose = FOR_MANAGING;
    broker_open_entity(call_start(call), &call->open);
    return RC_OK;
}

void hub_properties_serve(struct request *request, const struct amqp_message *message)
{
    struct call *call = call_new(request->link, on_hub_found);
    call->request = request;
    call->memory += request_memory(request);
    if (start(call, &message->application_properties) != RC_OK) {
        call_refuse(call);
    }
}
