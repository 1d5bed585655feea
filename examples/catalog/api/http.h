/* http.h: an HTTP server, over libmicrohttpd. Knows nothing of routes.
 * Each connection has a thread, so a handler may block. */
#pragma once

#include "api/reply.h"

/* It lasts for the handler's call. */
struct request {
    struct MHD_Connection *connection;
    const char *method;
    const char *path;
    struct hf_bytes body;
};

/* These give NULL if the request has none of that name. */
const char *request_header(const struct request *request, const char *name);
const char *request_parameter(const struct request *request, const char *name);

/* Set the first two. It must stay in place until it is stopped. */
struct http_server {
    struct reply (*handle)(void *context, const struct request *request);
    void *context;

    struct MHD_Daemon *daemon;
    unsigned port;
};

/* `host` is an IPv4 or IPv6 address. The port 0 takes any that is free. */
enum hf_code http_start(struct http_server *server, const char *host, unsigned port,
                        struct hf_error *error);

/* Waits for the handlers that are running. Their answers may not reach the clients. */
void http_stop(struct http_server *server);
