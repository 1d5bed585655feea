/* keyring.h: the account's four keys. Any thread may call, and a key may be replaced at any time.
 */
#pragma once

#include "base/error.h"
#include "base/signature.h"
#include "shard/shard.h"

#include <pthread.h>

enum account_key {
    ACCOUNT_KEY_PRIMARY,
    ACCOUNT_KEY_SECONDARY,
    ACCOUNT_KEY_PRIMARY_READ_ONLY,
    ACCOUNT_KEY_SECONDARY_READ_ONLY,
    ACCOUNT_KEYS,
};

struct keyring {
    pthread_rwlock_t lock;
    struct signing_key *keys[ACCOUNT_KEYS];
    struct shard *source; /* In a cluster, the shard that they are copied from. Set at start. */
};

/* Set every key before the first use. */
void keyring_init(struct keyring *keyring);
void keyring_destroy(struct keyring *keyring);

/* False, with nothing changed, if the text is not base64. */
bool keyring_set(struct keyring *keyring, enum account_key which, struct slice base64);

/* Fails while this node may have missed the rotation of a key. Call it before checking one. */
enum rc keyring_check_current(const struct keyring *keyring, struct err *err);

/* The key that made the signature; ACCOUNT_KEYS if none did. */
enum account_key keyring_find_signer(struct keyring *keyring, struct slice message,
                                     struct slice signature);

/* With the primary key. */
void keyring_sign(struct keyring *keyring, struct slice message, struct buffer *out);
