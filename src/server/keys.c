#include "server/keys.h"

#include "server/shared_keys.h"
#include "json/json.h"

/* Microsoft publishes these for its emulators, so they protect nothing. */
static const char *const public_keys[KEY_USES] = {
    [KEY_COSMOS] = "C2y6yDjf5/R+ob0N8A7Cgv30VRDJIWEHLM+4QDU5DE2nQ9nDuVTqobD4b8mGGyPM"
                   "bIZnqyMsEcaGQy67XIw/Jw==",
    [KEY_MESSAGING] = "SAS_KEY_VALUE",
    [KEY_BLOB] = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K"
                 "1SZFPTOtr/KBHBeksoGMGw==",
};

static const struct {
    const char *name;
    enum key_use use;
} account_keys[ACCOUNT_KEYS] = {
    [ACCOUNT_KEY_PRIMARY] = {"primary", KEY_COSMOS},
    [ACCOUNT_KEY_SECONDARY] = {"secondary", KEY_COSMOS_SECONDARY},
    [ACCOUNT_KEY_PRIMARY_READ_ONLY] = {"primary-readonly", KEY_COSMOS_READ_ONLY},
    [ACCOUNT_KEY_SECONDARY_READ_ONLY] = {"secondary-readonly", KEY_COSMOS_SECONDARY_READ_ONLY},
};

static bool is_public(const struct server_keys *keys, enum key_use use)
{
    return keys->emulator && public_keys[use];
}

enum key_use key_use_of(enum account_key which)
{
    return account_keys[which].use;
}

/* Call with the mutex held. */
static struct slice private_key(const struct server_keys *keys, enum key_use use)
{
    return keys->rotated[use].ptr ? keys->rotated[use] : keys->home->keys[use];
}

void server_keys_get_private(struct server_keys *keys, struct slice out[ACCOUNT_KEYS])
{
    pthread_mutex_lock(&keys->mutex);
    for (enum account_key which = 0; which < ACCOUNT_KEYS; which++) {
        out[which] = private_key(keys, key_use_of(which));
    }
    pthread_mutex_unlock(&keys->mutex);
}

void server_keys_get(struct server_keys *keys, struct slice out[KEY_USES])
{
    pthread_mutex_lock(&keys->mutex);
    for (enum key_use use = 0; use < KEY_USES; use++) {
        out[use] = is_public(keys, use) ? slice_from(public_keys[use]) : private_key(keys, use);
    }
    pthread_mutex_unlock(&keys->mutex);
}

bool key_is_public(struct slice key)
{
    for (enum key_use use = 0; use < KEY_USES; use++) {
        if (public_keys[use] && slice_is(key, public_keys[use])) {
            return true;
        }
    }
    return false;
}

static enum rc refuse_public_keys(struct home *home, struct err *err)
{
    for (enum key_use use = 0; use < KEY_USES; use++) {
        if (key_is_public(home->keys[use])) {
            return err_set(err, RC_INVALID, "%s holds " PUBLIC_KEY_REFUSAL,
                           home_file(home, HOME_NODE_FILE));
        }
    }
    return RC_OK;
}

enum rc server_keys_open(struct server_keys *keys, struct home *home, bool emulator,
                         struct err *err)
{
    *keys = (struct server_keys){.home = home, .emulator = emulator};
    keyring_init(&keys->cosmos);
    pthread_mutex_init(&keys->mutex, NULL);
    if (!emulator) {
        TRY(refuse_public_keys(home, err));
    }
    struct slice texts[KEY_USES];
    server_keys_get(keys, texts);
    for (enum account_key which = 0; which < ACCOUNT_KEYS; which++) {
        if (!keyring_set(&keys->cosmos, which, texts[account_keys[which].use])) {
            return home_refuse_key(home, account_keys[which].use, err);
        }
    }
    keys->blobs = signing_key_from_base64(texts[KEY_BLOB]);
    return keys->blobs ? RC_OK : home_refuse_key(home, KEY_BLOB, err);
}

void server_keys_close(struct server_keys *keys)
{
    if (keys->home) {
        keyring_destroy(&keys->cosmos);
        signing_key_free(keys->blobs);
        pthread_mutex_destroy(&keys->mutex);
    }
}

void server_keys_write_account_keys(struct server_keys *keys, struct buffer *out)
{
    struct slice texts[KEY_USES];
    server_keys_get(keys, texts);
    buffer_byte(out, '{');
    for (enum account_key which = 0; which < ACCOUNT_KEYS; which++) {
        json_write_name(out, account_keys[which].name);
        json_write_string(out, texts[account_keys[which].use]);
    }
    buffer_byte(out, '}');
}

enum rc server_keys_find_rotatable(const struct server_keys *keys, struct slice name,
                                   enum account_key *out, struct err *err)
{
    enum account_key which = 0;
    while (which < ACCOUNT_KEYS && !slice_is(name, account_keys[which].name)) {
        which++;
    }
    if (which == ACCOUNT_KEYS) {
        return err_set(err, RC_NOT_FOUND,
                       "there is no key '%.*s'; the keys are primary, secondary, primary-readonly "
                       "and secondary-readonly",
                       SLICE_ARG(name));
    }
    if (is_public(keys, key_use_of(which))) {
        return err_set(err, RC_FORBIDDEN,
                       "with --emulator the primary key is Microsoft's public one");
    }
    *out = which;
    return RC_OK;
}

_Static_assert((int)SHARED_KEY_COUNT == (int)ACCOUNT_KEYS, "the topology has each account key");

void server_keys_follow(struct server_keys *keys, const struct topology *topology)
{
    pthread_mutex_lock(&keys->mutex);
    for (enum account_key which = 0; which < ACCOUNT_KEYS; which++) {
        enum key_use use = key_use_of(which);
        struct slice text = slice_from(topology->keys[which].text);
        if (text.len == 0 || slice_equal(text, keys->rotated[use])) {
            continue;
        }
        keys->rotated[use] = arena_copy(&keys->home->arena, text);
        if (!is_public(keys, use)) {
            keyring_set(&keys->cosmos, which, text);
        }
    }
    pthread_mutex_unlock(&keys->mutex);
}

enum rc server_keys_rotate(struct server_keys *keys, enum account_key which, struct err *err)
{
    enum key_use use = key_use_of(which);
    if (keys->shard) {
        return shared_keys_rotate(keys, use, err);
    }
    pthread_mutex_lock(&keys->mutex);
    enum rc rc = home_replace_key(keys->home, use, err);
    if (rc == RC_OK) {
        keyring_set(&keys->cosmos, which, keys->home->keys[use]);
    }
    pthread_mutex_unlock(&keys->mutex);
    return rc;
}

enum rc server_keys_replace(struct server_keys *keys, const struct slice texts[KEY_USES],
                            struct err *err)
{
    pthread_mutex_lock(&keys->mutex);
    for (enum account_key which = 0; which < ACCOUNT_KEYS; which++) {
        enum key_use use = account_keys[which].use;
        if (!is_public(keys, use) && !keys->rotated[use].ptr &&
            !slice_equal(keys->home->keys[use], texts[use])) {
            keyring_set(&keys->cosmos, which, texts[use]);
        }
    }
    enum rc rc = home_adopt_keys(keys->home, texts, err);
    pthread_mutex_unlock(&keys->mutex);
    return rc;
}
