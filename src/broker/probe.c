#include "broker/probe.h"

#include "broker/entity.h"
#include "message/compose.h"

/* A probe that is cut short leaves its message behind. */
static const uint64_t TIME_TO_LIVE_MS = MINUTE_MS;

void probe_queue_add(struct broker *broker)
{
    struct entity_definition definition = {.kind = ENTITY_QUEUE, .name = SLICE("$probe")};
    definition.settings = entity_settings_default(ENTITY_QUEUE);
    definition.settings.time_to_live_ms = TIME_TO_LIVE_MS;
    entity_add(broker, PROBE_QUEUE, &definition);
}

static enum rc send_message(struct broker *broker, struct slice message, struct err *err)
{
    struct send_op send = {.entity = PROBE_QUEUE, .messages = &message, .count = 1};
    SHARD_AWAIT(&send.change.op, broker_send(broker, &send));
    *err = send.change.op.err;
    return err->code;
}

/* Every node sends before it takes one, so there is one for each. */
static enum rc receive_message(struct broker *broker, struct slice expected, struct err *err)
{
    struct receive_op receive = {
        .waiting.source.entity = PROBE_QUEUE, .deletes = true, .max_count = 1, .max_bytes = KIB};
    SHARD_AWAIT(&receive.waiting.op, broker_receive(broker, &receive));
    *err = receive.waiting.op.err;
    const struct deliveries *got = &receive.deliveries;
    if (err->code == RC_OK && (got->count != 1 || !slice_equal(got->items->message, expected))) {
        err_set(err, RC_UNAVAILABLE, "a message that was sent was not received");
    }
    arena_free(&receive.deliveries.arena);
    return err->code;
}

enum rc broker_probe(struct broker *broker, struct err *err)
{
    struct buffer message = {0};
    compose_message(&message, &(struct message_parts){.body = SLICE("probe")});
    enum rc rc = send_message(broker, buffer_slice(&message), err);
    if (rc == RC_OK) {
        rc = receive_message(broker, buffer_slice(&message), err);
    }
    buffer_free(&message);
    return rc;
}
