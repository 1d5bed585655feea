/* service.h: the Service Bus protocols, AMQP for messages and ATOM over HTTP for administration.
 * They translate, and hold no rules of the broker. */
#pragma once

#include "broker/namespace.h"
#include "http/server.h"
#include "monitor/meters.h"

struct servicebus_service {
    struct http_service http; /* The context for http_protocol. */
    /* Asks for no token: only for requests that are handed over with an operator's authority. They
     * name their namespace with a parameter. */
    struct http_service trusting;
    const struct namespaces *namespaces;
    struct meters *meters;
};

/* Its context is the servicebus_service. */
extern const struct protocol servicebus_amqp_protocol;

/* Borrows all that it is given. */
void servicebus_service_init(struct servicebus_service *service,
                             const struct namespaces *namespaces, struct meters *meters);
