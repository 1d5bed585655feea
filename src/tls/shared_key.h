/* shared_key.h: TLS 1.3 between two ends that know the same secret, and need no certificate. */
#pragma once

#include "base/error.h"

#include <openssl/ssl.h>

/* These borrow the secret and its slice. The caller frees the context with SSL_CTX_free. */
SSL_CTX *tls_shared_key_client(const struct slice *secret);
SSL_CTX *tls_shared_key_server(const struct slice *secret);
