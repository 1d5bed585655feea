/* service.h: the Cosmos DB for NoSQL gateway protocol. It translates, and holds no rules of the
 * document database. */
#pragma once

#include "cosmos/keyring.h"
#include "documents/account.h"
#include "http/server.h"
#include "monitor/meters.h"

struct cosmos_service {
    struct http_service http;
    /* Asks for no signature: only for requests that are handed over with an operator's authority.
     */
    struct http_service trusting;
    struct documents *documents;
    struct keyring *keys;
    struct meters *meters;
    struct leftovers *leftovers;
    struct pool *pauses;     /* Its one thread only wakes requests that wait. */
    atomic_bool is_stopping; /* Set it to release the requests that a drill holds back. */
    struct slice
        emulator_certificate; /* If it is set, anyone may fetch it, as from the emulator. */
};

/* Borrows all that it is given. */
void cosmos_service_init(struct cosmos_service *service, struct documents *documents,
                         struct keyring *keys, struct meters *meters);

/* False for a read or a query. */
bool cosmos_request_writes(const struct http_message *request);

/* Call once no request is left. Accepts a zeroed one. */
void cosmos_service_destroy(struct cosmos_service *service);
