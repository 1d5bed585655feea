/* connection.c: a socket from accept to close.
 *
 *     socket -> [TLS] -> [WebSocket] -> input -> session
 *     session -> output -> [WebSocket -> frames] -> [TLS -> wire] -> sending -> socket
 *
 * Calls from a session only note what it wants. The `tend` task acts on that afterwards, which is
 * why hooks never nest. */
#include "base/clock.h"
#include "net/loop.h"
#include "net/websocket.h"
#include "tls/stream.h"

#include <unistd.h>

static const size_t CONGESTED_BYTES = MIB;
static const size_t MAX_INPUT_WHILE_PAUSED = 64 * KIB;
static const size_t MAX_RESERVED_BYTES = 512 * MIB;
static const size_t KEPT_BUFFER_MEMORY = 16 * KIB;

static const uint64_t FIRST_BYTES_TIMEOUT_MS = 20 * SECOND_MS; /* Covers the TLS handshake. */
static const uint64_t STALLED_WRITE_TIMEOUT_MS = 60 * SECOND_MS;
static const uint64_t LINGER_MS = 2 * SECOND_MS;
static const uint64_t STOP_TIMEOUT_MS = 5 * SECOND_MS;

enum {
    TLS_HANDSHAKE_RECORD = 0x16,
    KEEPALIVE_DELAY_SECONDS = 60
};

enum connection_state {
    OPEN,
    FINISHING, /* Sending the last output. */
    /* All is sent. Closing with input unread would reset the connection and could destroy that
     * output, so input is discarded until the peer closes. */
    LINGERING,
    CLOSING, /* libuv is closing the handles. */
    CLOSED,
};

struct connection {
    struct loop *loop;
    struct list_node node;
    const struct port *port;
    int fd;
    struct client_address client;
    enum connection_state state;
    size_t holds;
    size_t reserved_bytes;

    uv_tcp_t socket;
    uv_timer_t timer;
    uv_write_t write;
    struct task tend;
    bool tend_posted;

    struct tls_stream *tls;
    struct websocket *websocket;
    bool upgrade_due;
    const struct protocol *protocol; /* NULL until the first bytes have told. */
    void *session;

    struct buffer input;
    bool received_any;
    bool reading;
    bool paused;
    bool input_ended;
    bool input_is_new; /* The session has not been offered all of it since it could take more. */

    struct buffer output;
    struct buffer frames;
    struct buffer wire;
    struct buffer sending; /* Lent to libuv while it is not empty. */
    bool was_congested;

    uint64_t session_deadline_ms;
    uint64_t close_at_ms;   /* While sniffing, lingering or stopping. */
    uint64_t stalled_at_ms; /* While sending. */
    size_t unsent_at_last_look;
    uint64_t timer_due_ms;
};

static void tend(struct task *task);

static void request_tending(struct connection *self)
{
    if (!self->tend_posted) {
        self->tend_posted = true;
        executor_post(&self->loop->executor, &self->tend, tend);
    }
}

static uv_stream_t *stream_of(struct connection *self)
{
    return (uv_stream_t *)&self->socket;
}

/* Closing */

static void on_socket_closed(uv_handle_t *handle)
{
    struct connection *self = handle->data;
    self->state = CLOSED;
    if (self->protocol && self->protocol->closed) {
        self->protocol->closed(self->session);
    }
    request_tending(self);
}

static void on_timer_closed(uv_handle_t *handle)
{
    struct connection *self = handle->data;
    uv_close((uv_handle_t *)&self->socket, on_socket_closed);
}

static void close_now(struct connection *self)
{
    if (self->state < CLOSING) {
        self->state = CLOSING;
        uv_read_stop(stream_of(self));
        uv_close((uv_handle_t *)&self->timer, on_timer_closed);
    }
}

static void free_connection(struct connection *self)
{
    struct loop *loop = self->loop;
    self->tend_posted = true; /* So that nothing the session does now can post it. */
    if (self->protocol) {
        self->protocol->free(self->session);
    }
    connection_unreserve(self, self->reserved_bytes);
    tls_stream_free(self->tls);
    websocket_free(self->websocket);
    buffer_free(&self->input);
    buffer_free(&self->output);
    buffer_free(&self->frames);
    buffer_free(&self->wire);
    buffer_free(&self->sending);
    list_remove(&loop->connections, &self->node);
    free(self);
    atomic_fetch_sub(&loop->shared->connection_count, 1);
    loop_end_if_done(loop);
}

/* Time */

static void on_timer(uv_timer_t *timer)
{
    struct connection *self = timer->data;
    uint64_t now_ms = connection_now_ms(self);
    self->timer_due_ms = NEVER;
    size_t unsent = uv_stream_get_write_queue_size(stream_of(self));
    if (now_ms >= self->stalled_at_ms && unsent < self->unsent_at_last_look) {
        self->unsent_at_last_look = unsent;
        self->stalled_at_ms = now_ms + STALLED_WRITE_TIMEOUT_MS;
    }
    if (now_ms >= min_u64(self->close_at_ms, self->stalled_at_ms)) {
        close_now(self);
    } else if (now_ms >= self->session_deadline_ms) {
        self->session_deadline_ms = NEVER;
        if (self->state == OPEN) {
            self->protocol->deadline_passed(self->session);
        }
    }
    request_tending(self);
}

/* Deadlines mostly move later. The timer is left alone then, and set again when it fires early. */
static void arm_timer(struct connection *self)
{
    uint64_t due_ms =
        min_u64(self->session_deadline_ms, min_u64(self->close_at_ms, self->stalled_at_ms));
    if (due_ms < self->timer_due_ms) {
        uint64_t now_ms = connection_now_ms(self);
        self->timer_due_ms = due_ms;
        uv_timer_start(&self->timer, on_timer, max_u64(due_ms, now_ms + 1) - now_ms, 0);
    }
}

/* Input */

static bool can_offer_input(const struct connection *self)
{
    return self->state == OPEN && !self->paused && !connection_is_congested(self);
}

static void open_session(struct connection *self, struct service service)
{
    self->protocol = service.protocol;
    self->session = service.protocol->open(self, service.context);
}

static void choose_protocol(struct connection *self, struct slice bytes)
{
    struct slice amqp = SLICE("AMQP");
    bool may_be_amqp =
        self->port->amqp.protocol && slice_starts_with(amqp, slice_head(bytes, amqp.len));
    if (may_be_amqp && bytes.len < amqp.len) {
        return;
    }
    self->close_at_ms = NEVER;
    open_session(self, may_be_amqp ? self->port->amqp : self->port->http);
}

/* Returns how many bytes the session used. */
static size_t offer(struct connection *self, struct slice bytes)
{
    if (!self->protocol && bytes.len > 0) {
        choose_protocol(self, bytes);
    }
    size_t used = 0;
    size_t step = self->protocol ? 1 : 0;
    while (step > 0 && used < bytes.len && can_offer_input(self)) {
        step = self->protocol->receive(self->session, slice_after(bytes, used));
        used += step;
    }
    self->input_is_new = used < bytes.len && !can_offer_input(self);
    return used;
}

static void offer_buffered(struct connection *self)
{
    buffer_consume(&self->input, offer(self, buffer_slice(&self->input)));
    if (self->input.len == 0) {
        buffer_reset(&self->input, 0);
    }
}

static void decrypt(struct connection *self, struct slice bytes, struct buffer *plain)
{
    struct err err;
    self->input_ended |= tls_stream_decrypt(self->tls, bytes, plain, &err) != RC_OK;
}

static void take_frames(struct connection *self, struct slice bytes)
{
    struct buffer decrypted = {0};
    if (self->tls) {
        decrypt(self, bytes, &decrypted);
        bytes = buffer_slice(&decrypted);
    }
    websocket_receive(self->websocket, bytes, &self->input);
    buffer_free(&decrypted);
}

static void upgrade(struct connection *self)
{
    self->upgrade_due = false;
    self->protocol->free(self->session);
    self->session_deadline_ms = NEVER;
    self->paused = false;

    self->frames = self->output;
    self->output = (struct buffer){0};
    struct buffer early_frames = self->input;
    self->input = (struct buffer){0};
    self->websocket = websocket_new(&self->frames);
    websocket_receive(self->websocket, buffer_slice(&early_frames), &self->input);
    buffer_free(&early_frames);
    self->input_is_new = self->input.len > 0;
    open_session(self, self->port->amqp);
}

static void take_bytes_read(struct connection *self, struct slice bytes)
{
    if (!self->received_any && bytes.ptr[0] == TLS_HANDSHAKE_RECORD) {
        self->tls = tls_stream_accept(self->loop->shared->config.tls);
    }
    self->received_any = true;
    if (self->websocket) {
        take_frames(self, bytes);
        offer_buffered(self);
    } else if (self->tls) {
        decrypt(self, bytes, &self->input);
        offer_buffered(self);
    } else if (self->input.len > 0) {
        buffer_append(&self->input, bytes);
        offer_buffered(self);
    } else {
        buffer_append(&self->input, slice_after(bytes, offer(self, bytes)));
    }
}

static void lend_read_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct connection *self = handle->data;
    *buffer = uv_buf_init(self->loop->read_buffer, LOOP_READ_SIZE);
}

static void update_reading(struct connection *self);

static void on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *buffer)
{
    struct connection *self = stream->data;
    if (len == UV_EOF) {
        self->input_ended = true;
    } else if (len < 0) {
        close_now(self);
        return;
    } else if (len > 0 && self->state == OPEN) {
        take_bytes_read(self, slice_of(buffer->base, (size_t)len));
    }
    /* libuv goes on reading in a loop, so this cannot wait for `tend`. */
    update_reading(self);
    request_tending(self);
}

/* A paused connection goes on reading for a while: that notices a close, and spares the two system
 * calls of stopping and starting around every request. */
static void update_reading(struct connection *self)
{
    bool full =
        self->state == OPEN && !can_offer_input(self) && self->input.len >= MAX_INPUT_WHILE_PAUSED;
    /* Pings make output without ever becoming input. */
    full |= self->state == OPEN && self->websocket && connection_is_congested(self);
    bool wanted = !self->input_ended && !full;
    if (wanted && !self->reading) {
        uv_read_start(stream_of(self), lend_read_buffer, on_read);
    } else if (!wanted && self->reading) {
        uv_read_stop(stream_of(self));
    }
    self->reading = wanted;
}

/* Output */

static void on_written(uv_write_t *write, int status)
{
    struct connection *self = write->handle->data;
    /* The session may have seen it congested since it was last tended, and be waiting. */
    self->was_congested |= connection_is_congested(self);
    buffer_free(&self->sending);
    self->stalled_at_ms = NEVER;
    if (status < 0) {
        close_now(self);
    }
    request_tending(self);
}

/* Empties `bytes`. What the socket does not take at once moves to `sending`. */
static void write_out(struct connection *self, struct buffer *bytes)
{
    uv_buf_t whole = {.base = bytes->data, .len = bytes->len};
    int written = uv_try_write(stream_of(self), &whole, 1);
    if (written < 0 && written != UV_EAGAIN) {
        close_now(self);
        return;
    }
    size_t done = written < 0 ? 0 : (size_t)written;
    if (done == bytes->len) {
        buffer_reset(bytes, KEPT_BUFFER_MEMORY);
        return;
    }
    self->sending = *bytes;
    *bytes = (struct buffer){0};
    uv_buf_t rest = {.base = whole.base + done, .len = whole.len - done};
    self->unsent_at_last_look = rest.len;
    self->stalled_at_ms = connection_now_ms(self) + STALLED_WRITE_TIMEOUT_MS;
    if (uv_write(&self->write, stream_of(self), &rest, 1, on_written) != 0) {
        close_now(self);
    }
}

static void send_output(struct connection *self)
{
    if (self->protocol && self->protocol->flush) {
        self->protocol->flush(self->session);
    }
    self->was_congested |= connection_is_congested(self);
    struct buffer *ready = &self->output;
    if (self->websocket) {
        websocket_send(self->websocket, buffer_slice(ready));
        buffer_reset(ready, KEPT_BUFFER_MEMORY);
        if (self->state == FINISHING) {
            websocket_finish(self->websocket, self->loop->stopping);
        }
        ready = &self->frames;
    }
    if (self->tls) {
        tls_stream_encrypt(self->tls, ready, &self->wire);
        buffer_reset(ready, KEPT_BUFFER_MEMORY);
        ready = &self->wire;
    }
    if (ready->len > 0 && self->sending.len == 0) {
        write_out(self, ready);
    }
}

static void start_lingering(struct connection *self)
{
    if (self->tls) {
        tls_stream_finish(self->tls, &self->wire);
        uv_buf_t notice = {.base = self->wire.data, .len = self->wire.len};
        uv_try_write(stream_of(self), &notice, 1);
    }
    shutdown(self->fd, SHUT_WR);
    self->state = LINGERING;
    /* An idle client may not notice for a long time, and should not hold up a shutdown. */
    bool prompt = self->loop->stopping && self->input.len == 0;
    self->close_at_ms =
        min_u64(self->close_at_ms, connection_now_ms(self) + (prompt ? 0 : LINGER_MS));
}

static void tend_open_socket(struct connection *self)
{
    if (self->upgrade_due && self->state == OPEN) {
        upgrade(self);
    }
    if (self->input_is_new && can_offer_input(self)) {
        offer_buffered(self);
    }
    /* A client may close its side and still wait for the answer to its last request. */
    bool ended = self->input_ended || (self->websocket && websocket_input_ended(self->websocket));
    if (self->state == OPEN && ended && !self->paused && !self->input_is_new) {
        self->state = FINISHING;
    }
    send_output(self);
    if (self->state == OPEN && self->was_congested && !connection_is_congested(self)) {
        self->was_congested = false;
        if (self->protocol && self->protocol->writable) {
            self->protocol->writable(self->session);
        }
        request_tending(self);
    }
    if (self->state == FINISHING && self->sending.len == 0) {
        start_lingering(self);
    }
}

static void tend(struct task *task)
{
    struct connection *self = CONTAINER_OF(task, struct connection, tend);
    self->tend_posted = false;
    if (self->state < LINGERING) {
        tend_open_socket(self);
    }
    if (self->state == LINGERING && self->input_ended) {
        close_now(self);
    }
    if (self->state < CLOSING) {
        update_reading(self);
        arm_timer(self);
    } else if (self->state == CLOSED && self->holds == 0) {
        free_connection(self);
    }
}

/* The loop's side */

static void start(struct task *task)
{
    struct connection *self = CONTAINER_OF(task, struct connection, tend);
    list_append(&self->loop->connections, &self->node);
    uv_tcp_init(&self->loop->uv, &self->socket);
    uv_timer_init(&self->loop->uv, &self->timer);
    self->socket.data = self;
    self->timer.data = self;
    if (uv_tcp_open(&self->socket, self->fd) != 0) {
        close(self->fd);
        close_now(self);
        return;
    }
    uv_tcp_nodelay(&self->socket, true);
    uv_tcp_keepalive(&self->socket, true, KEEPALIVE_DELAY_SECONDS);
    self->close_at_ms = connection_now_ms(self) + FIRST_BYTES_TIMEOUT_MS;
    request_tending(self);
}

void connection_adopt(struct loop *loop, int fd, const struct port *port,
                      struct client_address client)
{
    struct connection *self = NEW(struct connection);
    self->loop = loop;
    self->port = port;
    self->fd = fd;
    self->client = client;
    self->session_deadline_ms = NEVER;
    self->stalled_at_ms = NEVER;
    self->timer_due_ms = NEVER;
    atomic_fetch_add(&loop->shared->connection_count, 1);
    executor_post(&loop->executor, &self->tend, start);
}

void connection_stop_all(struct loop *loop)
{
    LIST_EACH (node, &loop->connections) {
        struct connection *self = CONTAINER_OF(node, struct connection, node);
        self->close_at_ms = min_u64(self->close_at_ms, connection_now_ms(self) + STOP_TIMEOUT_MS);
        if (!self->protocol) {
            close_now(self);
        } else if (self->state == OPEN) {
            self->protocol->stopping(self->session);
        }
        request_tending(self);
    }
}

void connection_drop_shut(struct loop *loop)
{
    LIST_EACH (node, &loop->connections) {
        struct connection *self = CONTAINER_OF(node, struct connection, node);
        if (!self->port->stays_open) {
            close_now(self);
            request_tending(self);
        }
    }
}

/* The session's side */

struct buffer *connection_output(struct connection *connection)
{
    return &connection->output;
}

void connection_send(struct connection *connection)
{
    request_tending(connection);
}

size_t connection_unsent_bytes(const struct connection *connection)
{
    return connection->output.len + connection->frames.len + connection->wire.len +
           connection->sending.len;
}

bool connection_is_congested(const struct connection *connection)
{
    return connection_unsent_bytes(connection) >= CONGESTED_BYTES;
}

void connection_set_paused(struct connection *connection, bool paused)
{
    connection->paused = paused;
    request_tending(connection);
}

void connection_finish(struct connection *connection)
{
    if (connection->state == OPEN) {
        connection->state = FINISHING;
        request_tending(connection);
    }
}

uint64_t connection_now_ms(const struct connection *connection)
{
    return uv_now(&connection->loop->uv);
}

void connection_set_deadline(struct connection *connection, uint64_t steady_ms)
{
    connection->session_deadline_ms = steady_ms;
    if (connection->state < CLOSING) {
        arm_timer(connection);
    }
}

void connection_hold(struct connection *connection)
{
    connection->holds++;
}

void connection_release(struct connection *connection)
{
    connection->holds--;
    request_tending(connection);
}

struct executor *connection_executor(struct connection *connection)
{
    return &connection->loop->executor;
}

const struct websocket_route *connection_websocket_route(const struct connection *connection)
{
    return connection->port->websocket;
}

void connection_upgrade(struct connection *connection)
{
    connection->upgrade_due = true;
    connection_set_paused(connection, true);
}

const char *connection_client_address(const struct connection *connection)
{
    return connection->client.text;
}

bool connection_is_tls(const struct connection *connection)
{
    return connection->tls != NULL;
}

bool connection_needs_tls(const struct connection *connection)
{
    return !connection->tls && !connection->client.is_loopback &&
           !connection->loop->shared->config.allow_plain;
}

bool connection_reserve(struct connection *connection, size_t bytes)
{
    connection->reserved_bytes += bytes;
    size_t before = atomic_fetch_add(&connection->loop->shared->reserved_bytes, bytes);
    if (before + bytes > MAX_RESERVED_BYTES) {
        connection_unreserve(connection, bytes);
        return false;
    }
    return true;
}

void connection_unreserve(struct connection *connection, size_t bytes)
{
    connection->reserved_bytes -= bytes;
    atomic_fetch_sub(&connection->loop->shared->reserved_bytes, bytes);
}
