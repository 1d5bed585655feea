/* container.h: blocking calls on one container's items. They wait out throttling for as long as it
 * lasts, and try a few more times after a 503 or a lost connection, so each must be safe to repeat.
 */
#pragma once

#include "client/cosmos.h"
#include "json/json.h"

/* It must not move once open. A zeroed one may be closed. */
struct container_client {
    struct cosmos_account *account;
    char *items_path;
    struct http_client http; /* Its parser holds the latest response. */
    bool connected;
};

/* Fails unless the container exists. Borrows the account. Call container_close whatever the result.
 */
enum rc container_open(struct container_client *container, struct cosmos_account *account,
                       struct slice database, struct slice name, struct err *err);
void container_close(struct container_client *container);

/* Succeeds if there is a final response, whatever its status. */
enum rc container_send(struct container_client *container, const struct cosmos_request *request,
                       struct err *err);

/* Takes one page: an array that may be empty, and that lasts until the call returns. */
typedef enum rc (*page_taker)(void *context, const struct json *rows, struct err *err);

/* `query` is the request's body: an object with "query" and perhaps "parameters". */
enum rc container_query(struct container_client *container, struct slice query, page_taker take,
                        void *context, struct err *err);

/* Sleeps for the time that a throttled request was told to wait; 0 if it was told none. */
void retry_wait_for_throughput(uint64_t retry_after_ms);

/* Counts a failure and sleeps, longer each time. False once there have been too many. */
bool retry_wait_for_recovery(unsigned *failures);
