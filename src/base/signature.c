#include "base/signature.h"

#include "base/encoding.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdatomic.h>

/* One thread's own copy of a key's context: copying costs more than signing, so it is done once. */
struct thread_copy {
    EVP_MAC_CTX *context;
    struct thread_copy *next;
};

struct signing_key {
    EVP_MAC_CTX *keyed;
    pthread_key_t per_thread;
    _Atomic(struct thread_copy *) copies; /* All of them, since threads may outlive the key. */
};

struct signing_key *signing_key_new(struct slice secret)
{
    struct signing_key *key = NEW(struct signing_key);
    EVP_MAC *hmac = mem_require(EVP_MAC_fetch(NULL, "HMAC", NULL));
    key->keyed = mem_require(EVP_MAC_CTX_new(hmac));
    EVP_MAC_free(hmac);

    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)"SHA256", 0),
        OSSL_PARAM_construct_end(),
    };
    const uint8_t *bytes = (const uint8_t *)(secret.ptr ? secret.ptr : "");
    if (!EVP_MAC_init(key->keyed, bytes, secret.len, parameters) ||
        pthread_key_create(&key->per_thread, NULL) != 0) {
        abort();
    }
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
    if (!key) {
        return;
    }
    for (struct thread_copy *copy = key->copies, *next; copy; copy = next) {
        next = copy->next;
        EVP_MAC_CTX_free(copy->context);
        free(copy);
    }
    pthread_key_delete(key->per_thread);
    EVP_MAC_CTX_free(key->keyed);
    free(key);
}

static EVP_MAC_CTX *context_for_thread(const struct signing_key *key)
{
    struct thread_copy *copy = pthread_getspecific(key->per_thread);
    if (!copy) {
        copy = NEW(struct thread_copy);
        copy->context = mem_require(EVP_MAC_CTX_dup(key->keyed));
        copy->next = atomic_exchange(&((struct signing_key *)key)->copies, copy);
        pthread_setspecific(key->per_thread, copy);
    }
    return copy->context;
}

void signature_write(struct buffer *out, const struct signing_key *key, struct slice message)
{
    EVP_MAC_CTX *context = context_for_thread(key);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    size_t len = 0;
    if (!EVP_MAC_init(context, NULL, 0, NULL) ||
        !EVP_MAC_update(context, (const uint8_t *)message.ptr, message.len) ||
        !EVP_MAC_final(context, digest, &len, sizeof digest)) {
        abort();
    }
    base64_encode(out, slice_of(digest, len));
}

bool signature_matches(const struct signing_key *key, struct slice message, struct slice signature)
{
    struct buffer expected = {0};
    signature_write(&expected, key, message);
    bool matches = secrets_equal(buffer_slice(&expected), signature);
    buffer_free(&expected);
    return matches;
}

bool signature_matches_secret(struct slice secret, struct slice message, struct slice signature)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    mem_require(EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, secret.ptr, secret.len,
                          (const uint8_t *)message.ptr, message.len, digest, sizeof digest, NULL));
    struct buffer expected = {0};
    base64_encode(&expected, slice_of(digest, sizeof digest));
    bool matches = secrets_equal(buffer_slice(&expected), signature);
    buffer_free(&expected);
    return matches;
}

bool secrets_equal(struct slice a, struct slice b)
{
    return a.len == b.len && CRYPTO_memcmp(a.ptr, b.ptr, a.len) == 0;
}
