#include "tls/shared_key.h"

#include <openssl/sha.h>
#include <stdio.h>

static unsigned write_key(SSL *ssl, unsigned char *key, unsigned room)
{
    const struct slice *secret = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    if (room < SHA256_DIGEST_LENGTH) {
        return 0;
    }
    SHA256((const unsigned char *)secret->ptr, secret->len, key);
    return SHA256_DIGEST_LENGTH;
}

static unsigned key_for_client(SSL *ssl, const char *hint, char *identity, unsigned identity_room,
                               unsigned char *key, unsigned room)
{
    (void)hint;
    snprintf(identity, identity_room, "holdfast");
    return write_key(ssl, key, room);
}

static unsigned key_for_server(SSL *ssl, const char *identity, unsigned char *key, unsigned room)
{
    (void)identity;
    return write_key(ssl, key, room);
}

static SSL_CTX *new_context(const struct slice *secret)
{
    SSL_CTX *context = mem_require(SSL_CTX_new(TLS_method()));
    SSL_CTX_set_app_data(context, (void *)secret);
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256"); /* The callbacks need SHA-256. */
    return context;
}

/* It trusts no authority, so a server that shows a certificate instead of the key is refused. */
SSL_CTX *tls_shared_key_client(const struct slice *secret)
{
    SSL_CTX *context = new_context(secret);
    SSL_CTX_set_psk_client_callback(context, key_for_client);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    return context;
}

/* It has no certificate, so it can shake hands in no other way. */
SSL_CTX *tls_shared_key_server(const struct slice *secret)
{
    SSL_CTX *context = new_context(secret);
    SSL_CTX_set_psk_server_callback(context, key_for_server);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}
