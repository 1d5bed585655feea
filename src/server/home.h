/* home.h: a server's data directory. Only its owner can read what is in it.
 *
 *     lock          held while a server runs
 *     node.json     the engine, and the keys
 *     ca.pem        the certificate authority that clients trust
 *     ca-key.pem    its private key
 *     url           where the running server's operations port is
 *     restoring     there until a restore into it has finished
 *     store/        the embedded engine's files
 *     regions/      with --regions, such a directory for each but the first */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "tls/authority.h"

enum key_use {
    KEY_COSMOS,
    KEY_COSMOS_SECONDARY,
    KEY_COSMOS_READ_ONLY,
    KEY_COSMOS_SECONDARY_READ_ONLY,
    KEY_MESSAGING,
    KEY_BLOB,
    KEY_OPERATOR,
    KEY_USES
};

/* Its texts live in the arena, and end in NUL. */
struct home {
    struct arena arena;
    int lock;
    const char *path; /* Absolute. */
    const char *engine;
    struct slice keys[KEY_USES];
    struct authority authority;
};

/* Creates the directory, the keys and the authority if they are missing. Refuses a directory that
 * is in use, or that was made for another engine. Call home_close whatever the result. */
enum rc home_open(const char *path, const char *engine, struct home *out, struct err *err);
void home_close(struct home *home);

/* The path lives in the home's arena. */
const char *home_file(struct home *home, const char *name);

#define HOME_AUTHORITY_FILE "ca.pem"
#define HOME_NODE_FILE "node.json"
#define HOME_STORE_DIRECTORY "store"
#define HOME_RESTORING_FILE "restoring"

/* Refuses a directory that a restore has yet to finish. */
enum rc home_check_restored(const char *path, struct err *err);

/* Reads the keys and the authority of a directory, which may be in use. Call home_close whatever
 * the result. */
enum rc home_peek(const char *path, struct home *out, struct err *err);

/* A new random key of the usual size for that use, in base64 and in the arena. */
struct slice key_generate(enum key_use use, struct arena *arena);

/* Makes a new key and stores it. After a failure the old one stands. */
enum rc home_replace_key(struct home *home, enum key_use use, struct err *err);

/* These copy a cluster's, and store them in place of its own. */
enum rc home_adopt_keys(struct home *home, const struct slice keys[KEY_USES], struct err *err);
enum rc home_adopt_authority(struct home *home, struct authority authority, struct err *err);

/* The failure for a stored key that is not base64. */
enum rc home_refuse_key(struct home *home, enum key_use use, struct err *err);

/* Tells commands where the server is, once it is ready. */
enum rc home_announce(struct home *home, struct slice url, struct err *err);

/* For commands: the operations URL and operator key of the server that runs in a directory. */
enum rc home_find_server(const char *path, struct arena *arena, struct slice *url,
                         struct slice *key, struct err *err);
