/* cosmos.h: signed requests to a Cosmos DB account. One thread uses an account and its clients. */
#pragma once

#include "base/signature.h"
#include "client/http.h"

struct cosmos_account {
    struct endpoint endpoint;
    struct signing_key *key;

    uint64_t date_seconds;
    struct buffer date;
    struct buffer scratch;
    struct buffer signature;
};

/* Call cosmos_account_close whatever the result. */
enum rc cosmos_account_open(struct cosmos_account *account, struct slice url, struct slice key,
                            const char *authority_file, struct err *err);
void cosmos_account_close(struct cosmos_account *account);

enum cosmos_request_kind {
    COSMOS_PLAIN,
    COSMOS_UPSERT,
    COSMOS_PATCH,
    COSMOS_QUERY,
    COSMOS_BATCH,
    COSMOS_BULK, /* Its operations succeed or fail one by one. */
};

enum {
    COSMOS_DEFAULT_PAGE_SIZE = 1000
};

struct cosmos_request {
    enum cosmos_request_kind kind;
    const char *method;
    struct slice path; /* Of plain names, such as "dbs/shop/colls". */

    /* Each of these may be absent. Those that go in headers must not hold line breaks. */
    struct slice partition_key; /* A JSON array in ASCII. */
    struct slice continuation;
    struct slice body;
    struct slice etag;
    struct slice session;

    uint32_t page_size; /* Of a query; 0 for the default. */
    bool wants_no_item;
    bool needs_outbox; /* It is to fail unless the container has Holdfast's relay. */
    bool may_conflict; /* The account takes writes in several regions. */
};

/* Signs the request and adds it to the client's output. */
void cosmos_request_write(struct cosmos_account *account, struct http_client *client,
                          const struct cosmos_request *request);

enum {
    BULK_MAX_OPERATIONS = 100,
    BULK_MAX_SIZE = 2 * 1024 * 1024,
    BULK_OPERATION_OVERHEAD = 64 /* At most this much surrounds each item. */
};

/* Adds an operation such as "Upsert" to the open array that is a bulk request's body. It names no
 * partition key: Holdfast takes that from the item. */
void cosmos_bulk_append(struct buffer *body, const char *operation, struct slice item);
