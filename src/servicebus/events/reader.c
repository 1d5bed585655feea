/* reader.c: a link on which a client reads one partition.
 * It fetches a batch at a time, and only while the client has credit and is keeping up. At the end
 * of the partition it watches for more. Events go out settled: a reader's place is its own affair.
 */
#include "message/encode.h"
#include "servicebus/envelope.h"
#include "servicebus/events/partition.h"

#include <inttypes.h>

/* Shared between a connection's readers. */
static const size_t BATCH_BYTES_PER_CONNECTION = 2 * MIB;
static const size_t MAX_BATCH_BYTES = 256 * KIB;

struct event_reader {
    struct link link;
    struct start start;
    bool tells_last_event;

    struct membership_op membership;
    struct watch_op watch;
    struct fetch_op fetch; /* Between fetches it holds the reader's place, and its batch. */
    struct leave_op leave;
    bool has_joined;
    bool is_watching;
    bool is_fetching;
    bool is_up_to_date; /* fetch.state has been watched since the last fetch. */
    uint64_t watched_ms;
    struct reader unsent; /* In fetch.events. */
};

static struct event_reader *reader_of(struct link *link)
{
    return CONTAINER_OF(link, struct event_reader, link);
}

static void put_last_event(struct buffer *out, const struct event_reader *reader)
{
    amqp_put_descriptor(out, AMQP_DELIVERY_ANNOTATIONS);
    size_t map = amqp_open_map(out);
    partition_put_last_event(out, &reader->fetch.state, amqp_put_symbol);
    amqp_put_symbol(out, SLICE("runtime_info_retrieval_time_utc"));
    amqp_put_timestamp(out, reader->watched_ms);
    amqp_close_map(out, map);
}

static void put_annotations(struct buffer *out, const struct amqp_value *sent,
                            const struct event *event)
{
    /* An event that was read and sent on still carries the last hub's. */
    static const char *const ours[] = {ANNOTATION_SEQUENCE_NUMBER, ANNOTATION_OFFSET,
                                       ANNOTATION_ENQUEUED_TIME, ANNOTATION_PARTITION_KEY};
    size_t count = event->key.ptr ? COUNT_OF(ours) : COUNT_OF(ours) - 1;
    size_t map = amqp_open_section_without(out, AMQP_MESSAGE_ANNOTATIONS, sent, ours, count);
    amqp_put_symbol(out, SLICE(ANNOTATION_SEQUENCE_NUMBER));
    amqp_put_long(out, (int64_t)event->sequence);
    amqp_put_symbol(out, SLICE(ANNOTATION_OFFSET));
    partition_put_offset(out, (int64_t)event->sequence);
    amqp_put_symbol(out, SLICE(ANNOTATION_ENQUEUED_TIME));
    amqp_put_timestamp(out, event->enqueued_ms);
    if (event->key.ptr) {
        amqp_put_symbol(out, SLICE(ANNOTATION_PARTITION_KEY));
        amqp_put_string(out, event->key);
    }
    amqp_close_map(out, map);
}

static void write_delivery(struct buffer *out, const struct event_reader *reader,
                           const struct event *event)
{
    struct amqp_message message;
    struct err checked_when_sent;
    amqp_message_split(event->message, &message, &checked_when_sent);
    buffer_append(out, message.header.encoded);
    if (reader->tells_last_event) {
        put_last_event(out, reader);
    }
    put_annotations(out, &message.annotations, event);
    buffer_append(out, message.properties.encoded);
    buffer_append(out, message.application_properties.encoded);
    buffer_append(out, message.body);
}

static void send_batch(struct event_reader *reader)
{
    struct link *link = &reader->link;
    struct buffer *message = &link->peer->scratch;
    struct traffic sent = {0};
    while (reader->unsent.rest.len > 0 && amqp_link_can_send(link->amqp)) {
        struct event event = event_take(&reader->unsent);
        write_delivery(message, reader, &event);
        amqp_link_send(link->amqp, NULL, 0, buffer_slice(message));
        buffer_reset(message, KEPT_SCRATCH_MEMORY);
        sent.bytes += event.message.len;
        sent.count++;
    }
    throttle_charge(peer_hub_throttle(link->peer), DIRECTION_OUT, sent,
                    connection_now_ms(link->peer->connection));
}

static void drop_batch(struct event_reader *reader)
{
    reader->link.peer->batch_bytes -= reader->fetch.events.len;
    reader->unsent = (struct reader){0};
    buffer_free(&reader->fetch.events);
}

static void on_watched(struct shard_op *op);
static void on_fetched(struct shard_op *op);

static void watch(struct event_reader *reader, uint64_t until_next)
{
    reader->is_watching = true;
    reader->watch.until_next = until_next;
    link_hold_for(&reader->link, &reader->watch.op, on_watched);
    streams_watch(peer_streams(reader->link.peer), &reader->watch);
}

static void fetch(struct event_reader *reader)
{
    struct peer *peer = reader->link.peer;
    reader->is_fetching = true;
    reader->is_up_to_date = false;
    reader->fetch.max_bytes =
        min_u64(BATCH_BYTES_PER_CONNECTION / peer->consumer_count, MAX_BATCH_BYTES);
    link_hold_for(&reader->link, &reader->fetch.op, on_fetched);
    streams_fetch(peer_streams(peer), &reader->fetch);
}

static void ask_for_more(struct event_reader *reader)
{
    struct link *link = &reader->link;
    bool is_draining = amqp_link_is_draining(link->amqp);
    bool is_at_end = reader->fetch.from >= reader->fetch.state.next;
    if (is_draining && (reader->is_watching || (is_at_end && reader->is_up_to_date))) {
        amqp_link_drain(link->amqp);
    } else if (reader->is_watching) {
        return;
    } else if (is_at_end || (reader->tells_last_event && !reader->is_up_to_date)) {
        watch(reader, is_draining ? 0 : reader->fetch.from + 1);
    } else if (!connection_is_congested(link->peer->connection)) {
        fetch(reader);
    }
}

/* Does whatever the link's state calls for. */
static void advance(struct link *link)
{
    struct event_reader *reader = reader_of(link);
    if (!link->amqp || reader->is_fetching ||
        (reader->is_watching && reader->watch.until_next == 0)) {
        return;
    }
    send_batch(reader);
    bool has_credit = amqp_link_credit(link->amqp) > 0;
    if (reader->unsent.rest.len == 0) {
        drop_batch(reader);
    } else if (has_credit) {
        return; /* Until the session's window opens. */
    }
    if (has_credit && !link->peer->stopping &&
        !link_is_throttled(link, peer_hub_throttle(link->peer), DIRECTION_OUT)) {
        ask_for_more(reader);
    } else if (amqp_link_is_draining(link->amqp)) {
        amqp_link_drain(link->amqp);
    }
    /* By the next time, more may have come. */
    reader->is_up_to_date = false;
}

static void go_on_after(struct event_reader *reader, struct shard_op *op)
{
    struct link *link = &reader->link;
    if (op->err.code != RC_OK) {
        link_fail(link, &op->err);
    }
    peer_review_keys(link->peer);
    advance(link);
    peer_check_memory(link->peer);
    link_release(link);
}

static void on_fetched(struct shard_op *op)
{
    struct event_reader *reader = CONTAINER_OF(op, struct event_reader, fetch.op);
    reader->is_fetching = false;
    reader->unsent.rest = buffer_slice(&reader->fetch.events);
    reader->link.peer->batch_bytes += reader->fetch.events.len;
    if (reader->fetch.events.len > 0) {
        reader->fetch.not_before_ms = 0;
    }
    go_on_after(reader, op);
}

static enum rc accept_reader(struct event_reader *reader, struct err *err)
{
    uint64_t next = reader->fetch.state.next;
    if (reader->start.sequence > reader->fetch.state.resumes_at) {
        return err_set(err, RC_INVALID,
                       "the reader's start is beyond the partition's last event, which is %" PRId64,
                       (int64_t)next - 1);
    }
    reader->fetch.from = reader->start.is_at_end ? next : min_u64(reader->start.sequence, next);
    reader->fetch.not_before_ms = reader->start.not_before_ms;
    reader->link.peer->consumer_count++;
    link_accept(&reader->link, (struct amqp_acceptance){.sends_settled = true});
    return RC_OK;
}

static void on_watched(struct shard_op *op)
{
    struct event_reader *reader = CONTAINER_OF(op, struct event_reader, watch.op);
    reader->is_watching = false;
    reader->is_up_to_date = true;
    reader->watched_ms = clock_wall_ms();
    reader->fetch.state = reader->watch.state;
    if (op->err.code == RC_OK && reader->link.amqp && !reader->link.accepted) {
        accept_reader(reader, &op->err);
    }
    go_on_after(reader, op);
}

static void on_membership_ended(struct shard_op *op)
{
    struct event_reader *reader = CONTAINER_OF(op, struct event_reader, membership.op);
    link_fail(&reader->link, &op->err);
    link_release(&reader->link);
}

static enum rc read_attach(struct link *link, const struct amqp_attach *attach, struct err *err)
{
    struct event_reader *reader = reader_of(link);
    struct amqp_value level = amqp_lookup(&attach->properties, AZURE_OWNER_LEVEL);
    if (level.type != AMQP_NULL && level.type != AMQP_SIGNED && level.type != AMQP_UNSIGNED) {
        return err_set(err, RC_INVALID, "a reader's owner level must be a whole number");
    }
    reader->membership.is_owner = level.type != AMQP_NULL;
    reader->membership.owner_level = (int64_t)level.number;
    reader->tells_last_event =
        amqp_attach_desires(attach, "com.microsoft:enable-receiver-runtime-metric");
    return start_read(&attach->source, &reader->start, err);
}

/* The link is accepted when the watch comes back, by when a refusal to join has closed it. */
static void on_opened(struct link *link)
{
    struct event_reader *reader = reader_of(link);
    struct membership_op *membership = &reader->membership;
    struct err err;
    if (partition_of_link(link, ENTITY_CONSUMER_GROUP, &membership->partition, &err) != RC_OK) {
        link_fail(link, &err);
        return;
    }
    membership->group = link->source.entity;
    reader->watch.partition = membership->partition;
    reader->has_joined = true;
    link_hold_for(link, &membership->op, on_membership_ended);
    streams_join(peer_streams(link->peer), membership);
    watch(reader, 0);
}

static void on_left(struct shard_op *op)
{
    link_release(&CONTAINER_OF(op, struct event_reader, leave.op)->link);
}

static void on_detached(struct link *link)
{
    struct event_reader *reader = reader_of(link);
    if (link->accepted) {
        link->peer->consumer_count--;
    }
    if (reader->has_joined) {
        reader->leave.partition = reader->membership.partition;
        reader->leave.membership = &reader->membership;
        reader->leave.watch = &reader->watch;
        link_hold_for(link, &reader->leave.op, on_left);
        streams_leave(peer_streams(link->peer), &reader->leave);
    }
}

static void free_reader(struct link *link)
{
    drop_batch(reader_of(link));
}

const struct link_type reader_type = {
    .size = sizeof(struct event_reader),
    .rights = RIGHT_LISTEN,
    .purpose = FOR_MANAGING,
    .read_attach = read_attach,
    .opened = on_opened,
    .flow = advance,
    .woken = advance,
    .detached = on_detached,
    .free = free_reader,
};
