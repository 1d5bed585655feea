/* service.h: the Service Bus protocols, AMQP for messages and ATOM over HTTP for administration.
 * They translate, and hold no rules of the broker. */
#pragma once

#include "base/signature.h"
#include "broker/broker.h"
#include "http/server.h"

#define ROOT_KEY_NAME "RootManageSharedAccessKey"

struct servicebus_service {
    struct http_service http; /* The context for http_protocol. */
    struct broker *broker;
    const struct signing_key *key;
    struct slice key_text; /* For SASL PLAIN. */
};

/* Its context is the servicebus_service. */
extern const struct protocol servicebus_amqp_protocol;

/* Borrows all that it is given. */
void servicebus_service_init(struct servicebus_service *service, struct broker *broker,
                             const struct signing_key *key, struct slice key_text);
