/* transfer.c: messages in frames, both ways, and their settlement. */
#include "amqp/state.h"

enum {
    MAX_TRANSFER_OVERHEAD = 64, /* The frame header and the longest transfer that we write. */
    MAX_PARTIAL_BYTES = 64 * 1024 * 1024,
};

static void close_link(struct amqp_link *link, const char *condition, const char *description)
{
    amqp_link_close(link, &(struct amqp_error){slice_from(condition), slice_from(description)});
}

uint64_t amqp_transaction_number(const struct amqp_value *id)
{
    bool is_ours = id->type == AMQP_BINARY && id->bytes.len == sizeof(uint64_t);
    uint64_t number = is_ours ? binary_load(id->bytes.ptr, id->bytes.len) : 0;
    return number > 0 ? number : UINT64_MAX;
}

/* Returns 0 unless the state is transactional, and then leaves the outcome that it wraps. */
static uint64_t unwrap_transaction(struct amqp_value *state)
{
    if (state->descriptor != AMQP_TRANSACTIONAL_STATE) {
        return 0;
    }
    struct amqp_value fields[TRANSACTIONAL_FIELDS];
    amqp_fields(state, fields, TRANSACTIONAL_FIELDS);
    *state = fields[TRANSACTIONAL_OUTCOME];
    return amqp_transaction_number(&fields[TRANSACTIONAL_ID]);
}

static bool start_incoming(struct amqp_link *link, const struct amqp_value *fields)
{
    if (link->credit == 0) {
        close_link(link, "amqp:link:transfer-limit-exceeded", "a message was sent without credit");
        return false;
    }
    link->credit--;
    link->delivery_count++;
    link->incoming = (struct amqp_incoming){
        .id = (uint32_t)fields[TRANSFER_ID].number,
        .format = (uint32_t)amqp_number_or(&fields[TRANSFER_FORMAT], 0),
    };
    struct slice tag = slice_head(fields[TRANSFER_TAG].bytes, AMQP_TAG_SIZE);
    if (tag.len > 0) {
        memcpy(link->incoming.tag, tag.ptr, tag.len);
    }
    return true;
}

/* Leaves incoming.payload as all that has arrived, or absent once that is too much. */
static void add_payload(struct amqp_link *link, struct slice payload)
{
    struct amqp_incoming *incoming = &link->incoming;
    incoming->size += payload.len;
    if (incoming->size > link->max_message_size) {
        link_drop_partial(link);
        incoming->payload = SLICE_NONE;
    } else if (!link->mid_message && link->partial.len == 0) {
        incoming->payload = payload;
    } else {
        buffer_append(&link->partial, payload);
        link->session->connection->partial_bytes += payload.len;
        incoming->payload = buffer_slice(&link->partial);
    }
}

struct violation transfer_on_frame(struct amqp_link *link, const struct amqp_value *fields,
                                   struct slice payload)
{
    struct amqp_connection *connection = link->session->connection;
    if (link->we_send) {
        return (struct violation){"amqp:not-allowed", "a transfer came from a link's receiver"};
    }
    if (link->phase == LINK_DETACHING) {
        return NO_VIOLATION; /* It crossed our detach. */
    }
    if (!link->mid_message && fields[TRANSFER_ID].type != AMQP_UNSIGNED) {
        return (struct violation){"amqp:invalid-field", "a transfer has no delivery-id"};
    }
    uint32_t open_id = link->incoming.id;
    if (link->mid_message && amqp_number_or(&fields[TRANSFER_ID], open_id) != open_id) {
        return (struct violation){"amqp:invalid-field",
                                  "the delivery-id changed in the middle of a message"};
    }
    if (!link->mid_message && !start_incoming(link, fields)) {
        return NO_VIOLATION;
    }
    bool aborted = amqp_is_true(&fields[TRANSFER_ABORTED]);
    link->mid_message = amqp_is_true(&fields[TRANSFER_MORE]) && !aborted;
    link->incoming.settled |= amqp_is_true(&fields[TRANSFER_SETTLED]);
    if (fields[TRANSFER_STATE].descriptor == AMQP_TRANSACTIONAL_STATE) {
        struct amqp_value state = fields[TRANSFER_STATE];
        link->incoming.transaction = unwrap_transaction(&state);
    }
    add_payload(link, payload);
    if (connection->partial_bytes > MAX_PARTIAL_BYTES) {
        return (struct violation){"amqp:resource-limit-exceeded",
                                  "over 64 MB of messages have been sent in part"};
    }
    if (!link->mid_message) {
        if (!aborted && link->user) {
            connection->config.events->message(link->user, &link->incoming);
        }
        link_drop_partial(link);
    }
    return NO_VIOLATION;
}

bool amqp_link_can_send(const struct amqp_link *link)
{
    return link->phase == LINK_ATTACHED && link->credit > 0 && link->session->peer_window > 0;
}

/* Writes one frame of the session's latest delivery, and returns the payload that is left. */
static struct slice write_transfer(struct amqp_link *link, struct slice payload)
{
    struct amqp_session *session = link->session;
    const struct outgoing_delivery *delivery = &session->outgoing;
    size_t room = session->connection->peer_max_frame - MAX_TRANSFER_OVERHEAD;
    struct frame frame = frame_open(session->connection, session->channel, AMQP_TRANSFER);
    amqp_put_uint(frame.out, link->handle);
    amqp_put_uint(frame.out, delivery->id);
    amqp_put_binary(frame.out, slice_of(delivery->tag, sizeof delivery->tag));
    amqp_put_uint(frame.out, delivery->format);
    amqp_put_boolean(frame.out, delivery->settled);
    amqp_put_boolean(frame.out, payload.len > room);
    frame_close(frame, TRANSFER_FIELDS, slice_head(payload, room));
    session->next_outgoing_transfer++;
    session->peer_window--;
    return slice_after(payload, room);
}

static struct slice write_while_window_lasts(struct amqp_link *link, struct slice payload)
{
    do {
        payload = write_transfer(link, payload);
    } while (payload.len > 0 && link->session->peer_window > 0);
    return payload;
}

bool amqp_link_send(struct amqp_link *link, const char *tag, uint32_t format, struct slice payload)
{
    struct amqp_session *session = link->session;
    if (tag && session->connection->unsettled_count >= AMQP_MAX_UNSETTLED) {
        close_link(link, "amqp:resource-limit-exceeded",
                   "the connection has too many unsettled messages");
        return false;
    }
    struct outgoing_delivery *delivery = &session->outgoing;
    *delivery = (struct outgoing_delivery){session->next_delivery++, format, tag == NULL};
    if (tag) {
        memcpy(delivery->tag, tag, sizeof delivery->tag);
        link_await(link, delivery->id, tag);
    } else {
        binary_store(delivery->tag, delivery->id, sizeof delivery->id);
    }
    link->credit--;
    link->delivery_count++;
    struct slice rest = write_while_window_lasts(link, payload);
    if (rest.len > 0) {
        session->interrupted_link = link;
        session->interrupted_sent = 0;
        buffer_append(&session->interrupted, rest);
    }
    return true;
}

void transfer_resume(struct amqp_session *session)
{
    struct amqp_link *link = session->interrupted_link;
    if (!link || session->peer_window == 0) {
        return;
    }
    struct slice rest = slice_after(buffer_slice(&session->interrupted), session->interrupted_sent);
    rest = write_while_window_lasts(link, rest);
    session->interrupted_sent = session->interrupted.len - rest.len;
    if (rest.len > 0) {
        return;
    }
    session->interrupted_link = NULL;
    buffer_free(&session->interrupted);
    if (link->owes_flow) {
        link->owes_flow = false;
        frame_write_flow(session, link);
        link->draining = link->draining && link->credit > 0;
    }
}

static void write_outcome(struct accepted_run one, enum amqp_descriptor outcome,
                          const struct amqp_error *error)
{
    if (outcome == AMQP_ACCEPTED) {
        frame_add_accepted(one);
    } else {
        frame_write_disposition(one, outcome, error);
    }
}

void amqp_link_settle(struct amqp_link *link, uint32_t id, enum amqp_descriptor outcome,
                      const struct amqp_error *error)
{
    write_outcome((struct accepted_run){link->session, !link->we_send, true, id, id}, outcome,
                  error);
}

void amqp_link_settle_in(struct amqp_link *link, uint32_t id, uint64_t transaction,
                         enum amqp_descriptor outcome)
{
    struct map_node *awaited = map_find(&link->session->awaited[link->we_send], KEY_OF(id));
    if (awaited) {
        link_stop_awaiting(CONTAINER_OF(awaited, struct awaited_delivery, by_id));
    }
    struct accepted_run one = {link->session, !link->we_send, true, id, id};
    frame_write_transactional_disposition(one, transaction, outcome);
}

void amqp_link_confirm_in(struct amqp_link *link, uint32_t id, const char *tag,
                          uint64_t transaction, enum amqp_descriptor outcome)
{
    link_await(link, id, tag)->confirmed_in = transaction;
    struct accepted_run one = {link->session, false, false, id, id};
    frame_write_transactional_disposition(one, transaction, outcome);
}

void amqp_link_propose(struct amqp_link *link, uint32_t id, const char *tag,
                       enum amqp_descriptor outcome, const struct amqp_error *error)
{
    link_await(link, id, tag);
    write_outcome((struct accepted_run){link->session, true, false, id, id}, outcome, error);
}

static void tell_outcome(struct map *awaited, struct amqp_outcome *outcome)
{
    struct map_node *node = map_find(awaited, KEY_OF(outcome->id));
    if (!node) {
        return;
    }
    struct awaited_delivery *delivery = CONTAINER_OF(node, struct awaited_delivery, by_id);
    struct amqp_link *link = delivery->link;
    char tag[AMQP_TAG_SIZE];
    outcome->tag = memcpy(tag, delivery->tag, sizeof tag);
    bool only_settles = outcome->settled && outcome->transaction != 0 &&
                        outcome->transaction == delivery->confirmed_in;
    link_stop_awaiting(delivery);
    if (link->user && !only_settles) {
        link->session->connection->config.events->outcome(link->user, outcome);
    }
    outcome->tag = NULL;
}

/* The peer chooses the range, so the work is bounded by what we await instead. The ids are gathered
 * first because telling one outcome may close a link, and so remove other deliveries. */
static void tell_wide_range(struct map *awaited, uint32_t first, uint32_t width,
                            struct amqp_outcome *outcome)
{
    uint32_t *ids = mem_alloc(map_count(awaited) * sizeof *ids);
    size_t count = 0;
    for (struct map_node *node = map_first(awaited); node; node = map_next(node)) {
        uint32_t id = CONTAINER_OF(node, struct awaited_delivery, by_id)->id;
        if (id - first <= width) {
            ids[count++] = id;
        }
    }
    for (size_t i = 0; i < count; i++) {
        outcome->id = ids[i];
        tell_outcome(awaited, outcome);
    }
    free(ids);
}

void transfer_on_disposition(struct amqp_session *session, const struct amqp_value *fields)
{
    struct amqp_outcome outcome = {
        .state = fields[DISPOSITION_STATE],
        .settled = amqp_is_true(&fields[DISPOSITION_SETTLED]),
    };
    outcome.transaction = unwrap_transaction(&outcome.state);
    bool in_progress =
        outcome.state.descriptor == AMQP_UNDESCRIBED || outcome.state.descriptor == AMQP_RECEIVED;
    if (in_progress && !outcome.settled) {
        return;
    }
    struct map *awaited = &session->awaited[amqp_is_true(&fields[DISPOSITION_ROLE])];
    uint32_t first = (uint32_t)fields[DISPOSITION_FIRST].number;
    uint32_t width = (uint32_t)amqp_number_or(&fields[DISPOSITION_LAST], first) - first;
    if (width >= map_count(awaited)) {
        tell_wide_range(awaited, first, width, &outcome);
        return;
    }
    for (uint32_t offset = 0; offset <= width; offset++) {
        outcome.id = first + offset;
        tell_outcome(awaited, &outcome);
    }
}
