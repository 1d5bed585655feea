/* access.h: who may use the operations port.
 *
 * A caller sends the operator key, or a token that was signed with it. Nothing is kept about a
 * token, so every node of a cluster accepts it. There are no cookies: a browser adds nothing to a
 * request that another site makes. Any thread may call. */
#pragma once

#include "base/clock.h"
#include "http/server.h"

#define LINK_LIFETIME_MS (10 * MINUTE_MS)
#define SESSION_LIFETIME_MS (12 * HOUR_MS)

/* It borrows both. */
struct access {
    struct slice key;
    const char *host; /* The name by which clients are told to reach the server. */
};

enum actor {
    ACTOR_KEY,
    ACTOR_CONSOLE
};

/* "key" or "console". */
const char *actor_name(enum actor actor);

/* For a call to the API. It needs only the request's head. */
enum rc access_check(const struct access *access, const struct http_exchange *exchange,
                     enum actor *out, struct err *err);

/* Refuses a name that a stranger may have pointed at this server, to have a browser reach it. */
enum rc access_check_host(const struct access *access, const struct http_exchange *exchange,
                          struct err *err);

/* Appends the address that signs a browser in to the console at `url`. Its token is in the
 * fragment, which browsers do not send. */
void access_write_link(struct buffer *out, struct slice url, struct slice key);

/* Appends a session's token, if the request has the key or a link's token. */
enum rc access_start_session(const struct access *access, const struct http_exchange *exchange,
                             struct buffer *out, bool *had_link, struct err *err);
