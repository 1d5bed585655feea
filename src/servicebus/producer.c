/* producer.c: a link on which a client sends. A send is accepted once it is durable. */
#include "message/sections.h"
#include "servicebus/transaction.h"

enum {
    CREDIT = 2000,
    /* Credit cannot be taken back, so under a throttle a link gets little at a time. */
    FIRST_THROTTLED_CREDIT = 16,
    MAX_THROTTLED_CREDIT = 256,
};
static const size_t THROTTLED_BYTES_PER_UNIT = 256 * KIB;

struct producer {
    struct link link;
    uint64_t destination; /* Where its messages go by way of its own entity; or 0. */
    uint32_t in_flight;
    size_t last_size;
};

static struct producer *producer_of(struct link *link)
{
    return CONTAINER_OF(link, struct producer, link);
}

static uint32_t full_credit(const struct producer *producer, const struct throttle *throttle)
{
    if (throttle->units == 0) {
        return CREDIT;
    }
    if (producer->last_size == 0) {
        return FIRST_THROTTLED_CREDIT;
    }
    uint64_t transfers = throttle->units * THROTTLED_BYTES_PER_UNIT / producer->last_size;
    return (uint32_t)min_u64(max_u64(transfers, 1), MAX_THROTTLED_CREDIT);
}

/* Credit comes back as sends are committed, and in large steps, to spare frames. */
static void renew_credit(struct link *link)
{
    struct producer *producer = producer_of(link);
    struct throttle *throttle = peer_throttle(link->peer);
    uint32_t credit = full_credit(producer, throttle);
    if (!link->amqp || link->wake.place != 0 ||
        amqp_link_credit(link->amqp) + producer->in_flight > credit / 2) {
        return;
    }
    uint64_t now_ms = connection_now_ms(link->peer->connection);
    uint64_t delay_ms = throttle_delay_ms(throttle, DIRECTION_IN, now_ms);
    if (delay_ms > 0) {
        link_wake_at(link, now_ms + delay_ms);
    } else {
        amqp_link_grant(link->amqp, credit - producer->in_flight);
    }
}

static enum rc add_batch(struct call *call, struct slice encoded)
{
    struct err *err = &call->op.err;
    struct amqp_message envelope;
    TRY(amqp_message_parse(encoded, &envelope, err));
    for (struct reader sections = {.rest = envelope.body}; sections.rest.len > 0;) {
        struct amqp_value section = amqp_take(&sections);
        if (section.descriptor == AMQP_FOOTER) {
            break;
        }
        if (section.descriptor != AMQP_DATA || section.type != AMQP_BINARY) {
            return err_set(err, RC_INVALID, "a batch must hold each message in a data section");
        }
        if (call_add_message(call, section.bytes) != RC_OK) {
            return err_wrap(err, "message %zu of the batch", call->send.count + 1);
        }
    }
    return RC_OK;
}

static enum rc prepare(struct call *call, const struct amqp_incoming *incoming)
{
    TRY(transaction_join(call, incoming->transaction));
    TRY(link_check_size(call->link, incoming, &call->op.err));
    if (incoming->format == AMQP_FORMAT_BATCH) {
        TRY(add_batch(call, incoming->payload));
    } else if (incoming->format == 0) {
        TRY(call_add_message(call, incoming->payload));
    } else {
        return err_unsupported(&call->op.err, "the message format 0x%08x", incoming->format);
    }
    return call_end_messages(call);
}

static void answer_send(struct call *call)
{
    producer_of(call->link)->in_flight--;
    link_answer(call->link, &call->receipt, &call->op.err);
    link_follow_entity(call->link, &call->op.err);
    renew_credit(call->link);
}

static void on_message(struct link *link, const struct amqp_incoming *incoming)
{
    struct producer *producer = producer_of(link);
    struct call *call = call_new(link, answer_send);
    call->receipt = receipt_for(incoming);
    call->send.entity = producer->destination != 0 ? producer->destination : link->source.entity;
    call->send.via = producer->destination != 0 ? link->source.entity : 0;
    producer->in_flight++;
    producer->last_size = incoming->size;
    if (prepare(call, incoming) == RC_OK) {
        broker_send(call_start(call), &call->send);
    } else {
        call_refuse(call);
    }
}

static enum rc read_attach(struct link *link, const struct amqp_attach *attach, struct err *err)
{
    struct amqp_value onward =
        amqp_lookup(&attach->properties, "com.microsoft:transfer-destination-address");
    if (onward.type != AMQP_NULL && !amqp_text(&onward).ptr) {
        return err_set(err, RC_INVALID, "the transfer-destination-address must be text");
    }
    if (onward.type != AMQP_NULL) {
        link->onward_path = mem_string(path_of_address(onward.bytes));
    }
    return RC_OK;
}

static void start(struct link *link)
{
    link_accept(link, (struct amqp_acceptance){0});
    renew_credit(link);
}

static void on_destination_found(struct link *link, const struct open_op *open)
{
    producer_of(link)->destination = open->entity;
    link->max_message_size = open->max_message_size;
    start(link);
}

static void on_opened(struct link *link)
{
    struct err err;
    if (!link->onward_path) {
        start(link);
    } else if (link_look_up(link, link->onward_path, on_destination_found, &err) != RC_OK) {
        link_fail(link, &err);
    }
}

const struct link_type producer_type = {
    .size = sizeof(struct producer),
    .rights = RIGHT_SEND,
    .purpose = FOR_SENDING,
    .read_attach = read_attach,
    .opened = on_opened,
    .message = on_message,
    .woken = renew_credit,
};
