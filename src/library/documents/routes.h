/* routes.h: an account's regions, in order of preference, and the idle connections to each.
 * Any thread may call. */
#pragma once

#include "base/list.h"
#include "client/cosmos.h"
#include "library/retry.h"
#include "json/json.h"

#include <pthread.h>

enum {
    MAX_ROUTES = 64 /* A set of them is the bits of one word. */
};

/* Routes are never removed, and their endpoints never change. */
struct route {
    struct endpoint endpoint;
    struct standing standing;

    /* The routes' mutex guards these. */
    size_t rank; /* The lowest is tried first. */
    bool is_given;
    bool is_listed;
    bool takes_writes;
    struct list idle;
};

struct routes {
    struct transport transport;
    char *key;
    char *preferred;
    bool stays; /* At the endpoints that it was given. */
    atomic_bool writes_may_conflict;

    pthread_mutex_t mutex;
    struct route all[MAX_ROUTES];
    size_t count;
    uint64_t learnt_ms;
    uint64_t learn_at_ms;
};

/* Call routes_free whatever the result. */
enum hf_code routes_init(struct routes *routes, const struct hf_account_options *options,
                         struct hf_error *error);
void routes_free(struct routes *routes);

/* The best that is not in the set, to which it is added. NULL if there is none. */
struct route *routes_choose(struct routes *routes, bool writes, uint64_t *tried);

void routes_note_failure(struct routes *routes, struct route *route, const char *cause);

/* True for one caller, when it is time to read the account's document again. */
bool routes_should_learn(struct routes *routes);
void routes_learn(struct routes *routes, const struct route *source, const struct json *account);

/* One thread has it at a time. */
struct connection {
    struct list_node in_idle;
    struct route *route;
    struct cosmos_account signer;
    struct http_client http;
    struct buffer session;
};

/* Gives an idle one, or a new one. With `must_be_live`, none that the server is known to have
 * closed. */
enum rc connection_take(struct routes *routes, struct route *route, bool must_be_live,
                        struct connection **out, struct err *err);

/* After a whole response. */
void connection_give_back(struct routes *routes, struct connection *connection);

/* After a failure, which the idle ones have probably had too. */
void connection_discard(struct routes *routes, struct connection *connection);
