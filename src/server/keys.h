/* keys.h: the keys that a running server accepts. */
#pragma once

#include "cosmos/keyring.h"
#include "documents/catalog/topology.h"
#include "server/home.h"

struct server_keys {
    struct home *home;
    bool emulator;
    struct keyring cosmos;
    struct signing_key *blobs;
    struct shard *shard; /* In a cluster, where they are kept; otherwise NULL. */
    /* Guards the home's keys and arena once the server is serving. It is held across a sync. */
    pthread_mutex_t mutex;
    /* Those that were rotated for several regions. Where one is present it overrides the home's. */
    struct slice rotated[KEY_USES];
};

#define PUBLIC_KEY_REFUSAL \
    "one of Microsoft's public development keys, which only --emulator accepts"
bool key_is_public(struct slice key);

/* Call server_keys_close whatever the result. Borrows the home. */
enum rc server_keys_open(struct server_keys *keys, struct home *home, bool emulator,
                         struct err *err);
void server_keys_close(struct server_keys *keys);

/* These may block. Any thread may call. The texts last as long as the home. */
void server_keys_get(struct server_keys *keys, struct slice out[KEY_USES]);

/* The account's keys as they are without --emulator. */
void server_keys_get_private(struct server_keys *keys, struct slice out[ACCOUNT_KEYS]);

enum key_use key_use_of(enum account_key which);

/* Appends a JSON object of the four Cosmos DB keys. */
void server_keys_write_account_keys(struct server_keys *keys, struct buffer *out);

enum rc server_keys_find_rotatable(const struct server_keys *keys, struct slice name,
                                   enum account_key *out, struct err *err);

/* For a region that has always been alone. The new key is durable before the old one stops working.
 */
enum rc server_keys_rotate(struct server_keys *keys, enum account_key which, struct err *err);

/* Takes up those that have been rotated since. */
void server_keys_follow(struct server_keys *keys, const struct topology *topology);

/* Takes up a cluster's keys, of which only the Cosmos DB ones change. */
enum rc server_keys_replace(struct server_keys *keys, const struct slice texts[KEY_USES],
                            struct err *err);
