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
    COSMOS_QUERY,
    COSMOS_BULK, /* Its operations succeed or fail one by one, and return no items. */
};

struct cosmos_request {
    enum cosmos_request_kind kind;
    const char *method;
    struct slice path; /* Of plain names, such as "dbs/shop/colls". */
    /* Each of these may be absent. */
    struct slice partition_key; /* A JSON array in ASCII. */
    struct slice continuation;
    struct slice body;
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

/* Sends a request and waits for a successful response. */
enum rc cosmos_call(struct cosmos_account *account, struct http_client *client, const char *method,
                    struct slice path, struct slice body, struct err *err);
