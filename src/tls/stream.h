/* stream.h: one TLS connection as a filter between buffers. It does no I/O. One thread uses it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <openssl/ssl.h>

struct tls_stream;

struct tls_stream *tls_stream_accept(SSL_CTX *context);

/* The server's certificate must be for `host`, a name or an IP address. */
struct tls_stream *tls_stream_connect(SSL_CTX *context, const char *host);

void tls_stream_free(struct tls_stream *stream); /* Accepts NULL. */

/* Takes all the received bytes and appends what they decrypt to. Fails when the stream is broken
 * or the peer has closed it. Either way, tls_stream_encrypt may then have something to send. */
enum rc tls_stream_decrypt(struct tls_stream *stream, struct slice received, struct buffer *plain,
                           struct err *err);

/* Empties `plain` once the handshake is over, and appends to `wire` whatever is to be sent. */
void tls_stream_encrypt(struct tls_stream *stream, struct buffer *plain, struct buffer *wire);

/* Appends the notice that nothing more will be sent. */
void tls_stream_finish(struct tls_stream *stream, struct buffer *wire);
