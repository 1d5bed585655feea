/* handshake.h: the request that opens a WebSocket (RFC 6455, section 4.2). It does no I/O. */
#pragma once

#include "http/message.h"
#include "net/connection.h"

#define WEBSOCKET_VERSION "13"

/* Ignores case, percent-encoding and a trailing slash. */
bool handshake_is_addressed(const struct http_message *request,
                            const struct websocket_route *route);

/* Fails with RC_INVALID unless the request is a handshake. Then *subprotocol is the first that it
 * offers and the route has. */
enum rc handshake_check(const struct http_message *request, const struct websocket_route *route,
                        struct slice *subprotocol, struct err *err);

/* Appends the value of Sec-WebSocket-Accept. */
void handshake_write_accept(struct buffer *out, const struct http_message *request);
