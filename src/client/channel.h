/* channel.h: a client's connection, plain or TLS. One thread uses it.
 * After connecting nothing blocks but the waits, so one thread can drive many channels. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <openssl/ssl.h>
#include <poll.h>

enum {
    ENDPOINT_HOST_SIZE = 256,
    CLIENT_TIMEOUT_MS = 60000
};

struct endpoint {
    char host[ENDPOINT_HOST_SIZE];
    uint16_t port;
    bool use_tls;
    int connect_seconds;        /* How long to try each of its addresses. */
    int timeout_ms;             /* How long to wait for an answer. */
    const char *authority_file; /* Borrowed. NULL trusts the system's authorities. */
};

/* Takes http, https and sb URLs. A path is ignored, and sb means TLS. */
enum rc endpoint_parse(struct slice url, const char *authority_file, struct endpoint *out,
                       struct err *err);

/* Appends "host:port". */
void endpoint_write_authority(struct buffer *out, const struct endpoint *endpoint);

struct channel {
    struct buffer input;  /* The user removes what it has read. */
    struct buffer output; /* The user appends what is to be sent. */

    int fd;
    struct tls_stream *tls;
    struct buffer wire;
};

/* Call channel_close whatever the result. */
enum rc channel_connect(struct channel *channel, const struct endpoint *endpoint, struct err *err);
void channel_close(struct channel *channel);

/* Sends as much of the output as the socket takes. */
enum rc channel_write(struct channel *channel, struct err *err);

/* Adds what has arrived to the input. Fails when the server has closed the connection,
 * and with RC_UNAUTHORIZED when TLS does. */
enum rc channel_read(struct channel *channel, struct err *err);

/* What to poll for. */
struct pollfd channel_interest(const struct channel *channel);

/* Writes, waits for the socket, and reads. Fails with RC_TIMEOUT if nothing happens in time. */
enum rc channel_exchange(struct channel *channel, int timeout_ms, struct err *err);
