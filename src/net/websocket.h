/* websocket.h: the server's end of a WebSocket (RFC 6455) after its handshake, as a filter between
 * buffers. Binary messages carry one stream of bytes, and where they end means nothing, so none is
 * ever held back until it is whole. It does no I/O. Private to this folder. */
#pragma once

#include "base/buffer.h"

struct websocket;

/* Everything to be sent is appended to `frames`, which it borrows. */
struct websocket *websocket_new(struct buffer *frames);

void websocket_free(struct websocket *websocket); /* Accepts NULL. */

/* Takes all the received bytes, appends what they carry to `stream`, and answers pings. */
void websocket_receive(struct websocket *websocket, struct slice received, struct buffer *stream);

/* The peer has closed, or has broken the protocol. Whatever else it sends is dropped. */
bool websocket_input_ended(const struct websocket *websocket);

void websocket_send(struct websocket *websocket, struct slice stream);

/* Sends the closing frame, with the peer's fault if it had one. Nothing is sent after that. */
void websocket_finish(struct websocket *websocket, bool going_away);
