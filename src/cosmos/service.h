/* service.h: the Cosmos DB for NoSQL gateway protocol. It translates, and holds no rules of the
 * document database. */
#pragma once

#include "base/signature.h"
#include "documents/documents.h"
#include "http/server.h"

struct cosmos_service {
    struct http_service http;
    struct documents *documents;
    const struct signing_key *key;
    const char *region_name;
};

/* Borrows all that it is given. */
void cosmos_service_init(struct cosmos_service *service, struct documents *documents,
                         const struct signing_key *key, const char *region_name);
