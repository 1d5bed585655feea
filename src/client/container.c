/* container.c: retries, and queries from page to page. */
#include "client/container.h"

#include "base/clock.h"

enum {
    MAX_RETRIES = 5,
    FIRST_PAUSE_MS = 100
};

void retry_wait_for_throughput(uint64_t retry_after_ms)
{
    clock_sleep_ms(retry_after_ms > 0 ? min_u64(retry_after_ms, MINUTE_MS) : FIRST_PAUSE_MS);
}

bool retry_wait_for_recovery(unsigned *failures)
{
    if (*failures == MAX_RETRIES) {
        return false;
    }
    clock_sleep_ms((uint64_t)FIRST_PAUSE_MS << *failures);
    ++*failures;
    return true;
}

static void disconnect(struct container_client *container)
{
    if (container->connected) {
        http_client_close(&container->http);
        container->connected = false;
    }
}

static enum rc send_once(struct container_client *container, const struct cosmos_request *request,
                         struct err *err)
{
    if (!container->connected) {
        container->connected = true;
        TRY(http_client_connect(&container->http, &container->account->endpoint, err));
    }
    cosmos_request_write(container->account, &container->http, request);
    return http_client_wait(&container->http, err);
}

enum rc container_send(struct container_client *container, const struct cosmos_request *request,
                       struct err *err)
{
    const struct http_message *response = &container->http.parser.message;
    for (unsigned failures = 0;;) {
        enum rc rc = send_once(container, request, err);
        if (rc != RC_OK) {
            disconnect(container);
            if (rc != RC_UNAVAILABLE || !retry_wait_for_recovery(&failures)) {
                return rc;
            }
        } else if (response->status == HTTP_STATUS_TOO_MANY_REQUESTS) {
            uint64_t retry_after_ms = 0;
            slice_to_u64(http_header(response, "x-ms-retry-after-ms"), &retry_after_ms);
            retry_wait_for_throughput(retry_after_ms);
        } else if (response->status != HTTP_STATUS_SERVICE_UNAVAILABLE ||
                   !retry_wait_for_recovery(&failures)) {
            return RC_OK;
        }
    }
}

enum rc container_open(struct container_client *container, struct cosmos_account *account,
                       struct slice database, struct slice name, struct err *err)
{
    *container = (struct container_client){
        .account = account,
        .items_path = mem_printf("dbs/%.*s/colls/%.*s/docs", SLICE_ARG(database), SLICE_ARG(name)),
    };
    struct cosmos_request request = {.method = "GET", .path = slice_from(container->items_path)};
    slice_strip_suffix(&request.path, "/docs");
    TRY(container_send(container, &request, err));
    return http_client_check_status(&container->http, err);
}

void container_close(struct container_client *container)
{
    disconnect(container);
    free(container->items_path);
}

static enum rc fetch_page(struct container_client *container, const struct cosmos_request *request,
                          struct arena *arena, const struct json **rows, struct err *err)
{
    TRY(container_send(container, request, err));
    TRY(http_client_check_status(&container->http, err));
    struct json page;
    /* A query may wrap an item in as many levels again. */
    if (json_parse_wrapped(container->http.parser.message.body, JSON_MAX_DEPTH, arena, &page,
                           err) != RC_OK) {
        err_prefix(err, "the server's response");
        return RC_INVALID;
    }
    *rows = json_get(&page, SLICE("Documents"));
    if ((*rows)->type != JSON_ARRAY) {
        return err_set(err, RC_INVALID, "the server's response holds no rows");
    }
    return RC_OK;
}

enum rc container_query(struct container_client *container, struct slice query, page_taker take,
                        void *context, struct err *err)
{
    struct cosmos_request request = {
        .kind = COSMOS_QUERY,
        .method = "POST",
        .path = slice_from(container->items_path),
        .body = query,
    };
    struct arena arena = {0};
    struct buffer continuation = {0}; /* A copy, since a retry outlives the response. */
    enum rc rc;
    do {
        const struct json *rows = NULL;
        request.continuation = buffer_slice(&continuation);
        rc = fetch_page(container, &request, &arena, &rows, err);
        if (rc == RC_OK) {
            continuation.len = 0;
            buffer_append(&continuation,
                          http_header(&container->http.parser.message, "x-ms-continuation"));
            rc = take(context, rows, err);
        }
        arena_reset(&arena, MIB);
    } while (rc == RC_OK && continuation.len > 0);
    buffer_free(&continuation);
    arena_free(&arena);
    return rc;
}
