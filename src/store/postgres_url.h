/* postgres_url.h: a store's URL, taken apart so that each of its hosts can be called alone.
 * It does not change once parsed, so any thread may use it. */
#pragma once

#include "base/error.h"

#include <libpq-fe.h>
#include <netinet/in.h>

enum {
    PG_MAX_ADDRESSES = 8
};

/* Each text is empty where the URL leaves it to libpq. */
struct pg_host {
    char *name;
    char *address;
    char *port;
    char *label; /* For messages. */
};

struct pg_url {
    PQconninfoOption *options;
    struct pg_host *hosts;
    size_t host_count; /* At least 1. */
    uint64_t connect_timeout_ms;
};

/* The error never quotes the URL. Free it whatever the result. */
enum rc pg_url_parse(const char *text, struct pg_url *url, struct err *err);
void pg_url_free(struct pg_url *url);

/* One address of one host. It borrows the URL. */
struct pg_target {
    const struct pg_url *url;
    const struct pg_host *host;
    char address[INET6_ADDRSTRLEN]; /* Empty for a Unix socket. */
};

/* May wait for DNS. */
enum rc pg_url_resolve(const struct pg_url *url, const struct pg_host *host,
                       struct pg_target targets[PG_MAX_ADDRESSES], size_t *count, struct err *err);

/* Begins a connection, which the caller completes with PQconnectPoll. */
NEVER_NULL PGconn *pg_target_dial(const struct pg_target *target);
