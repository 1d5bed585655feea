#include "servicebus/call.h"

#include "servicebus/envelope.h"
#include "servicebus/transaction.h"

struct call *call_new(struct link *link, void (*answer)(struct call *call))
{
    struct call *call = NEW(struct call);
    call->link = link;
    call->answer = answer;
    call->memory = sizeof *call;
    return call;
}

size_t call_memory(const struct call *call)
{
    return call->memory + call->bytes.capacity + call->items.capacity;
}

void call_free(struct call *call)
{
    buffer_free(&call->bytes);
    buffer_free(&call->items);
    arena_free(&call->arena);
    free(call->sequences);
    free(call);
}

static void finish(struct call *call)
{
    if (call->answer) {
        call->answer(call);
    }
    if (call->transaction) {
        transaction_take(call->transaction, call);
    } else {
        call_free(call);
    }
}

void call_refuse(struct call *call)
{
    finish(call);
}

static void on_done(struct shard_op *op)
{
    struct call *call = CONTAINER_OF(op, struct call, op);
    struct link *link = call->link;
    size_t memory = call_memory(call);
    finish(call);
    peer_end_write(link->peer, memory);
    link_release(link);
}

struct broker *call_start(struct call *call)
{
    peer_begin_write(call->link->peer, call_memory(call));
    link_hold_for(call->link, &call->op, on_done);
    return peer_broker(call->link->peer);
}

struct streams *call_start_on_streams(struct call *call)
{
    call_start(call);
    return peer_streams(call->link->peer);
}

enum rc call_add_message(struct call *call, struct slice encoded)
{
    size_t start = call->bytes.len;
    TRY(envelope_admit(encoded, &call->bytes, &call->op.err));
    struct slice placed_later = {.len = call->bytes.len - start};
    buffer_append(&call->items, slice_of(&placed_later, sizeof placed_later));
    call->send.count++;
    return RC_OK;
}

enum rc call_end_messages(struct call *call)
{
    struct peer *peer = call->link->peer;
    struct slice *messages = (struct slice *)(void *)call->items.data;
    const char *next = call->bytes.data;
    for (size_t i = 0; i < call->send.count; i++) {
        messages[i].ptr = next;
        next += messages[i].len;
    }
    call->send.messages = messages;
    if (call->transaction) {
        TRY(transaction_count_messages(call->transaction, call->send.count, &call->op.err));
    }
    return throttle_admit(peer_throttle(peer), (struct traffic){call->bytes.len, 1},
                          connection_now_ms(peer->connection), &call->op.err);
}
