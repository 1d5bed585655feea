/* service.h: the operations port: health, and the API behind the commands. */
#pragma once

#include "http/server.h"

/* Whose connection string is wanted. Each is absent unless the request names it. */
struct messaging_choice {
    struct slice space;
    struct slice rule;
    struct slice region;
};

/* Whose lag is wanted. Each is absent unless the request names it. */
struct lag_choice {
    struct slice space;
    struct slice hub;
    struct slice group;
};

enum placement_action {
    PLACEMENT_LIST_SHARDS,
    PLACEMENT_LIST_STORES,
    PLACEMENT_LIST_MOVES,
    PLACEMENT_PLAN_BALANCE,
    PLACEMENT_BALANCE,
    PLACEMENT_MOVE,
};

struct placement_request {
    enum placement_action action;
    /* For a move, as the user wrote them. */
    struct slice shards;
    struct slice store;
};

/* An authorised request. Its answer goes in the exchange's body. */
struct api_request {
    struct http_exchange *exchange;
    struct slice path;
};

static inline bool api_is(struct api_request request, llhttp_method_t method, const char *path)
{
    return request.exchange->request->method == method && slice_is(request.path, path);
}

/* Decoded, in the exchange's arena. Absent if there is none. */
enum rc api_parameter(struct http_exchange *exchange, const char *name, struct slice *out,
                      struct err *err);
enum rc api_refuse_route(const struct http_message *request, struct err *err);

/* What the API does. These may block, run on `workers`, and append JSON to `out`. */
struct operations_backend {
    struct executor *workers;
    void *context;
    enum rc (*write_environment)(void *context, struct messaging_choice choice, struct buffer *out,
                                 struct err *err);
    void (*write_namespaces)(void *context, struct buffer *out);
    enum rc (*write_lag)(void *context, struct lag_choice choice, struct buffer *out,
                         struct err *err);
    enum rc (*answer_placement)(void *context, const struct placement_request *request,
                                struct buffer *out, struct err *err);
    void (*write_keys)(void *context, struct buffer *out);
    enum rc (*rotate_key)(void *context, struct slice name, struct err *err);
    enum rc (*write_leases)(void *context, struct buffer *out, struct err *err);
    /* These three get the rest of a path after /api/regions, /api/conflicts or /api/outbox. */
    enum rc (*answer_regions)(void *context, struct api_request request, struct err *err);
    enum rc (*answer_conflicts)(void *context, struct api_request request, struct err *err);
    enum rc (*answer_outbox)(void *context, struct api_request request, struct err *err);
    enum rc (*write_invitation)(void *context, struct buffer *out, struct err *err);

    /* This one runs on an event loop, and must not block. It fails if clients should go elsewhere.
     * Each warning is a JSON string, after json_write_separator. */
    enum rc (*check_health)(void *context, struct buffer *warnings, struct err *err);
};

struct operations_service {
    struct http_service http;
    struct slice key;
    struct operations_backend backend;
};

/* Borrows the key. */
void operations_service_init(struct operations_service *service, struct slice key,
                             struct operations_backend backend);
