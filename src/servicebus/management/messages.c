/* messages.c: the operations on messages that are not tied to a receiving link. */
#include "message/encode.h"
#include "servicebus/envelope.h"
#include "servicebus/management/operation.h"

enum {
    MAX_NUMBERS = 5000 /* Of sequence numbers or lock tokens in a request. */
};

/* A request whose answer may be large counts for this much, so that few are in flight at once. */
static const size_t LIKELY_ANSWER_SIZE = MIB;

static enum rc items_under(struct call *call, const struct amqp_value *body, const char *key,
                           struct amqp_items *out)
{
    struct amqp_value list = amqp_lookup(body, key);
    *out = amqp_items_of(&list);
    if (list.type == AMQP_MAP || out->left == 0 || out->left > MAX_NUMBERS) {
        return err_set(&call->op.err, RC_INVALID, "%s must list 1 to %d values", key, MAX_NUMBERS);
    }
    return RC_OK;
}

static enum rc read_sequences(struct call *call, const struct amqp_value *body, size_t *count)
{
    struct amqp_items items;
    TRY(items_under(call, body, "sequence-numbers", &items));
    call->sequences = mem_zeroed(items.left, sizeof *call->sequences);
    call->memory += items.left * sizeof *call->sequences;
    for (struct amqp_value number; amqp_next(&items, &number);) {
        if (number.type != AMQP_SIGNED && number.type != AMQP_UNSIGNED) {
            return err_set(&call->op.err, RC_INVALID, "sequence-numbers must be whole numbers");
        }
        call->sequences[(*count)++] = number.number;
    }
    return RC_OK;
}

/* Locks */

static enum rc settle(struct call *call, const struct amqp_value *body, struct source source,
                      enum settlement action)
{
    struct amqp_items items;
    TRY(items_under(call, body, "lock-tokens", &items));
    for (struct amqp_value token; amqp_next(&items, &token); call->settle.count++) {
        if (token.type != AMQP_UUID) {
            return err_set(&call->op.err, RC_INVALID, "lock-tokens must be an array of UUIDs");
        }
        buffer_append(&call->items, token.bytes);
    }
    call->settle.source = source;
    call->settle.action = action;
    call->settle.tokens = (const struct lock_token *)call->items.data;
    call->settle.edits = buffer_slice(&call->bytes);
    broker_settle(call_start(call), &call->settle);
    return RC_OK;
}

static enum rc renew_locks(struct call *call, const struct amqp_value *body, struct source source)
{
    return settle(call, body, source, SETTLE_RENEW);
}

static void write_expirations(struct call *call, struct buffer *out)
{
    amqp_put_string(out, SLICE("expirations"));
    size_t array = amqp_open_array(out, CODE_TIMESTAMP);
    for (size_t i = 0; i < call->settle.count; i++) {
        put_fixed(out, call->settle.locked_until_ms, sizeof(uint64_t));
    }
    amqp_close_array(out, array, call->settle.count);
}

static enum rc update_disposition(struct call *call, const struct amqp_value *body,
                                  struct source source)
{
    /* In Azure's spelling. */
    static const char *const statuses[] = {
        [SETTLE_COMPLETE] = "completed",
        [SETTLE_ABANDON] = "abandoned",
        [SETTLE_DEFER] = "defered",
        [SETTLE_DEAD_LETTER] = "suspended",
    };
    struct err *err = &call->op.err;
    struct slice status = amqp_lookup(body, "disposition-status").bytes;
    struct amqp_value changes = amqp_lookup(body, "properties-to-modify");
    struct amqp_value reason = amqp_lookup(body, "deadletter-reason");
    struct amqp_value description = amqp_lookup(body, "deadletter-description");
    TRY(envelope_read_changes(&changes, &call->bytes, err));
    TRY(envelope_read_cause(amqp_text(&reason), amqp_text(&description), &call->bytes, err));
    for (enum settlement action = 0; action < COUNT_OF(statuses); action++) {
        if (statuses[action] && slice_is(status, statuses[action])) {
            return settle(call, body, source, action);
        }
    }
    return err_set(err, RC_INVALID, "'%.*s' is not a disposition-status", SLICE_ARG(status));
}

/* Reading */

static void write_messages(struct call *call, struct buffer *out, const struct deliveries *found)
{
    struct peer *peer = call->link->peer;
    struct buffer message = {0};
    amqp_put_string(out, SLICE("messages"));
    size_t list = amqp_open_list(out);
    for (size_t i = 0; i < found->count; i++, message.len = 0) {
        const struct delivery *delivery = &found->items[i];
        envelope_write_delivery(&message, delivery, TOKEN_IN_MESSAGE);
        size_t map = amqp_open_map(out);
        amqp_put_string(out, SLICE("message"));
        amqp_put_binary(out, buffer_slice(&message));
        if (delivery->locked_until_ms != 0) {
            amqp_put_string(out, SLICE("lock-token"));
            amqp_put_uuid(out, delivery->token.bytes);
        }
        amqp_close_map(out, map);
    }
    amqp_close_list(out, list);
    buffer_free(&message);
    throttle_charge(peer_throttle(peer), DIRECTION_OUT, (struct traffic){out->len, 1},
                    connection_now_ms(peer->connection));
}

static enum rc peek(struct call *call, const struct amqp_value *body, struct source source)
{
    uint64_t count = 0;
    TRY(operation_number(call, body, "from-sequence-number", 0, &call->peek.from_sequence));
    TRY(operation_number(call, body, "message-count", 1, &count));
    call->peek.source = source;
    call->peek.max_count = count;
    call->memory += LIKELY_ANSWER_SIZE;
    broker_peek(call_start(call), &call->peek);
    return RC_OK;
}

static void write_peeked(struct call *call, struct buffer *out)
{
    call->request->found_nothing = call->peek.deliveries.count == 0;
    write_messages(call, out, &call->peek.deliveries);
}

static void free_peeked(struct call *call)
{
    arena_free(&call->peek.deliveries.arena);
}

static enum rc receive_deferred(struct call *call, const struct amqp_value *body,
                                struct source source)
{
    uint64_t mode = 0;
    TRY(operation_number(call, body, "receiver-settle-mode", 0, &mode));
    if (mode > AMQP_SETTLES_SECOND) {
        return err_set(&call->op.err, RC_INVALID, "receiver-settle-mode must be 0 or 1");
    }
    TRY(read_sequences(call, body, &call->deferred.count));
    call->deferred.source = source;
    call->deferred.deletes = mode == AMQP_SETTLES_FIRST;
    call->deferred.sequences = call->sequences;
    call->memory += LIKELY_ANSWER_SIZE;
    broker_receive_deferred(call_start(call), &call->deferred);
    return RC_OK;
}

static void write_deferred(struct call *call, struct buffer *out)
{
    write_messages(call, out, &call->deferred.deliveries);
}

static void free_deferred(struct call *call)
{
    arena_free(&call->deferred.deliveries.arena);
}

static enum rc purge(struct call *call, const struct amqp_value *body, struct source source)
{
    uint64_t count = 0;
    struct amqp_value before = amqp_lookup(body, "enqueued-time-utc");
    TRY(operation_number(call, body, "message-count", 1, &count));
    if (before.type != AMQP_TIMESTAMP) {
        return err_set(&call->op.err, RC_INVALID, "enqueued-time-utc must be a timestamp");
    }
    call->purge.source = source;
    call->purge.max_count = count;
    call->purge.enqueued_before_ms = (int64_t)before.number > 0 ? before.number : 0;
    broker_purge(call_start(call), &call->purge);
    return RC_OK;
}

static void write_purged(struct call *call, struct buffer *out)
{
    amqp_put_string(out, SLICE("message-count"));
    amqp_put_int(out, (int32_t)call->purge.count);
}

/* Scheduling */

static enum rc add_scheduled(struct call *call, const struct amqp_value *item)
{
    struct amqp_value message = amqp_lookup(item, "message");
    size_t max_size = request_max_message_size(call->request);
    if (message.type != AMQP_BINARY) {
        return err_set(&call->op.err, RC_INVALID, "it has no encoded message");
    }
    if (message.bytes.len > max_size) {
        return err_set(&call->op.err, RC_TOO_BIG, "it has %zu bytes and the limit is %zu",
                       message.bytes.len, max_size);
    }
    return call_add_message(call, message.bytes);
}

static enum rc schedule(struct call *call, const struct amqp_value *body, struct source source)
{
    struct amqp_items items;
    TRY(items_under(call, body, "messages", &items));
    if (source.subqueue != SUBQUEUE_ACTIVE) {
        return err_set(&call->op.err, RC_FORBIDDEN,
                       "messages cannot be sent to a dead-letter queue");
    }
    for (struct amqp_value item; amqp_next(&items, &item);) {
        if (add_scheduled(call, &item) != RC_OK) {
            return err_wrap(&call->op.err, "message %zu to schedule", call->send.count + 1);
        }
    }
    TRY(call_end_messages(call));
    call->sequences = mem_zeroed(call->send.count, sizeof *call->sequences);
    call->send.entity = source.entity;
    call->send.sequences = call->sequences;
    broker_send(call_start(call), &call->send);
    return RC_OK;
}

static void write_scheduled(struct call *call, struct buffer *out)
{
    amqp_put_string(out, SLICE("sequence-numbers"));
    size_t array = amqp_open_array(out, CODE_LONG);
    for (size_t i = 0; i < call->send.count; i++) {
        put_fixed(out, call->sequences[i], sizeof(uint64_t));
    }
    amqp_close_array(out, array, call->send.count);
}

static enum rc cancel(struct call *call, const struct amqp_value *body, struct source source)
{
    TRY(read_sequences(call, body, &call->cancel.count));
    if (source.subqueue != SUBQUEUE_ACTIVE) {
        return err_set(&call->op.err, RC_FORBIDDEN,
                       "a dead-letter queue has no scheduled messages");
    }
    call->cancel.entity = source.entity;
    call->cancel.sequences = call->sequences;
    broker_cancel_scheduled(call_start(call), &call->cancel);
    return RC_OK;
}

const struct operation message_operations[] = {
    {"renew-lock", RIGHT_LISTEN, IGNORES_TRANSACTION, renew_locks, write_expirations},
    {"update-disposition", RIGHT_LISTEN, JOINS_TRANSACTION, update_disposition},
    {"peek-message", RIGHT_LISTEN, IGNORES_TRANSACTION, peek, write_peeked, free_peeked},
    {"receive-by-sequence-number", RIGHT_LISTEN, IGNORES_TRANSACTION, receive_deferred,
     write_deferred, free_deferred},
    {"batch-delete-messages", RIGHT_LISTEN, REFUSES_TRANSACTION, purge, write_purged},
    {"schedule-message", RIGHT_SEND, JOINS_TRANSACTION, schedule, write_scheduled},
    {"cancel-scheduled-message", RIGHT_SEND, JOINS_TRANSACTION, cancel},
    {0},
};
