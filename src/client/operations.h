/* operations.h: calls to the API on a server's operations port. They block, and are never retried.
 */
#pragma once

#include "client/channel.h"
#include "json/json.h"

struct operations_access {
    struct endpoint endpoint;
    struct slice key; /* Borrowed. */
};

/* An array in the arena, with an object for each namespace. */
enum rc operations_fetch_list(const struct operations_access *access, const char *path,
                              struct arena *arena, struct json *out, struct err *err);

/* NULL stands for all. */
struct lag_filter {
    const char *space;
    const char *hub;
    const char *group;
};

/* An array in the arena, with an object for each consumer group and partition. */
enum rc operations_fetch_lag(const struct operations_access *access, struct lag_filter filter,
                             struct arena *arena, struct json *out, struct err *err);

/* About which store has each shard. */
struct placement_call {
    const char *method;
    const char *resource; /* "shards", "stores", "moves" or "balance". */
    /* NULL except for a move. */
    const char *shards;
    const char *store;
};

/* An array in the arena. A POST gives the moves that it has started. */
enum rc operations_call_placement(const struct operations_access *access,
                                  struct placement_call placement, struct arena *arena,
                                  struct json *out, struct err *err);

/* Each result below is an object of strings, in the arena. */

/* The server's endpoints and keys, such as COSMOS_ENDPOINT. Its connection strings are for that
 * namespace and authorization rule; NULL means the default one and the root key. */
enum rc operations_fetch_environment(const struct operations_access *access, const char *space,
                                     const char *rule, struct arena *arena, struct json *out,
                                     struct err *err);

/* The account keys of the document database, by name. */
enum rc operations_fetch_keys(const struct operations_access *access, struct arena *arena,
                              struct json *out, struct err *err);

/* Replaces one account key, and gives all of them. */
enum rc operations_rotate_key(const struct operations_access *access, const char *name,
                              struct arena *arena, struct json *out, struct err *err);
