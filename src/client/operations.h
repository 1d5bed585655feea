/* operations.h: calls to the API on a server's operations port. They block, and are never retried.
 */
#pragma once

#include "client/http.h"
#include "json/json.h"

enum {
    TAKEOVER_PATIENCE_MS = 4000 /* Enough for a cluster to take over from a node that has died. */
};

struct operations_access {
    struct endpoint endpoint;
    struct slice key; /* Borrowed. */
};

struct operations_header {
    const char *name;
    struct slice value; /* Absent to leave it out. It must not hold line breaks. */
};

struct operations_request {
    const char *method;
    struct slice target; /* Percent-encoded. */
    struct slice body;   /* Absent for none. */
    const struct operations_header *headers;
    size_t header_count;
};

/* Connects the client and leaves the response in it. Fails, with the server's sentence, unless that
 * is a success. Call http_client_close whatever the result. */
enum rc operations_send(const struct operations_access *access,
                        const struct operations_request *request, struct http_client *client,
                        struct err *err);

/* The same, on the connection that that has made. */
enum rc operations_send_more(const struct operations_access *access,
                             const struct operations_request *request, struct http_client *client,
                             struct err *err);

/* Appends a parameter to a target, unless the value is NULL. */
void operations_add_parameter(struct buffer *path, const char *name, const char *value);

/* An array in the arena. */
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

/* A drill, or a removal. The settings are NULL where the action has none. */
struct region_call {
    const char *region;
    const char *action;
    const char *ms;
    const char *fault;
    const char *rate;
    const char *seconds;
    bool force;
};

/* An array in the arena, with an object for each region as it is afterwards. */
enum rc operations_call_region(const struct operations_access *access, struct region_call region,
                               struct arena *arena, struct json *out, struct err *err);

/* NULL stands for the default namespace, and for the region that is asked. */
struct pairing_call {
    const char *action; /* "pair", "promote", "unpair" or "forget-keys". */
    const char *space;
    const char *region;
    const char *partner;
    bool definitions_only;
    bool overwrite;
    bool force;
};

/* Gives the regions too. */
enum rc operations_call_pairing(const struct operations_access *access, struct pairing_call pairing,
                                struct arena *arena, struct json *out, struct err *err);

/* About a container's conflicts or its outbox. What is not needed is left zeroed. */
struct container_call {
    const char *resource; /* "conflicts" or "outbox". */
    const char *action;
    bool changes;
    struct slice database;
    struct slice container;

    struct slice item; /* These two for a page of a list. */
    struct slice after;
    const char *id_name; /* These two for one conflict or record. */
    struct slice id;
    const char *targets; /* These two to enable an outbox. */
    const char *space;
};

/* An array in the arena, which is empty at the end of a list. */
enum rc operations_call_container(const struct operations_access *access,
                                  struct container_call call, struct arena *arena, struct json *out,
                                  struct err *err);

/* Each result below is an object of strings, in the arena. */

/* NULL stands for the region that is asked, the default namespace and the root key. */
struct environment_choice {
    const char *region;
    const char *space;
    const char *rule;
};

/* A region's endpoints and keys, such as COSMOS_ENDPOINT. */
enum rc operations_fetch_environment(const struct operations_access *access,
                                     struct environment_choice choice, struct arena *arena,
                                     struct json *out, struct err *err);

/* The `address` and `secret` with which a new region joins. */
enum rc operations_fetch_invitation(const struct operations_access *access, struct arena *arena,
                                    struct json *out, struct err *err);

/* The account keys of the document database, by name. */
enum rc operations_fetch_keys(const struct operations_access *access, struct arena *arena,
                              struct json *out, struct err *err);

/* Replaces one account key, and gives all of them. */
enum rc operations_rotate_key(const struct operations_access *access, const char *name,
                              struct arena *arena, struct json *out, struct err *err);
