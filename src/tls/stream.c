#include "tls/stream.h"

#include "tls/authority.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

struct tls_stream {
    SSL *ssl; /* Owns both memory BIOs. */
};

static struct tls_stream *new_stream(SSL_CTX *context)
{
    struct tls_stream *stream = NEW(struct tls_stream);
    stream->ssl = mem_require(SSL_new(context));
    SSL_set_bio(stream->ssl, mem_require(BIO_new(BIO_s_mem())), mem_require(BIO_new(BIO_s_mem())));
    return stream;
}

struct tls_stream *tls_stream_accept(SSL_CTX *context)
{
    struct tls_stream *stream = new_stream(context);
    SSL_set_accept_state(stream->ssl);
    return stream;
}

struct tls_stream *tls_stream_connect(SSL_CTX *context, const char *host)
{
    struct tls_stream *stream = new_stream(context);
    if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(stream->ssl), host) &&
        !(SSL_set1_host(stream->ssl, host) && SSL_set_tlsext_host_name(stream->ssl, host))) {
        /* With no name to check against, trust nobody. */
        SSL_set0_verify_cert_store(stream->ssl, mem_require(X509_STORE_new()));
    }
    SSL_connect(stream->ssl);
    return stream;
}

void tls_stream_free(struct tls_stream *stream)
{
    if (stream) {
        SSL_free(stream->ssl);
        free(stream);
    }
}

enum rc tls_stream_decrypt(struct tls_stream *stream, struct slice received, struct buffer *plain,
                           struct err *err)
{
    ERR_clear_error();
    BIO_write(SSL_get_rbio(stream->ssl), received.ptr, (int)received.len);
    size_t len = 0;
    while (SSL_read_ex(stream->ssl, buffer_reserve(plain, SSL3_RT_MAX_PLAIN_LENGTH),
                       SSL3_RT_MAX_PLAIN_LENGTH, &len)) {
        plain->len += len;
    }
    switch (SSL_get_error(stream->ssl, 0)) {
    case SSL_ERROR_WANT_READ:
        return RC_OK;
    case SSL_ERROR_ZERO_RETURN:
        return err_set(err, RC_UNAVAILABLE, "the peer closed the connection");
    default:
        return tls_failure("TLS", err);
    }
}

static void take_output(struct tls_stream *stream, struct buffer *wire)
{
    BIO *output = SSL_get_wbio(stream->ssl);
    int len = BIO_pending(output);
    if (len > 0) {
        wire->len += (size_t)BIO_read(output, buffer_reserve(wire, (size_t)len), len);
    }
}

void tls_stream_encrypt(struct tls_stream *stream, struct buffer *plain, struct buffer *wire)
{
    if (SSL_is_init_finished(stream->ssl)) {
        /* A record at a time, so that the BIO, which never shrinks, stays small. A write to memory
         * fails only on a broken stream, which the next read reports. */
        for (struct slice rest = buffer_slice(plain); rest.len > 0;) {
            struct slice record = slice_head(rest, SSL3_RT_MAX_PLAIN_LENGTH);
            SSL_write(stream->ssl, record.ptr, (int)record.len);
            take_output(stream, wire);
            rest = slice_after(rest, record.len);
        }
        plain->len = 0;
    }
    take_output(stream, wire);
}

void tls_stream_finish(struct tls_stream *stream, struct buffer *wire)
{
    SSL_shutdown(stream->ssl);
    take_output(stream, wire);
}
