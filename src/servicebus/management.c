/* management.c: a queue's $management node, through which locks outlive their links. */
#include "message/encode.h"
#include "servicebus/node.h"

static void write_expirations(struct buffer *out, const struct settle_op *renewal)
{
    size_t map = amqp_open_map(out);
    amqp_put_string(out, SLICE("expirations"));
    size_t array = amqp_open_array(out, CODE_TIMESTAMP);
    for (size_t i = 0; i < renewal->count; i++) {
        put_fixed(out, renewal->locked_until_ms, sizeof renewal->locked_until_ms);
    }
    amqp_close_array(out, array, renewal->count);
    amqp_close_map(out, map);
}

static void on_settled(struct shard_op *op)
{
    struct settlement_call *call = CONTAINER_OF(op, struct settlement_call, settle.op);
    struct buffer body = {0};
    if (op->err.code == RC_OK && call->settle.action == SETTLE_RENEW) {
        write_expirations(&body, &call->settle);
    }
    request_answer(call->request, &op->err, buffer_slice(&body));
    buffer_free(&body);
    settlement_finish(call);
}

static enum rc settle(struct request *request, const struct amqp_value *body,
                      enum settlement action, struct dead_letter_cause cause, struct err *err)
{
    struct amqp_value tokens = amqp_lookup(body, "lock-tokens");
    size_t count = amqp_items_of(&tokens).left;
    struct settlement_call *call = settlement_new(request->link, action, count, cause);
    struct amqp_items items = amqp_items_of(&tokens);
    size_t valid = 0;
    for (struct amqp_value token; amqp_next(&items, &token) && token.type == AMQP_UUID; valid++) {
        memcpy(call->tokens[valid].bytes, token.bytes.ptr, LOCK_TOKEN_SIZE);
    }
    if (count == 0 || valid < count) {
        free(call);
        return err_set(err, RC_INVALID, "lock-tokens must be an array of UUIDs");
    }
    call->request = request;
    call->size += sizeof *request + request->message_id.capacity + strlen(request->reply_to);
    settlement_submit(call, on_settled);
    return RC_OK;
}

static enum rc update_disposition(struct request *request, const struct amqp_value *body,
                                  struct err *err)
{
    struct slice status = amqp_lookup(body, "disposition-status").bytes;
    struct amqp_value changes = amqp_lookup(body, "properties-to-modify");
    struct dead_letter_cause cause = {0};
    TRY(settlement_refuse_property_changes(&changes, false, err));
    if (slice_is(status, "completed")) {
        return settle(request, body, SETTLE_COMPLETE, cause, err);
    }
    if (slice_is(status, "abandoned")) {
        return settle(request, body, SETTLE_ABANDON, cause, err);
    }
    if (slice_is(status, "suspended")) {
        struct amqp_value reason = amqp_lookup(body, "deadletter-reason");
        struct amqp_value description = amqp_lookup(body, "deadletter-description");
        cause = (struct dead_letter_cause){amqp_text(&reason), amqp_text(&description)};
        return settle(request, body, SETTLE_DEAD_LETTER, cause, err);
    }
    if (slice_is(status, "defered")) { /* Azure's spelling. */
        return err_unsupported(err, "deferring messages");
    }
    return err_set(err, RC_INVALID, "'%.*s' is not a disposition-status", SLICE_ARG(status));
}

enum rc management_serve(struct request *request, const struct amqp_message *message,
                         struct err *err)
{
    struct slice operation = amqp_lookup(&message->application_properties, "operation").bytes;
    struct amqp_value body = amqp_message_value(message);
    if (!amqp_is_well_formed(&body)) {
        return err_set(err, RC_INVALID, "the request's body is malformed");
    }
    if (slice_is(operation, "com.microsoft:renew-lock")) {
        return settle(request, &body, SETTLE_RENEW, (struct dead_letter_cause){0}, err);
    }
    if (slice_is(operation, "com.microsoft:update-disposition")) {
        return update_disposition(request, &body, err);
    }
    return err_unsupported(err, "the management operation '%.*s'", SLICE_ARG(operation));
}
