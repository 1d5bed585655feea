/* connection.c: protocol headers, framing, open and close, and heartbeats. */
#include "amqp/state.h"
#include "base/clock.h"

enum {
    PROTOCOL_HEADER_SIZE = 8,
    MIN_MAX_FRAME_SIZE = 512
};

static const struct slice AMQP_PROTOCOL = SLICE_INIT("AMQP\0\1\0\0");
static const struct slice TLS_PROTOCOL = SLICE_INIT("AMQP\2\1\0\0");
static const struct slice SASL_PROTOCOL = SLICE_INIT("AMQP\3\1\0\0");

static const uint64_t HANDSHAKE_TIMEOUT_MS = 20 * SECOND_MS;
static const uint64_t IDLE_TIMEOUT_MS = 4 * MINUTE_MS; /* The peer is told half of it. */
static const uint64_t MIN_HEARTBEAT_MS = 50;

static void write_open(struct amqp_connection *connection)
{
    struct frame frame = frame_open(connection, 0, AMQP_OPEN);
    const char *name = connection->config.name;
    amqp_put_string(frame.out, slice_from(name ? name : "holdfast"));
    if (connection->config.host) {
        amqp_put_string(frame.out, slice_from(connection->config.host));
    } else {
        amqp_put_null(frame.out);
    }
    amqp_put_uint(frame.out, AMQP_MAX_FRAME_SIZE);
    amqp_put_ushort(frame.out, AMQP_MAX_LINKS - 1);
    amqp_put_uint(frame.out, (uint32_t)(IDLE_TIMEOUT_MS / 2));
    frame_close(frame, OPEN_FIELDS, SLICE_NONE);
    connection->sent_open = true;
}

struct amqp_connection *amqp_new(const struct amqp_config *config, uint64_t now_ms)
{
    struct amqp_connection *connection = NEW(struct amqp_connection);
    connection->config = *config;
    connection->peer_max_frame = MIN_MAX_FRAME_SIZE;
    connection->give_up_at_ms = now_ms + HANDSHAKE_TIMEOUT_MS;
    connection->heartbeat_due_ms = NEVER;
    if (!config->is_server) {
        buffer_append(config->output, SASL_PROTOCOL);
    }
    return connection;
}

static void become_closed(struct amqp_connection *connection, const struct amqp_error *error)
{
    connection->phase = CLOSED;
    if (error && error->condition.ptr) {
        err_set(&connection->failure, RC_UNAVAILABLE, "%.*s: %.*s", SLICE_ARG(error->condition),
                SLICE_ARG(error->description));
    }
    sessions_retire_links(connection, error);
}

/* Before the protocol headers have been exchanged there is no way to say why. */
static void write_close(struct amqp_connection *connection, const struct amqp_error *error)
{
    if (connection->phase != AWAITING_OPEN && connection->phase != OPENED) {
        return;
    }
    if (!connection->sent_open) {
        write_open(connection);
    }
    struct frame frame = frame_open(connection, 0, AMQP_CLOSE);
    frame_put_error(frame, error);
    frame_close(frame, 1, SLICE_NONE);
}

void amqp_close(struct amqp_connection *connection, const struct amqp_error *error)
{
    if (connection->phase != CLOSED) {
        write_close(connection, error);
        become_closed(connection, error);
    }
}

static void close_for(struct amqp_connection *connection, struct violation violation)
{
    if (violation.condition) {
        amqp_close(connection, &(struct amqp_error){slice_from(violation.condition),
                                                    slice_from(violation.description)});
    }
}

void amqp_free(struct amqp_connection *connection)
{
    become_closed(connection, NULL);
    sessions_free(connection);
    free(connection);
}

static void on_protocol_header(struct amqp_connection *connection, struct slice header)
{
    bool is_server = connection->config.is_server;
    bool first = connection->phase == AWAITING_FIRST_HEADER;
    /* A server lets a client skip SASL, since an anonymous one may do nothing without a token. */
    bool plain = !first || (is_server && slice_equal(header, AMQP_PROTOCOL));
    struct slice expected = plain ? AMQP_PROTOCOL : SASL_PROTOCOL;
    if (is_server) {
        buffer_append(connection->config.output, expected);
    }
    if (!slice_equal(header, expected)) {
        bool wants_tls = slice_equal(header, TLS_PROTOCOL) && !is_server;
        close_for(connection, (struct violation){"amqp:connection:framing-error",
                                                 wants_tls ? "the server demands TLS"
                                                           : "the peer does not speak AMQP 1.0"});
    } else if (plain) {
        connection->phase = AWAITING_OPEN;
    } else {
        connection->phase = AWAITING_SASL;
        sasl_start(connection);
    }
}

static void on_sasl(struct amqp_connection *connection, const struct amqp_value *performative)
{
    if (!sasl_on_frame(connection, performative)) {
        become_closed(connection, NULL);
    } else if (!connection->config.is_server && connection->phase == AWAITING_AMQP_HEADER) {
        buffer_append(connection->config.output, AMQP_PROTOCOL);
        write_open(connection);
        session_begin_own(connection);
    }
}

static struct violation on_open(struct amqp_connection *connection,
                                const struct amqp_value *performative, uint64_t now_ms)
{
    struct amqp_value fields[OPEN_FIELDS];
    if (!amqp_fields(performative, fields, OPEN_FIELDS)) {
        return (struct violation){"amqp:decode-error", "the open's fields are malformed"};
    }
    uint64_t max_frame = amqp_number_or(&fields[OPEN_MAX_FRAME], UINT32_MAX);
    if (max_frame < MIN_MAX_FRAME_SIZE) {
        return (struct violation){"amqp:invalid-field", "max-frame-size is below 512"};
    }
    connection->peer_max_frame = (uint32_t)min_u64(max_frame, AMQP_MAX_FRAME_SIZE);
    uint32_t idle_ms = (uint32_t)amqp_number_or(&fields[OPEN_IDLE], 0);
    if (idle_ms > 0) {
        connection->heartbeat_ms = max_u64(idle_ms / 2, MIN_HEARTBEAT_MS);
        connection->heartbeat_due_ms = now_ms + connection->heartbeat_ms;
    }
    connection->phase = OPENED;
    if (!connection->sent_open) {
        write_open(connection);
    }
    return NO_VIOLATION;
}

static void on_close(struct amqp_connection *connection, const struct amqp_value *performative)
{
    struct amqp_value field;
    amqp_fields(performative, &field, 1);
    struct amqp_error error = amqp_error_of(&field);
    write_close(connection, NULL);
    become_closed(connection, &error);
}

/* Takes the frame without its size. */
static struct violation on_frame(struct amqp_connection *connection, struct slice bytes,
                                 uint64_t now_ms)
{
    struct reader frame = {.rest = bytes};
    size_t body_offset = take_fixed(&frame, 1) * FRAME_WORD;
    uint64_t type = take_fixed(&frame, 1);
    uint16_t channel = (uint16_t)take_fixed(&frame, sizeof channel);
    take_bytes(&frame, body_offset - FRAME_HEADER_SIZE);
    if (frame.failed || type != (connection->phase == AWAITING_SASL ? FRAME_SASL : FRAME_AMQP)) {
        return (struct violation){"amqp:connection:framing-error", "a frame's header is malformed"};
    }
    if (frame.rest.len == 0) {
        return NO_VIOLATION; /* A heartbeat. */
    }
    struct amqp_value performative = amqp_take(&frame);
    enum amqp_descriptor kind = performative.descriptor;
    if (connection->phase == AWAITING_SASL) {
        on_sasl(connection, &performative);
    } else if (kind < AMQP_OPEN || kind > AMQP_CLOSE) {
        return (struct violation){"amqp:decode-error", "a frame does not hold a performative"};
    } else if ((kind == AMQP_OPEN) != (connection->phase == AWAITING_OPEN)) {
        return (struct violation){"amqp:illegal-state", "open must come first, and only once"};
    } else if (kind == AMQP_OPEN) {
        return on_open(connection, &performative, now_ms);
    } else if (kind == AMQP_CLOSE) {
        on_close(connection, &performative);
    } else {
        return session_on_frame(connection, channel, &performative, frame.rest);
    }
    return NO_VIOLATION;
}

/* Handles one header or frame and returns its size; 0 if it has not all arrived. */
static size_t receive_one(struct amqp_connection *connection, struct slice bytes, uint64_t now_ms)
{
    if (bytes.len < FRAME_HEADER_SIZE) {
        return 0;
    }
    if (connection->phase == AWAITING_FIRST_HEADER || connection->phase == AWAITING_AMQP_HEADER) {
        on_protocol_header(connection, slice_head(bytes, PROTOCOL_HEADER_SIZE));
        return PROTOCOL_HEADER_SIZE;
    }
    size_t size = binary_load(bytes.ptr, FRAME_WORD);
    if (size < FRAME_HEADER_SIZE || size > AMQP_MAX_FRAME_SIZE) {
        close_for(connection, (struct violation){"amqp:connection:framing-error",
                                                 "a frame's size is below 8 or over 65536"});
        return bytes.len;
    }
    if (bytes.len < size) {
        return 0;
    }
    close_for(connection,
              on_frame(connection, slice_after(slice_head(bytes, size), FRAME_WORD), now_ms));
    return size;
}

size_t amqp_receive(struct amqp_connection *connection, struct slice bytes, uint64_t now_ms)
{
    size_t used = 0;
    for (size_t size = 1; size > 0 && connection->phase != CLOSED; used += size) {
        size = receive_one(connection, slice_after(bytes, used), now_ms);
    }
    if (connection->phase == OPENED && used > 0) {
        connection->give_up_at_ms = now_ms + IDLE_TIMEOUT_MS;
    }
    return connection->phase == CLOSED ? bytes.len : used;
}

uint64_t amqp_tick(struct amqp_connection *connection, uint64_t now_ms)
{
    if (now_ms >= connection->give_up_at_ms) {
        close_for(connection,
                  (struct violation){"amqp:connection:forced", "the peer was silent for too long"});
    }
    if (connection->phase == CLOSED) {
        return NEVER;
    }
    if (now_ms >= connection->heartbeat_due_ms) {
        frame_write_heartbeat(connection);
        connection->heartbeat_due_ms = now_ms + connection->heartbeat_ms;
    }
    return min_u64(connection->give_up_at_ms, connection->heartbeat_due_ms);
}

bool amqp_is_closed(const struct amqp_connection *connection)
{
    return connection->phase == CLOSED;
}

const char *amqp_close_reason(const struct amqp_connection *connection)
{
    return connection->failure.text;
}

bool amqp_is_ready(const struct amqp_connection *connection)
{
    return connection->phase == OPENED && map_count(&connection->sessions) > 0;
}

size_t amqp_partial_bytes(const struct amqp_connection *connection)
{
    return connection->partial_bytes;
}

void amqp_write_tls_demand(struct buffer *out)
{
    buffer_append(out, TLS_PROTOCOL);
}
