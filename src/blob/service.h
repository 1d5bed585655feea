/* service.h: the part of Blob storage's REST protocol that checkpoint stores use. */
#pragma once

#include "base/signature.h"
#include "checkpoints/checkpoints.h"
#include "http/server.h"

/* Nothing changes once it is serving, so any thread may read it. */
struct blob_service {
    struct http_service http;
    struct checkpoints *checkpoints;
    struct executor *listers; /* Threads that may block. */
    struct slice account;
    const struct signing_key *key;
    const struct namespaces *namespaces; /* It also takes the keys of their partners. */
};

/* Borrows everything. */
void blob_service_init(struct blob_service *service, struct checkpoints *checkpoints,
                       struct executor *listers, struct slice account,
                       const struct signing_key *key, const struct namespaces *namespaces);
