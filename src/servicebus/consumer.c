/* A consumer asks the broker for one batch at a time, and only while the client has credit and is
 * keeping up. So a slow reader holds one batch, and the other messages stay in the store for
 * others. */
#include "servicebus/consumer.h"

#include "servicebus/call.h"
#include "servicebus/envelope.h"

enum {
    MAX_BATCH_MESSAGES = 512
};

/* Shared between a connection's consumers. */
static const size_t BATCH_BYTES_PER_CONNECTION = MIB;

void consumer_stop_waiting(struct consumer *consumer, const struct waiting_op *waiting,
                           bool cancels)
{
    struct call *call = call_new(&consumer->link, NULL);
    call->stop.source = consumer->link.source;
    call->stop.waiting = waiting;
    call->stop.cancels = cancels;
    broker_stop_waiting(call_start(call), &call->stop);
}

static void begin_batch(struct consumer *consumer)
{
    struct peer *peer = consumer->link.peer;
    const struct deliveries *batch = &consumer->receive.deliveries;
    for (size_t i = 0; i < batch->count; i++) {
        size_t size = batch->items[i].message.len;
        consumer->batch_bytes += size;
        throttle_charge(peer_throttle(peer), DIRECTION_OUT, (struct traffic){size, 1},
                        connection_now_ms(peer->connection));
    }
    peer->batch_bytes += consumer->batch_bytes;
}

/* Messages that the client never got go back without counting as delivered. */
static void give_back_unsent(struct consumer *consumer)
{
    struct deliveries *batch = &consumer->receive.deliveries;
    const struct delivery *unsent = batch->items + consumer->next;
    size_t count = batch->count - consumer->next;
    struct call *call = call_new(&consumer->link, NULL);
    if (consumer->deletes) {
        call->arena = batch->arena;
        batch->arena = (struct arena){0};
        call->memory += consumer->batch_bytes;
        call->put_back.entity = consumer->link.source.entity;
        call->put_back.deliveries = unsent;
        call->put_back.count = count;
        broker_put_back(call_start(call), &call->put_back);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        buffer_append(&call->items, slice_of(&unsent[i].token, sizeof unsent[i].token));
    }
    call->settle.source = consumer->link.source;
    call->settle.action = SETTLE_RELEASE;
    call->settle.tokens = (const struct lock_token *)call->items.data;
    call->settle.count = count;
    broker_settle(call_start(call), &call->settle);
}

static void end_batch(struct consumer *consumer)
{
    struct deliveries *batch = &consumer->receive.deliveries;
    if (consumer->next < batch->count) {
        give_back_unsent(consumer);
    }
    arena_free(&batch->arena);
    batch->count = 0;
    consumer->next = 0;
    consumer->link.peer->batch_bytes -= consumer->batch_bytes;
    consumer->batch_bytes = 0;
}

static void send_batch(struct consumer *consumer)
{
    struct link *link = &consumer->link;
    struct buffer *message = &link->peer->scratch;
    const struct deliveries *batch = &consumer->receive.deliveries;
    while (link->amqp && consumer->next < batch->count && amqp_link_can_send(link->amqp)) {
        const struct delivery *delivery = &batch->items[consumer->next];
        struct lock_token tag = azure_swap_token(delivery->token.bytes);
        envelope_write_delivery(message, delivery, TOKEN_ELSEWHERE);
        /* A send that fails has closed the link, and so given back the rest of the batch. */
        if (amqp_link_send(link->amqp, consumer->deletes ? NULL : tag.bytes, 0,
                           buffer_slice(message))) {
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
    receive->waiting.source = link->source;
    receive->waiting.wait = !amqp_link_is_draining(link->amqp);
    receive->deletes = consumer->deletes;
    receive->max_count = min_u64(amqp_link_credit(link->amqp), MAX_BATCH_MESSAGES);
    receive->max_bytes = BATCH_BYTES_PER_CONNECTION / link->peer->consumer_count;
    consumer->receive_waits = receive->waiting.wait;
    consumer->receiving = true;
    link_hold_for(link, &receive->waiting.op, on_received);
    broker_receive(peer_broker(link->peer), receive);
}

/* Does whatever the link's state calls for. `nothing_left` is the broker's word on a drain. */
static void advance(struct consumer *consumer, bool nothing_left)
{
    struct link *link = &consumer->link;
    if (consumer->receiving) {
        if (consumer->receive_waits &&
            (amqp_link_is_draining(link->amqp) || amqp_link_credit(link->amqp) == 0)) {
            consumer->receive_waits = false;
            consumer_stop_waiting(consumer, &consumer->receive.waiting, false);
        }
        return;
    }
    send_batch(consumer);
    bool has_credit = link->amqp && amqp_link_credit(link->amqp) > 0;
    if (has_credit && consumer->next < consumer->receive.deliveries.count) {
        return; /* Until the session's window opens. */
    }
    end_batch(consumer);
    if (!link->amqp || link->peer->stopping) {
        return;
    }
    bool can_ask = has_credit && !link_is_throttled(link, peer_throttle(link->peer), DIRECTION_OUT);
    if (amqp_link_is_draining(link->amqp) && (nothing_left || !can_ask)) {
        amqp_link_drain(link->amqp);
    } else if (can_ask && !connection_is_congested(link->peer->connection)) {
        ask_for_batch(consumer);
    }
}

static void on_received(struct shard_op *op)
{
    struct consumer *consumer = CONTAINER_OF(op, struct consumer, receive.waiting.op);
    struct receive_op *receive = &consumer->receive;
    consumer->receiving = false;
    consumer->receive_waits = false;
    if (op->err.code != RC_OK) {
        receive->deliveries.count = 0;
        link_fail(&consumer->link, &op->err);
    }
    begin_batch(consumer);
    peer_review_keys(consumer->link.peer);
    advance(consumer, receive->exhausted && !receive->waiting.wait);
    if (consumer->session && !consumer->link.amqp) {
        session_claim_end(consumer);
    }
    peer_check_memory(consumer->link.peer);
    link_release(&consumer->link);
}

static void on_flow(struct link *link)
{
    advance(consumer_of(link), false);
}

static void on_woken(struct link *link)
{
    struct consumer *consumer = consumer_of(link);
    if (link->accepted) {
        on_flow(link);
    } else {
        consumer_stop_waiting(consumer, &consumer->session->accept.waiting, false);
    }
}

void consumer_start(struct consumer *consumer, struct amqp_acceptance acceptance)
{
    link_accept(&consumer->link, acceptance);
    consumer->link.peer->consumer_count++;
    on_flow(&consumer->link);
}

static enum rc read_attach(struct link *link, const struct amqp_attach *attach, struct err *err)
{
    consumer_of(link)->deletes = attach->sender_settles == AMQP_SENDS_SETTLED;
    return session_claim_read(consumer_of(link), attach, err);
}

static void on_opened(struct link *link)
{
    struct consumer *consumer = consumer_of(link);
    if (consumer->session) {
        session_claim_start(consumer);
    } else {
        consumer_start(consumer, (struct amqp_acceptance){0});
    }
}

static void on_detached(struct link *link)
{
    struct consumer *consumer = consumer_of(link);
    if (link->accepted) {
        link->peer->consumer_count--;
    }
    if (consumer->receiving) {
        consumer_stop_waiting(consumer, &consumer->receive.waiting, true);
    } else {
        end_batch(consumer);
    }
    /* What a receive has deleted must be back in its place before another takes the session. */
    if (consumer->session && !(consumer->receiving && consumer->deletes)) {
        session_claim_end(consumer);
    }
}

static void free_consumer(struct link *link)
{
    session_claim_free(consumer_of(link)->session);
}

const struct link_type consumer_type = {
    .size = sizeof(struct consumer),
    .rights = RIGHT_LISTEN,
    .purpose = FOR_RECEIVING,
    .read_attach = read_attach,
    .opened = on_opened,
    .flow = on_flow,
    .outcome = consumer_on_outcome,
    .woken = on_woken,
    .detached = on_detached,
    .free = free_consumer,
};
