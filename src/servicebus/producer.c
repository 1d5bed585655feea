#include "servicebus/producer.h"

#include "servicebus/transaction.h"

enum {
    CREDIT = 2000,
    /* Credit cannot be taken back, so under a throttle a link gets little at a time. */
    FIRST_THROTTLED_CREDIT = 16,
    MAX_THROTTLED_CREDIT = 256,
    THROTTLED_GRANTS_PER_SECOND = 16,
};

static uint32_t full_credit(const struct producer *producer, const struct throttle *throttle)
{
    if (throttle->units == 0) {
        return CREDIT;
    }
    if (producer->last_transfer.bytes == 0) {
        return FIRST_THROTTLED_CREDIT;
    }
    uint64_t transfers =
        throttle_times_per_second(throttle, DIRECTION_IN, producer->last_transfer) /
        THROTTLED_GRANTS_PER_SECOND;
    return (uint32_t)min_u64(max_u64(transfers, 1), MAX_THROTTLED_CREDIT);
}

/* Credit comes back as sends are committed, and in large steps, to spare frames. */
static void renew_credit(struct link *link)
{
    struct producer *producer = producer_of(link);
    struct throttle *throttle =
        link->kind == ENTITY_HUB ? peer_hub_throttle(link->peer) : peer_throttle(link->peer);
    uint32_t credit = full_credit(producer, throttle);
    if (!link->amqp || link->wake.place != 0 ||
        amqp_link_credit(link->amqp) + producer->in_flight > credit / 2) {
        return;
    }
    if (!link_is_throttled(link, throttle, DIRECTION_IN)) {
        amqp_link_grant(link->amqp, credit - producer->in_flight);
    }
}

static enum rc add_batch(struct call *call, struct slice sections,
                         enum rc (*add)(struct call *call, struct slice message))
{
    struct err *err = &call->op.err;
    struct reader reader = {.rest = sections};
    for (size_t number = 1; reader.rest.len > 0; number++) {
        struct amqp_value section = amqp_take(&reader);
        if (section.descriptor == AMQP_FOOTER) {
            break;
        }
        if (section.descriptor != AMQP_DATA || section.type != AMQP_BINARY) {
            return err_set(err, RC_INVALID, "a batch must hold each message in a data section");
        }
        if (add(call, section.bytes) != RC_OK) {
            return err_wrap(err, "message %zu of the batch", number);
        }
    }
    return RC_OK;
}

enum rc producer_unpack(struct call *call, const struct amqp_incoming *incoming,
                        enum rc (*add)(struct call *call, struct slice message))
{
    TRY(link_check_size(call->link, incoming, &call->op.err));
    if (incoming->format == 0) {
        return add(call, incoming->payload);
    }
    if (incoming->format != AMQP_FORMAT_BATCH) {
        return err_unsupported(&call->op.err, "the message format 0x%08x", incoming->format);
    }
    struct amqp_message envelope;
    TRY(amqp_message_parse(incoming->payload, &envelope, &call->op.err));
    return add_batch(call, envelope.body, add);
}

static enum rc send_messages(struct call *call, const struct amqp_incoming *incoming)
{
    struct link *link = call->link;
    const struct producer *producer = producer_of(link);
    call->send.entity = producer->destination != 0 ? producer->destination : link->source.entity;
    call->send.via = producer->destination != 0 ? link->source.entity : 0;
    TRY(transaction_join(call, incoming->transaction));
    TRY(producer_unpack(call, incoming, call_add_message));
    TRY(call_end_messages(call));
    (link->type == &parker_type ? broker_park : broker_send)(call_start(call), &call->send);
    return RC_OK;
}

/* The one way for a send to be unavailable before it reaches a shard is a throttle. */
static enum failure_cause cause_of(const struct call *call)
{
    if (call->op.err.code == RC_UNAVAILABLE) {
        return call->op.done ? FAILURE_SERVER : FAILURE_THROTTLED;
    }
    return call->op.err.code == RC_CORRUPT ? FAILURE_SERVER : FAILURE_CLIENT;
}

static void answer_send(struct call *call)
{
    struct meters *meters = call->link->peer->meters;
    histogram_add_since(&meters->latencies[METERED_SEND], call->started_ns);
    if (call->op.err.code != RC_OK) {
        meters->failures[METERED_SEND][cause_of(call)]++;
    }
    producer_of(call->link)->in_flight--;
    link_answer(call->link, &call->receipt, &call->op.err);
    link_follow_entity(call->link, &call->op.err);
    renew_credit(call->link);
}

static void on_message(struct link *link, const struct amqp_incoming *incoming)
{
    struct producer *producer = producer_of(link);
    struct call *call = call_new(link, answer_send);
    call->started_ns = clock_steady_ns();
    call->receipt = receipt_for(incoming);
    producer->in_flight++;
    producer->last_transfer = (struct traffic){incoming->size, 1};
    if ((producer->is_for_events ? events_send : send_messages)(call, incoming) != RC_OK) {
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
    return events_read_attach(producer_of(link), attach, err);
}

void producer_start(struct link *link, struct slice properties)
{
    link_accept(link, (struct amqp_acceptance){.properties = properties});
    renew_credit(link);
}

static enum rc check_not_via(enum entity_kind kind, struct err *err)
{
    if (kind == ENTITY_HUB || kind == ENTITY_CONSUMER_GROUP) {
        return err_set(err, RC_FORBIDDEN, "a send by way of another entity cannot involve a %s",
                       entity_kind_name(kind));
    }
    return RC_OK;
}

static void on_destination_found(struct link *link, const struct open_op *open)
{
    struct err err;
    if (check_not_via(open->kind, &err) != RC_OK) {
        link_fail(link, &err);
        return;
    }
    producer_of(link)->destination = open->entity;
    link->max_message_size = open->max_message_size;
    producer_start(link, SLICE_NONE);
}

static enum rc open_producer(struct link *link, struct err *err)
{
    struct producer *producer = producer_of(link);
    if (link->onward_path) {
        TRY(check_not_via(link->kind, err));
        return link_look_up(link, link->onward_path, on_destination_found, err);
    }
    producer->is_for_events |= link->kind == ENTITY_HUB;
    if (producer->is_for_events) {
        return events_open(producer, err);
    }
    producer_start(link, SLICE_NONE);
    return RC_OK;
}

static void on_opened(struct link *link)
{
    struct err err;
    if (open_producer(link, &err) != RC_OK) {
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

/* Those who park events are a hub's readers, whose keys need not let them send to it. */
const struct link_type parker_type = {
    .size = sizeof(struct producer),
    .rights = RIGHT_SEND | RIGHT_LISTEN,
    .purpose = FOR_SENDING,
    .read_attach = read_attach,
    .opened = on_opened,
    .message = on_message,
    .woken = renew_credit,
};
