#include "net/websocket.h"

#include <wslay/wslay.h>

/* Clients gather a whole message before they look at any of it. */
static const size_t MAX_SENT_MESSAGE_SIZE = 64 * KIB;

struct websocket {
    wslay_event_context_ptr
        events; /* Checks what arrives, and makes pongs and the closing frame. */
    /* `events` would copy each message, and refuses them once the peer has closed, when the answers
     * to what it sent before are still due. */
    wslay_frame_context_ptr framer;
    struct buffer *frames;
    bool in_binary_frame;

    /* During websocket_receive. */
    struct slice received;
    struct buffer *stream;
};

static ssize_t write_frame_bytes(const uint8_t *bytes, size_t len, int flags, void *context)
{
    (void)flags;
    struct websocket *self = context;
    buffer_append(self->frames, slice_of(bytes, len));
    return (ssize_t)len;
}

static ssize_t write_control_bytes(wslay_event_context_ptr events, const uint8_t *bytes, size_t len,
                                   int flags, void *context)
{
    (void)events;
    return write_frame_bytes(bytes, len, flags, context);
}

static ssize_t read_bytes(wslay_event_context_ptr events, uint8_t *out, size_t room, int flags,
                          void *context)
{
    (void)flags;
    struct websocket *self = context;
    struct slice taken = slice_head(self->received, room);
    if (taken.len == 0) {
        wslay_event_set_error(events, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(out, taken.ptr, taken.len);
    self->received = slice_after(self->received, taken.len);
    return (ssize_t)taken.len;
}

static void on_frame_start(wslay_event_context_ptr events,
                           const struct wslay_event_on_frame_recv_start_arg *frame, void *context)
{
    struct websocket *self = context;
    self->in_binary_frame =
        frame->opcode == WSLAY_BINARY_FRAME || frame->opcode == WSLAY_CONTINUATION_FRAME;
    if (frame->opcode == WSLAY_TEXT_FRAME) {
        struct slice reason = SLICE("messages must be binary");
        wslay_event_queue_close(events, WSLAY_CODE_UNSUPPORTED_DATA, (const uint8_t *)reason.ptr,
                                reason.len);
        wslay_event_shutdown_read(events);
    }
}

static void on_frame_bytes(wslay_event_context_ptr events,
                           const struct wslay_event_on_frame_recv_chunk_arg *chunk, void *context)
{
    (void)events;
    struct websocket *self = context;
    if (self->in_binary_frame) {
        buffer_append(self->stream, slice_of(chunk->data, chunk->data_length));
    }
}

struct websocket *websocket_new(struct buffer *frames)
{
    static const struct wslay_event_callbacks event_callbacks = {
        .recv_callback = read_bytes,
        .send_callback = write_control_bytes,
        .on_frame_recv_start_callback = on_frame_start,
        .on_frame_recv_chunk_callback = on_frame_bytes,
    };
    static const struct wslay_frame_callbacks frame_callbacks = {.send_callback =
                                                                     write_frame_bytes};
    struct websocket *self = NEW(struct websocket);
    self->frames = frames;
    /* Both fail only for want of memory. */
    bool made = wslay_event_context_server_init(&self->events, &event_callbacks, self) == 0 &&
                wslay_frame_context_init(&self->framer, &frame_callbacks, self) == 0;
    mem_require(made ? self : NULL);
    wslay_event_config_set_no_buffering(self->events, true);
    return self;
}

void websocket_free(struct websocket *websocket)
{
    if (websocket) {
        wslay_event_context_free(websocket->events);
        wslay_frame_context_free(websocket->framer);
        free(websocket);
    }
}

void websocket_receive(struct websocket *websocket, struct slice received, struct buffer *stream)
{
    websocket->received = received;
    websocket->stream = stream;
    while (websocket->received.len > 0 && !websocket_input_ended(websocket)) {
        if (wslay_event_recv(websocket->events) != 0) {
            wslay_event_shutdown_read(websocket->events);
        }
    }
    /* Once input has ended, what waits is the closing frame, which has to come last. */
    if (!websocket_input_ended(websocket)) {
        wslay_event_send(websocket->events);
    }
}

bool websocket_input_ended(const struct websocket *websocket)
{
    return !wslay_event_get_read_enabled(websocket->events);
}

void websocket_send(struct websocket *websocket, struct slice stream)
{
    while (stream.len > 0 && !wslay_event_get_close_sent(websocket->events)) {
        struct slice message = slice_head(stream, MAX_SENT_MESSAGE_SIZE);
        struct wslay_frame_iocb frame = {
            .fin = true,
            .opcode = WSLAY_BINARY_FRAME,
            .payload_length = message.len,
            .data = (const uint8_t *)message.ptr,
            .data_length = message.len,
        };
        wslay_frame_send(websocket->framer, &frame);
        stream = slice_after(stream, message.len);
    }
}

void websocket_finish(struct websocket *websocket, bool going_away)
{
    /* wslay ignores this if a closing frame already waits or has gone. */
    wslay_event_queue_close(
        websocket->events, going_away ? WSLAY_CODE_GOING_AWAY : WSLAY_CODE_NORMAL_CLOSURE, NULL, 0);
    wslay_event_send(websocket->events);
}
