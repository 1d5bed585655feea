#include "cosmos/keyring.h"

#include "base/encoding.h"

void keyring_init(struct keyring *keyring)
{
    *keyring = (struct keyring){0};
    pthread_rwlock_init(&keyring->lock, NULL);
}

void keyring_destroy(struct keyring *keyring)
{
    for (enum account_key which = 0; which < ACCOUNT_KEYS; which++) {
        signing_key_free(keyring->keys[which]);
    }
    pthread_rwlock_destroy(&keyring->lock);
}

bool keyring_set(struct keyring *keyring, enum account_key which, struct slice base64)
{
    struct buffer secret = {0};
    bool valid = base64_decode(&secret, base64);
    if (valid) {
        pthread_rwlock_wrlock(&keyring->lock);
        signing_key_free(keyring->keys[which]);
        keyring->keys[which] = signing_key_new(buffer_slice(&secret));
        pthread_rwlock_unlock(&keyring->lock);
    }
    buffer_free(&secret);
    return valid;
}

enum account_key keyring_find_signer(struct keyring *keyring, struct slice message,
                                     struct slice signature)
{
    enum account_key which = 0;
    pthread_rwlock_rdlock(&keyring->lock);
    while (which < ACCOUNT_KEYS && !signature_matches(keyring->keys[which], message, signature)) {
        which++;
    }
    pthread_rwlock_unlock(&keyring->lock);
    return which;
}

void keyring_sign(struct keyring *keyring, struct slice message, struct buffer *out)
{
    pthread_rwlock_rdlock(&keyring->lock);
    signature_write(out, keyring->keys[ACCOUNT_KEY_PRIMARY], message);
    pthread_rwlock_unlock(&keyring->lock);
}
