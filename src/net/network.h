/* network.h: listening ports, and an event loop on each core to serve them.
 * One thread, which is none of the loops', makes all these calls. */
#pragma once

#include "base/error.h"
#include "net/connection.h"

#include <openssl/ssl.h>

struct service {
    const struct protocol *protocol; /* NULL where a port has no such service. */
    void *context;
};

/* Every port takes plain and TLS connections. Their first bytes then choose the service. */
struct port {
    uint16_t number;
    struct service http;
    struct service amqp;
    const struct websocket_route *websocket; /* May be NULL. */
    bool stays_open;                         /* While the network is shut. */
};

struct network_config {
    const char *address; /* Numeric IPv4 or IPv6. */
    const struct port *ports;
    size_t port_count;
    SSL_CTX *tls;
    bool allow_plain;
};

struct network;

/* Binds every port, and accepts nothing yet. Borrows what the config points to. */
enum rc network_open(const struct network_config *config, struct network **out, struct err *err);

enum rc network_start(struct network *network, struct err *err);

/* Rehearses an outage: while it is shut, connections are dropped, the present ones too. Any thread
 * may call, until network_stop. */
void network_set_shut(struct network *network, bool is_shut);

/* Any thread may call. */
size_t network_connection_count(struct network *network);

/* Stops accepting, lets sessions finish what they have begun, and waits until they are gone. */
void network_stop(struct network *network);

/* Call once nothing can post to the loops any more. Accepts NULL. */
void network_free(struct network *network);

/* A socket that listens and does not block, for a port that is served elsewhere. If it sets *out,
 * the caller closes that whatever the result. */
enum rc network_listen(const char *text, uint16_t port, int *out, struct err *err);

bool address_is_loopback(const char *address);
bool address_is_wildcard(const char *address);
