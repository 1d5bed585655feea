/* authority.h: the certificate authority that a server makes for itself, and TLS contexts. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <openssl/ssl.h>

/* Appends a new authority's certificate and its private key, as PEM. */
enum rc authority_create(struct buffer *certificate, struct buffer *private_key, struct err *err);

struct authority {
    struct slice certificate;
    struct slice private_key;
};

/* A server context with a fresh certificate for the names, which are host names or IP addresses.
 * The caller frees *out with SSL_CTX_free. */
enum rc tls_server_context(struct authority authority, const char *const *names, size_t name_count,
                           SSL_CTX **out, struct err *err);

/* A client context that trusts the file's authorities, or the system's if it is NULL. */
enum rc tls_client_context(const char *authority_file, SSL_CTX **out, struct err *err);

/* Describes, and clears, the calling thread's latest OpenSSL failure. */
enum rc tls_failure(const char *action, struct err *err);
