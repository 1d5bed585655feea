/* frame.c: writes frames. */
#include "amqp/state.h"

enum {
    PLAIN_DATA_OFFSET = FRAME_HEADER_SIZE / FRAME_WORD,
    /* A description's own format code and size, and the null fields that follow it. */
    DESCRIPTION_OVERHEAD = 16,
    UTF8_CONTINUATION_MASK = 0xC0,
    UTF8_CONTINUATION = 0x80,
};

/* Link credit does the limiting, so the session's window never needs to close. Each flow renews it.
 */
static const uint32_t SESSION_WINDOW = (uint32_t)1 << 30;

static void put_header(struct buffer *out, enum frame_type type, uint16_t channel)
{
    put_fixed(out, FRAME_HEADER_SIZE, FRAME_WORD);
    buffer_byte(out, PLAIN_DATA_OFFSET);
    buffer_byte(out, type);
    put_fixed(out, channel, sizeof channel);
}

struct frame frame_open(struct amqp_connection *connection, uint16_t channel,
                        enum amqp_descriptor performative)
{
    amqp_flush(connection);
    struct frame frame = {.connection = connection,
                          .out = connection->config.output,
                          .start = connection->config.output->len};
    put_header(frame.out, performative >= AMQP_SASL_MECHANISMS ? FRAME_SASL : FRAME_AMQP, channel);
    frame.fields = amqp_open_composite(frame.out, performative);
    return frame;
}

void frame_close(struct frame frame, size_t field_count, struct slice payload)
{
    /* While links are being told of a close, their users may still act on those not yet told. */
    if (frame.connection->phase == CLOSED) {
        frame.out->len = frame.start;
        return;
    }
    amqp_close_composite(frame.out, frame.fields, field_count);
    buffer_append(frame.out, payload);
    binary_store(frame.out->data + frame.start, frame.out->len - frame.start, FRAME_WORD);
}

void frame_write_heartbeat(struct amqp_connection *connection)
{
    put_header(connection->config.output, FRAME_AMQP, 0);
}

/* As many whole characters as fit. */
static struct slice shorten(struct slice text, size_t room)
{
    while (room > 0 && room < text.len &&
           ((uint8_t)text.ptr[room] & UTF8_CONTINUATION_MASK) == UTF8_CONTINUATION) {
        room--;
    }
    return slice_head(text, room);
}

void frame_put_error(struct frame frame, const struct amqp_error *error)
{
    struct buffer *out = frame.out;
    if (!error) {
        amqp_put_null(out);
        return;
    }
    size_t mark = amqp_open_composite(out, AMQP_ERROR);
    amqp_put_symbol(out, error->condition);
    size_t used = out->len - frame.start + DESCRIPTION_OVERHEAD;
    size_t room = max_u64(frame.connection->peer_max_frame, used) - used;
    amqp_put_string(out, shorten(error->description, room));
    amqp_put_value(out, &error->info);
    amqp_close_composite(out, mark, ERROR_FIELDS);
}

struct amqp_error amqp_error_of(const struct amqp_value *field)
{
    struct amqp_value fields[ERROR_FIELDS];
    amqp_fields(field, fields, ERROR_FIELDS);
    return (struct amqp_error){
        .condition = amqp_text(&fields[ERROR_CONDITION]),
        .description = amqp_text(&fields[ERROR_DESCRIPTION]),
        .info = fields[ERROR_INFO],
    };
}

void frame_put_window(struct buffer *out)
{
    amqp_put_uint(out, SESSION_WINDOW);
}

void frame_write_flow(struct amqp_session *session, const struct amqp_link *link)
{
    struct frame frame = frame_open(session->connection, session->channel, AMQP_FLOW);
    amqp_put_uint(frame.out, session->next_incoming_transfer);
    frame_put_window(frame.out);
    amqp_put_uint(frame.out, session->next_outgoing_transfer);
    frame_put_window(frame.out);
    if (link) {
        amqp_put_uint(frame.out, link->handle);
        amqp_put_uint(frame.out, link->delivery_count);
        amqp_put_uint(frame.out, link->credit);
        amqp_put_null(frame.out);
        amqp_put_boolean(frame.out, link->draining);
    }
    frame_close(frame, FLOW_FIELDS, SLICE_NONE);
}

/* Everything before the state. */
static struct frame open_disposition(struct accepted_run run)
{
    struct frame frame =
        frame_open(run.session->connection, run.session->channel, AMQP_DISPOSITION);
    amqp_put_boolean(frame.out, run.as_receiver);
    amqp_put_uint(frame.out, run.first);
    amqp_put_uint(frame.out, run.last);
    amqp_put_boolean(frame.out, run.settled);
    return frame;
}

static void put_outcome(struct frame frame, enum amqp_descriptor outcome,
                        const struct amqp_error *error)
{
    size_t mark = amqp_open_composite(frame.out, outcome);
    if (outcome == AMQP_REJECTED) {
        frame_put_error(frame, error);
    }
    amqp_close_composite(frame.out, mark, outcome == AMQP_MODIFIED ? MODIFIED_FIELDS : 0);
}

void frame_write_disposition(struct accepted_run run, enum amqp_descriptor outcome,
                             const struct amqp_error *error)
{
    struct frame frame = open_disposition(run);
    put_outcome(frame, outcome, error);
    frame_close(frame, DISPOSITION_FIELDS, SLICE_NONE);
}

void frame_write_transactional_disposition(struct accepted_run run, uint64_t transaction,
                                           enum amqp_descriptor outcome)
{
    char id[sizeof transaction];
    binary_store(id, transaction, sizeof id);
    bool declares = outcome == AMQP_DECLARED;
    struct frame frame = open_disposition(run);
    size_t mark =
        amqp_open_composite(frame.out, declares ? AMQP_DECLARED : AMQP_TRANSACTIONAL_STATE);
    amqp_put_binary(frame.out, slice_of(id, sizeof id));
    if (!declares) {
        put_outcome(frame, outcome, NULL);
    }
    amqp_close_list(frame.out, mark);
    frame_close(frame, DISPOSITION_FIELDS, SLICE_NONE);
}

void amqp_flush(struct amqp_connection *connection)
{
    struct accepted_run run = connection->accepted;
    if (run.session) {
        connection->accepted.session = NULL;
        frame_write_disposition(run, AMQP_ACCEPTED, NULL);
    }
}

void frame_add_accepted(struct accepted_run one)
{
    struct amqp_connection *connection = one.session->connection;
    struct accepted_run *run = &connection->accepted;
    /* A run does not wrap round, since not every client's loop over the ids would. */
    if (run->session == one.session && run->as_receiver == one.as_receiver &&
        run->settled == one.settled && one.first > 0 && one.first - 1 == run->last) {
        run->last = one.last;
    } else {
        amqp_flush(connection);
        *run = one;
    }
}
