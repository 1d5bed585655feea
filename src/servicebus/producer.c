/* producer.c: a link on which a client sends to a queue. A send is accepted once it is durable. */
#include "servicebus/envelope.h"
#include "servicebus/peer.h"

enum {
    CREDIT = 2000
};

struct producer {
    struct link link;
    uint32_t in_flight;
};

/* One transfer: a message, or a batch of them. */
struct send_call {
    struct send_op send;
    struct producer *producer;
    struct amqp_incoming incoming; /* Without its payload. */
    struct buffer bytes;           /* The messages, end to end. */
    struct buffer slices;
};

static struct producer *producer_of(struct link *link)
{
    return CONTAINER_OF(link, struct producer, link);
}

/* Credit comes back as sends are committed, and in large steps, to spare frames. */
static void renew_credit(struct link *link)
{
    uint32_t in_flight = producer_of(link)->in_flight;
    if (link->amqp && amqp_link_credit(link->amqp) + in_flight <= CREDIT / 2) {
        amqp_link_grant(link->amqp, CREDIT - in_flight);
    }
}

static enum rc add_message(struct send_call *call, struct slice encoded, uint64_t now_ms)
{
    size_t start = call->bytes.len;
    TRY(envelope_admit(encoded, now_ms, &call->bytes, &call->send.op.err));
    struct slice message = {.len =
                                call->bytes.len - start}; /* Placed once the bytes stop moving. */
    buffer_append(&call->slices, slice_of(&message, sizeof message));
    call->send.count++;
    return RC_OK;
}

static enum rc add_batch(struct send_call *call, struct slice encoded, uint64_t now_ms)
{
    struct err *err = &call->send.op.err;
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
        if (add_message(call, section.bytes, now_ms) != RC_OK) {
            return err_wrap(err, "message %zu of the batch", call->send.count + 1);
        }
    }
    return RC_OK;
}

static enum rc prepare(struct send_call *call, const struct amqp_incoming *incoming)
{
    struct err *err = &call->send.op.err;
    TRY(link_check_size(&call->producer->link, incoming, err));
    if (incoming->format == AMQP_FORMAT_BATCH) {
        TRY(add_batch(call, incoming->payload, clock_wall_ms()));
    } else if (incoming->format == 0) {
        TRY(add_message(call, incoming->payload, clock_wall_ms()));
    } else {
        return err_unsupported(err, "the message format 0x%08x", incoming->format);
    }
    struct slice *messages = (struct slice *)(void *)call->slices.data;
    const char *next = call->bytes.data;
    for (size_t i = 0; i < call->send.count; i++) {
        messages[i].ptr = next;
        next += messages[i].len;
    }
    call->send.messages = messages;
    return RC_OK;
}

static size_t memory_of(const struct send_call *call)
{
    return sizeof *call + call->bytes.capacity + call->slices.capacity;
}

static void finish(struct send_call *call)
{
    struct link *link = &call->producer->link;
    link_answer(link, &call->incoming, &call->send.op.err);
    renew_credit(link);
    buffer_free(&call->bytes);
    buffer_free(&call->slices);
    free(call);
}

static void on_stored(struct shard_op *op)
{
    struct send_call *call = CONTAINER_OF(op, struct send_call, send.op);
    struct link *link = &call->producer->link;
    size_t memory = memory_of(call);
    call->producer->in_flight--;
    finish(call);
    peer_end_write(link->peer, memory);
    link_release(link);
}

static void on_message(struct link *link, const struct amqp_incoming *incoming)
{
    struct send_call *call = NEW(struct send_call);
    call->producer = producer_of(link);
    call->incoming = (struct amqp_incoming){.id = incoming->id, .settled = incoming->settled};
    call->send.queue = link->source.queue;
    if (prepare(call, incoming) != RC_OK) {
        finish(call);
        return;
    }
    call->producer->in_flight++;
    peer_begin_write(link->peer, memory_of(call));
    link_hold_for(link, &call->send.op, on_stored);
    broker_send(link->peer->service->broker, &call->send);
}

const struct link_type producer_type = {
    .size = sizeof(struct producer),
    .accepted = renew_credit,
    .message = on_message,
};
