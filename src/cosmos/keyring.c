#include "cosmos/keyring.h"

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
    struct signing_key *key = signing_key_from_base64(base64);
    if (key) {
        pthread_rwlock_wrlock(&keyring->lock);
        signing_key_free(keyring->keys[which]);
        keyring->keys[which] = key;
        pthread_rwlock_unlock(&keyring->lock);
    }
    return key != NULL;
}

enum rc keyring_check_current(const struct keyring *keyring, struct err *err)
{
    return keyring->source ? shard_check_copy(keyring->source, err) : RC_OK;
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
