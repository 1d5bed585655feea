/* consumer.c: a link on which a client receives from a queue, in peek-lock mode.
 * It asks the broker for one batch at a time, and only while the client has credit and is keeping
 * up. So a slow reader holds one batch, and the other messages stay in the store for others. */
#include "servicebus/envelope.h"
#include "servicebus/peer.h"

enum {
    MAX_BATCH_MESSAGES = 512
};

/* Shared between a connection's consumers. */
static const size_t BATCH_BYTES_PER_CONNECTION = MIB;
static const size_t KEPT_SCRATCH_MEMORY = 64 * KIB;

struct consumer {
    struct link link;
    /* The broker's while `receiving`. Otherwise it holds the batch, sent as far as `next`. */
    struct receive_op receive;
    size_t next;
    size_t batch_bytes;
    bool receiving;
    bool receive_waits; /* As far as this side knows. */
};

struct stop_call {
    struct stop_waiting_op stop;
    struct link *link;
};

static struct consumer *consumer_of(struct link *link)
{
    return CONTAINER_OF(link, struct consumer, link);
}

static void on_stopped_waiting(struct shard_op *op)
{
    struct stop_call *call = CONTAINER_OF(op, struct stop_call, stop.op);
    link_release(call->link);
    free(call);
}

static void stop_waiting(struct consumer *consumer)
{
    if (!consumer->receive_waits) {
        return;
    }
    consumer->receive_waits = false;
    struct stop_call *call = NEW(struct stop_call);
    call->link = &consumer->link;
    call->stop.source = consumer->link.source;
    call->stop.receive = &consumer->receive;
    link_hold_for(call->link, &call->stop.op, on_stopped_waiting);
    broker_stop_waiting(call->link->peer->service->broker, &call->stop);
}

static void on_released(struct shard_op *op)
{
    settlement_finish(CONTAINER_OF(op, struct settlement_call, settle.op));
}

static void begin_batch(struct consumer *consumer)
{
    for (size_t i = 0; i < consumer->receive.count; i++) {
        consumer->batch_bytes += consumer->receive.deliveries[i].message.len;
    }
    consumer->link.peer->batch_bytes += consumer->batch_bytes;
}

/* Ends the batch. Messages that the client never got go back without counting as delivered. */
static void end_batch(struct consumer *consumer)
{
    struct receive_op *receive = &consumer->receive;
    if (consumer->next < receive->count) {
        struct settlement_call *call =
            settlement_new(&consumer->link, SETTLE_RELEASE, receive->count - consumer->next,
                           (struct dead_letter_cause){0});
        for (size_t i = 0; i < call->settle.count; i++) {
            call->tokens[i] = receive->deliveries[consumer->next + i].token;
        }
        settlement_submit(call, on_released);
    }
    arena_free(&receive->arena);
    receive->count = 0;
    consumer->next = 0;
    consumer->link.peer->batch_bytes -= consumer->batch_bytes;
    consumer->batch_bytes = 0;
}

static void send_batch(struct consumer *consumer)
{
    struct link *link = &consumer->link;
    struct buffer *message = &link->peer->scratch;
    while (link->amqp && consumer->next < consumer->receive.count &&
           amqp_link_can_send(link->amqp)) {
        const struct delivery *delivery = &consumer->receive.deliveries[consumer->next];
        struct lock_token tag = envelope_swap_token(delivery->token.bytes);
        envelope_write_delivery(message, delivery);
        /* A send that fails has closed the link, and so given back the rest of the batch. */
        if (amqp_link_send(link->amqp, tag.bytes, 0, buffer_slice(message))) {
            consumer->next++;
        }
        buffer_reset(message, KEPT_SCRATCH_MEMORY);
    }
}

static void on_received(struct shard_op *op);

static void ask_for_batch(struct consumer *consumer)
{
    struct link *link = &consumer->link;
    struct receive_op *receive = &consumer->receive;
    receive->source = link->source;
    receive->max_count = min_u64(amqp_link_credit(link->amqp), MAX_BATCH_MESSAGES);
    receive->max_bytes = BATCH_BYTES_PER_CONNECTION / link->peer->consumer_count;
    receive->wait = !amqp_link_is_draining(link->amqp);
    consumer->receive_waits = receive->wait;
    consumer->receiving = true;
    link_hold_for(link, &receive->op, on_received);
    broker_receive(link->peer->service->broker, receive);
}

/* Does whatever the link's state calls for. `nothing_left` is the broker's word on a drain. */
static void advance(struct consumer *consumer, bool nothing_left)
{
    struct link *link = &consumer->link;
    if (consumer->receiving) {
        if (amqp_link_is_draining(link->amqp) || amqp_link_credit(link->amqp) == 0) {
            stop_waiting(consumer);
        }
        return;
    }
    send_batch(consumer);
    bool has_credit = link->amqp && amqp_link_credit(link->amqp) > 0;
    if (has_credit && consumer->next < consumer->receive.count) {
        return; /* Until the session's window opens. */
    }
    end_batch(consumer);
    if (!link->amqp || link->peer->stopping) {
        return;
    }
    if (amqp_link_is_draining(link->amqp) && (nothing_left || !has_credit)) {
        amqp_link_drain(link->amqp);
    } else if (has_credit && !connection_is_congested(link->peer->connection)) {
        ask_for_batch(consumer);
    }
}

static void on_received(struct shard_op *op)
{
    struct consumer *consumer = CONTAINER_OF(op, struct consumer, receive.op);
    consumer->receiving = false;
    consumer->receive_waits = false;
    if (op->err.code != RC_OK) {
        consumer->receive.count = 0;
        link_fail(&consumer->link, &op->err);
    }
    begin_batch(consumer);
    advance(consumer, consumer->receive.exhausted && !consumer->receive.wait);
    peer_check_memory(consumer->link.peer);
    link_release(&consumer->link);
}

static void on_flow(struct link *link)
{
    advance(consumer_of(link), false);
}

static void on_accepted(struct link *link)
{
    link->peer->consumer_count++;
    on_flow(link);
}

static void on_detached(struct link *link)
{
    struct consumer *consumer = consumer_of(link);
    link->peer->consumer_count--;
    if (consumer->receiving) {
        stop_waiting(consumer);
    } else {
        end_batch(consumer);
    }
}

static enum rc read_rejection(const struct amqp_value *state, struct dead_letter_cause *cause,
                              struct err *err)
{
    struct amqp_value field;
    amqp_fields(state, &field, 1);
    struct amqp_error error = amqp_error_of(&field);
    if (!slice_is(error.condition, "com.microsoft:dead-letter")) {
        *cause = (struct dead_letter_cause){error.condition, error.description};
        return RC_OK;
    }
    struct amqp_value reason = amqp_lookup(&error.info, DEAD_LETTER_REASON);
    struct amqp_value description = amqp_lookup(&error.info, DEAD_LETTER_DESCRIPTION);
    *cause = (struct dead_letter_cause){amqp_text(&reason), amqp_text(&description)};
    return settlement_refuse_property_changes(&error.info, true, err);
}

static enum rc read_outcome(const struct amqp_value *state, enum settlement *action,
                            struct dead_letter_cause *cause, struct err *err)
{
    struct amqp_value fields[MODIFIED_FIELDS];
    switch (state->descriptor) {
    case AMQP_ACCEPTED:
        *action = SETTLE_COMPLETE;
        return RC_OK;
    case AMQP_REJECTED:
        *action = SETTLE_DEAD_LETTER;
        return read_rejection(state, cause, err);
    case AMQP_MODIFIED:
        *action = SETTLE_ABANDON;
        amqp_fields(state, fields, MODIFIED_FIELDS);
        if (amqp_is_true(&fields[MODIFIED_UNDELIVERABLE])) {
            return err_unsupported(err, "deferring messages");
        }
        return settlement_refuse_property_changes(&fields[MODIFIED_ANNOTATIONS], false, err);
    case AMQP_RELEASED:
    case AMQP_RECEIVED:
    case AMQP_UNDESCRIBED:
        *action = SETTLE_RELEASE;
        return RC_OK;
    default:
        return err_unsupported(err, "transactions, or outcomes beyond those of AMQP 1.0");
    }
}

/* SDKs wait for their own outcome to come back settled. */
static void confirm(struct link *link, const struct amqp_outcome *outcome, struct err *result)
{
    if (!outcome->settled) {
        link_settle(link, outcome->id, outcome->state.descriptor, result);
    } else if (result->code != RC_OK && result->code != RC_LOCK_LOST) {
        link_fail(link, result);
    }
}

static void on_settled(struct shard_op *op)
{
    struct settlement_call *call = CONTAINER_OF(op, struct settlement_call, settle.op);
    confirm(call->link, &call->outcome, &op->err);
    settlement_finish(call);
}

static void on_outcome(struct link *link, const struct amqp_outcome *outcome)
{
    enum settlement action = SETTLE_RELEASE;
    struct dead_letter_cause cause = {0};
    struct err err;
    if (read_outcome(&outcome->state, &action, &cause, &err) != RC_OK) {
        confirm(link, outcome, &err);
        return;
    }
    struct settlement_call *call = settlement_new(link, action, 1, cause);
    call->tokens[0] = envelope_swap_token(outcome->tag);
    call->outcome = *outcome;
    settlement_submit(call, on_settled);
}

const struct link_type consumer_type = {
    .size = sizeof(struct consumer),
    .accepted = on_accepted,
    .flow = on_flow,
    .outcome = on_outcome,
    .detached = on_detached,
};
