/* sending.c: what a producer does differently when its entity is a hub. */
#include "base/random.h"
#include "message/encode.h"
#include "servicebus/envelope.h"
#include "servicebus/events/partition.h"
#include "servicebus/producer.h"
#include "servicebus/transaction.h"

#include <inttypes.h>
#include <xxhash.h>

#define PRODUCER_ID "com.microsoft:producer-id"
#define PRODUCER_EPOCH "com.microsoft:producer-epoch"
#define PRODUCER_SEQUENCE "com.microsoft:producer-sequence-number"

/* JavaScript holds the id in a double. */
static const uint64_t MAX_GENERATED_ID = (UINT64_C(1) << 53) - 1;

static uint64_t random_number(void)
{
    uint64_t number = 0;
    random_fill(&number, sizeof number);
    return number;
}

static enum rc read_mark(struct producer *producer, const struct amqp_value *properties,
                         struct err *err)
{
    struct amqp_value id = amqp_lookup(properties, PRODUCER_ID);
    struct amqp_value epoch = amqp_lookup(properties, PRODUCER_EPOCH);
    struct amqp_value sequence = amqp_lookup(properties, PRODUCER_SEQUENCE);
    producer->names_its_sequence = sequence.type != AMQP_NULL;
    producer->mark = (struct producer_mark){
        .is_numbered = true,
        .id = amqp_number_or(&id, random_number() & MAX_GENERATED_ID),
        .epoch = (int64_t)amqp_number_or(&epoch, 0),
        .sequence = (uint32_t)amqp_number_or(&sequence, 0),
    };
    if (!producer->has_partition) {
        return err_set(err, RC_FORBIDDEN, "an idempotent producer must send to one partition");
    }
    return RC_OK;
}

enum rc events_read_attach(struct producer *producer, const struct amqp_attach *attach,
                           struct err *err)
{
    struct entity_path path;
    TRY(path_parse(slice_from(producer->link.path), &path, err));
    producer->has_partition = path.partition.ptr != NULL;
    producer->is_for_events = producer->has_partition;
    if (amqp_attach_desires(attach, "com.microsoft:idempotent-producer")) {
        return read_mark(producer, &attach->properties, err);
    }
    return RC_OK;
}

/* A client that knows where it is goes on from there, so that what it sends again is a repeat. */
static int32_t last_number_for(const struct producer *producer, const struct producer_op *entry)
{
    if (producer->names_its_sequence) {
        return (int32_t)producer->mark.sequence;
    }
    return entry->has_sent ? (int32_t)entry->producer.sequence : -1;
}

static void on_entered(struct call *call)
{
    struct link *link = call->link;
    const struct producer *producer = producer_of(link);
    if (call->op.err.code != RC_OK || !link->amqp) {
        link_fail(link, &call->op.err);
        return;
    }
    struct buffer *properties = &call->bytes;
    size_t map = amqp_open_map(properties);
    amqp_put_symbol(properties, SLICE(PRODUCER_ID));
    amqp_put_long(properties, (int64_t)producer->mark.id);
    amqp_put_symbol(properties, SLICE(PRODUCER_EPOCH));
    amqp_put_short(properties, (int16_t)producer->mark.epoch);
    amqp_put_symbol(properties, SLICE(PRODUCER_SEQUENCE));
    amqp_put_int(properties, last_number_for(producer, &call->producer));
    amqp_close_map(properties, map);
    producer_start(link, buffer_slice(properties));
}

enum rc events_open(struct producer *producer, struct err *err)
{
    struct link *link = &producer->link;
    struct partition_id partition = {0};
    if (producer->has_partition) {
        TRY(partition_of_link(link, ENTITY_HUB, &partition, err));
    }
    /* Links that each send one batch must not all begin their round in the same place. */
    producer->partition = producer->has_partition ? partition.index : (uint16_t)random_number();
    if (!producer->mark.is_numbered) {
        producer_start(link, SLICE_NONE);
        return RC_OK;
    }
    struct call *call = call_new(link, on_entered);
    call->producer.partition = partition;
    call->producer.producer = producer->mark;
    streams_enter_producer(call_start_on_streams(call), &call->producer);
    return RC_OK;
}

static enum rc take_number(struct append_op *append, const struct amqp_message *event)
{
    struct amqp_value number = amqp_lookup(&event->annotations, PRODUCER_SEQUENCE);
    uint64_t given = amqp_number_or(&number, UINT64_MAX);
    if (append->count == 0) {
        append->producer.sequence = (uint32_t)given;
    }
    if (given != ((append->producer.sequence + append->count) & PRODUCER_SEQUENCE_MASK)) {
        return err_set(&append->op.err, RC_OUT_OF_ORDER,
                       "an idempotent producer's events need consecutive numbers in the "
                       "annotation " PRODUCER_SEQUENCE);
    }
    append->digest = XXH3_64bits_withSeed(event->body.ptr, event->body.len, append->digest);
    return RC_OK;
}

/* The message is in call->bytes. */
static enum rc add_event(struct call *call, struct slice message)
{
    struct amqp_message event;
    TRY(amqp_message_parse(message, &event, &call->op.err));
    if (call->append.producer.is_numbered) {
        TRY(take_number(&call->append, &event));
    }
    buffer_append(&call->items, slice_of(&message, sizeof message));
    call->append.count++;
    return RC_OK;
}

/* A batch goes where its envelope's key says. */
static enum rc read_key(struct append_op *append, struct slice payload)
{
    struct amqp_message outermost;
    TRY(amqp_message_split(payload, &outermost, &append->op.err));
    struct amqp_value key = amqp_lookup(&outermost.annotations, ANNOTATION_PARTITION_KEY);
    append->key = amqp_text(&key);
    return envelope_check_id("an event's partition key", &key, &append->op.err);
}

static uint32_t choose_partition(struct producer *producer, struct slice key)
{
    uint32_t count = producer->link.hub.partition_count;
    if (producer->has_partition) {
        return producer->partition;
    }
    return key.ptr ? partition_for_key(key, count) : producer->partition++ % count;
}

static enum rc check_outside_transaction(struct call *call, uint64_t transaction)
{
    struct err *err = &call->op.err;
    if (transaction == 0) {
        return RC_OK;
    }
    err_set(err, RC_FORBIDDEN, "events cannot be a part of a transaction");
    transaction_spoil(call->link->peer, transaction, err);
    return err->code;
}

enum rc events_send(struct call *call, const struct amqp_incoming *incoming)
{
    struct link *link = call->link;
    struct producer *producer = producer_of(link);
    struct append_op *append = &call->append;
    struct amqp_incoming kept = *incoming;
    TRY(check_outside_transaction(call, incoming->transaction));
    buffer_append(&call->bytes, incoming->payload);
    kept.payload = buffer_slice(&call->bytes);
    append->producer = producer->mark;
    TRY(producer_unpack(call, &kept, add_event));
    TRY(read_key(append, kept.payload));
    append->events = (const struct slice *)(void *)call->items.data;
    append->partition = (struct partition_id){link->hub.number, link->hub.space,
                                              choose_partition(producer, append->key)};
    producer->last_transfer.count = append->count;
    TRY(throttle_admit(peer_hub_throttle(link->peer), producer->last_transfer,
                       connection_now_ms(link->peer->connection), &append->op.err));
    streams_append(call_start_on_streams(call), append);
    return RC_OK;
}
