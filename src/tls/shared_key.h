/* shared_key.h: TLS 1.3 between two ends that know the same secret, and need no certificate. */
#pragma once

#include "base/error.h"

#include <openssl/ssl.h>

/* For either end. It borrows the secret and its slice. The caller frees it with SSL_CTX_free. */
SSL_CTX *tls_shared_key_context(const struct slice *secret);
