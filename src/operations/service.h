/* service.h: the operations port: health, and the API behind the commands. */
#pragma once

#include "audit/recorder.h"
#include "operations/deed.h"

/* An authorised request. Its answer goes in the exchange's body. */
struct api_request {
    struct http_exchange *exchange;
    struct slice path;
    struct api_call *call; /* Private to the service. */
};

static inline bool api_is(struct api_request request, llhttp_method_t method, const char *path)
{
    return request.exchange->request->method == method && slice_is(request.path, path);
}

/* Decoded, in the exchange's arena. Absent if there is none. */
enum rc api_parameter(struct http_exchange *exchange, const char *name, struct slice *out,
                      struct err *err);
/* False if there is none. */
enum rc api_flag(struct http_exchange *exchange, const char *name, bool *out, struct err *err);

enum rc api_refuse_route(const struct http_message *request, struct err *err);

/* For an area that has nothing but a GET of its own path. */
enum rc api_expect_get(struct api_request request, struct err *err);

/* For an answer that is not JSON. Takes a string constant. */
void api_set_content_type(struct api_request request, const char *type);

/* A few words for the call's entry in the audit log, such as "3 resubmitted". Never a key or any
 * of a body. */
PRINTF_LIKE(2) void api_summarize(struct api_request request, const char *format, ...);

/* Once the area has returned RC_OK, that service answers, as if it had been sent the rest of the
 * path. */
void api_hand_over(struct api_request request, const struct http_service *service);

struct operations_backend {
    void *context;
    struct executor *(*workers_for)(void *context, const struct http_message *request);
    /* Runs on those workers, may block, and appends JSON to the exchange's body. */
    enum rc (*answer)(void *context, struct api_request request, struct err *err);

    /* Calls that do more than read are recorded, under this name for the node. */
    enum deed (*deed_of)(const struct http_message *request);
    struct recorder *recorder;
    const char *node;

    struct monitor *monitor; /* For the health that is open to all. */
};

struct operations_service {
    struct http_service http;
    struct access access;
    struct operations_backend backend;
};

void operations_service_init(struct operations_service *service, struct access access,
                             struct operations_backend backend);
