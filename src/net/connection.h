/* connection.h: a client's byte stream, as a protocol sees it. TLS and WebSocket frames are
 * already taken care of. A connection lives on one event loop, and everything here is called on
 * that loop's thread. */
#pragma once

#include "base/buffer.h"
#include "base/executor.h"

struct connection;

/* No hook is ever called from inside another, or from inside a connection_ function. */
struct protocol {
    /* Returns the session that the other hooks get. */
    void *(*open)(struct connection *connection, void *service);

    /* Returns how many bytes it used. The rest is offered again with the next bytes to arrive, or
     * after a pause. To stay bounded, a session uses what it can or pauses. */
    size_t (*receive)(void *session, struct slice bytes);

    /* Output is about to be sent: the last chance to add to it. May be NULL. */
    void (*flush)(void *session);

    /* The connection was congested and no longer is. May be NULL. */
    void (*writable)(void *session);

    void (*deadline_passed)(void *session);

    /* The server is stopping. The session should answer what it has begun, and finish. */
    void (*stopping)(void *session);

    /* The socket is gone. No hook but `free` follows. May be NULL. */
    void (*closed)(void *session);

    /* The socket is gone, or has been upgraded, and every hold has been released. */
    void (*free)(void *session);
};

/* Append here, then call connection_send. The buffer's address never changes. */
struct buffer *connection_output(struct connection *connection);

/* The output goes out once the loop has handled all its current events. Harmless when closed. */
void connection_send(struct connection *connection);

/* Output that the socket has yet to take. */
size_t connection_unsent_bytes(const struct connection *connection);

/* The peer is not keeping up. No input is offered meanwhile; produce nothing that can wait. */
bool connection_is_congested(const struct connection *connection);

/* While paused, no input is offered and little more is read. */
void connection_set_paused(struct connection *connection, bool paused);

/* Sends the output and closes, ignoring further input. */
void connection_finish(struct connection *connection);

/* Steady time, as of the loop's last wake-up. */
uint64_t connection_now_ms(const struct connection *connection);

/* Replaces the session's one deadline; NEVER clears it. Cheap enough to call for each request. */
void connection_set_deadline(struct connection *connection, uint64_t steady_ms);

/* A hold keeps the connection and its session in memory while another thread has work of theirs. */
void connection_hold(struct connection *connection);
void connection_release(struct connection *connection);

/* Runs tasks on the connection's loop. */
struct executor *connection_executor(struct connection *connection);

/* Where HTTP clients can open a WebSocket that carries the port's AMQP service. */
struct websocket_route {
    const char *path;
    const char *const *subprotocols; /* Ends with NULL. */
};

/* NULL if the port has none. */
const struct websocket_route *connection_websocket_route(const struct connection *connection);

/* Ends a session that has accepted a handshake and has no hold. The output so far is sent as it is,
 * and the input that it has not used is the WebSocket's. */
void connection_upgrade(struct connection *connection);

/* An IP address. It never changes, so any thread with a hold may ask. */
const char *connection_client_address(const struct connection *connection);

bool connection_is_tls(const struct connection *connection);

/* True for a plain connection from another machine, unless those are allowed. The protocol
 * answers with its own refusal. */
bool connection_needs_tls(const struct connection *connection);

/* Requests that are being received or served share one allowance of memory. Reserving fails when
 * it is spent. Whatever is still reserved returns when the connection is freed. */
bool connection_reserve(struct connection *connection, size_t bytes);
void connection_unreserve(struct connection *connection, size_t bytes);
