#include "base/signature.h"

#include "base/encoding.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <pthread.h>

struct signing_key {
    struct buffer secret;
};

/* Each thread has one, until it ends. Giving it a secret costs more than signing, so it keeps the
 * last. */
struct signer {
    EVP_MAC_CTX *context;
    struct buffer secret;
};

static pthread_key_t own_signer;

struct signing_key *signing_key_new(struct slice secret)
{
    struct signing_key *key = NEW(struct signing_key);
    buffer_set(&key->secret, secret);
    return key;
}

struct signing_key *signing_key_from_base64(struct slice text)
{
    struct buffer secret = {0};
    bool valid = base64_decode(&secret, text);
    struct signing_key *key = valid ? signing_key_new(buffer_slice(&secret)) : NULL;
    buffer_free(&secret);
    return key;
}

void signing_key_free(struct signing_key *key)
{
    if (key) {
        buffer_free(&key->secret);
        free(key);
    }
}

static void free_signer(void *own)
{
    struct signer *signer = own;
    EVP_MAC_CTX_free(signer->context);
    buffer_free(&signer->secret);
    free(signer);
}

static void prepare_for_signers(void)
{
    if (pthread_key_create(&own_signer, free_signer) != 0) {
        abort();
    }
}

static void set_secret(struct signer *signer, struct slice secret)
{
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)"SHA256", 0),
        OSSL_PARAM_construct_end(),
    };
    const uint8_t *bytes = (const uint8_t *)(secret.ptr ? secret.ptr : "");
    if (!EVP_MAC_init(signer->context, bytes, secret.len, parameters)) {
        abort();
    }
    buffer_set(&signer->secret, secret);
}

static EVP_MAC_CTX *context_for(struct slice secret)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_signers);
    struct signer *signer = pthread_getspecific(own_signer);
    if (!signer) {
        EVP_MAC *hmac = mem_require(EVP_MAC_fetch(NULL, "HMAC", NULL));
        signer = NEW(struct signer);
        signer->context = mem_require(EVP_MAC_CTX_new(hmac));
        EVP_MAC_free(hmac);
        pthread_setspecific(own_signer, signer);
        set_secret(signer, secret);
    } else if (!secrets_equal(buffer_slice(&signer->secret), secret)) {
        set_secret(signer, secret);
    }
    return signer->context;
}

static void sign(struct buffer *out, struct slice secret, struct slice message)
{
    EVP_MAC_CTX *context = context_for(secret);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    size_t len = 0;
    if (!EVP_MAC_init(context, NULL, 0, NULL) ||
        !EVP_MAC_update(context, (const uint8_t *)message.ptr, message.len) ||
        !EVP_MAC_final(context, digest, &len, sizeof digest)) {
        abort();
    }
    base64_encode(out, slice_of(digest, len));
}

void signature_write(struct buffer *out, const struct signing_key *key, struct slice message)
{
    sign(out, buffer_slice(&key->secret), message);
}

bool signature_matches(const struct signing_key *key, struct slice message, struct slice signature)
{
    return signature_matches_secret(buffer_slice(&key->secret), message, signature);
}

bool signature_matches_secret(struct slice secret, struct slice message, struct slice signature)
{
    struct buffer expected = {0};
    sign(&expected, secret, message);
    bool matches = secrets_equal(buffer_slice(&expected), signature);
    buffer_free(&expected);
    return matches;
}

bool secrets_equal(struct slice a, struct slice b)
{
    return a.len == b.len && CRYPTO_memcmp(a.ptr, b.ptr, a.len) == 0;
}
