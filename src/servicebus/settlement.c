/* settlement.c: settles locks with the broker, for consumers and for $management alike. */
#include "servicebus/envelope.h"
#include "servicebus/peer.h"

struct settlement_call *settlement_new(struct link *link, enum settlement action, size_t count,
                                       struct dead_letter_cause cause)
{
    size_t size = sizeof(struct settlement_call) + count * sizeof(struct lock_token) +
                  dead_letter_cause_size(cause);
    struct settlement_call *call = mem_zeroed(1, size);
    call->link = link;
    call->size = size;
    call->settle.source = link->source;
    call->settle.action = action;
    call->settle.tokens = call->tokens;
    call->settle.count = count;
    call->settle.cause = dead_letter_cause_copy(cause, (char *)&call->tokens[count]);
    return call;
}

void settlement_submit(struct settlement_call *call, void (*done)(struct shard_op *))
{
    struct peer *peer = call->link->peer;
    peer_begin_write(peer, call->size);
    link_hold_for(call->link, &call->settle.op, done);
    broker_settle(peer->service->broker, &call->settle);
}

void settlement_finish(struct settlement_call *call)
{
    peer_end_write(call->link->peer, call->size);
    link_release(call->link);
    free(call);
}

enum rc settlement_refuse_property_changes(const struct amqp_value *map, bool is_dead_letter,
                                           struct err *err)
{
    if (!amqp_is_well_formed(map)) {
        return err_set(err, RC_INVALID, "the properties given with a settlement are malformed");
    }
    struct amqp_items items = amqp_items_of(map);
    for (struct amqp_value key, value; amqp_next(&items, &key) && amqp_next(&items, &value);) {
        bool is_cause =
            slice_is(key.bytes, DEAD_LETTER_REASON) || slice_is(key.bytes, DEAD_LETTER_DESCRIPTION);
        if (!is_dead_letter || !is_cause) {
            return err_unsupported(err, "changing a message's properties when settling it");
        }
    }
    return RC_OK;
}
