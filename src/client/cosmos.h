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

/* Starts a request to a path of plain names, such as "dbs/shop/colls". The caller may add headers,
 * and then ends it. */
void cosmos_request_start(struct cosmos_account *account, struct http_client *client,
                          const char *method, struct slice path);

/* Sends a request and waits for a successful response. */
enum rc cosmos_call(struct cosmos_account *account, struct http_client *client, const char *method,
                    struct slice path, struct slice body, struct err *err);
