/* call.h: one authorised request on its way to an answer. Private to this folder.
 * A call lives in its exchange's arena and ends with the answer. It belongs to the connection's
 * loop, except while a shard or a reader thread has it. */
#pragma once

#include "cosmos/address.h"
#include "cosmos/service.h"

struct call {
    struct http_exchange *exchange;
    const struct cosmos_service *service;
    struct address address;
    /* References to what the path names, as far as it goes. */
    struct resource *database;
    struct resource *container;
    struct err err;

    void *state; /* The handler's own. */
    struct task task;
    enum rc (*work)(struct call *call);
    enum rc (*then)(struct call *call);
};

/* Either answers, now or later, and returns RC_OK; or fails with call->err for its caller to send.
 */
typedef enum rc (*call_step)(struct call *call);

/* Runs a step, and answers with its failure if it fails. */
void call_run(struct call *call, call_step step);

/* Runs `work`, which may block and does not answer, on a reader thread; then `then` on the loop. */
enum rc call_on_reader(struct call *call, call_step work, call_step then);

struct slice call_header(const struct call *call, const char *name);
bool call_flag(const struct call *call, const char *name);
struct precondition call_precondition(const struct call *call);

/* The partition that the request's header names. It has no levels if there is no such header. */
enum rc call_partition(struct call *call, struct partition *out);

/* The most rows that the client wants in a page. */
enum rc call_page_size(struct call *call, size_t *out);

/* An answer: the status, any headers, and then the end, which sends exchange->body. */
void call_reply_status(struct call *call, unsigned status);
void call_reply_etag(struct call *call, struct version_name name, uint32_t range);
void call_reply_session(struct call *call, const struct range *range, uint64_t position);
enum rc call_reply_end(struct call *call);

void call_reply_failure(struct call *call);

/* Fills in the body of any error. */
void cosmos_write_error(struct buffer *out, unsigned status, const struct err *err);

/* A feed's body is opened, given its rows, and then answered with. `owner` may be NULL. */
void call_open_feed(struct call *call, const struct resource *owner, const char *name);
void call_reply_feed(struct call *call, size_t count, struct slice continuation);

enum rc account_read(struct call *call);

enum rc resource_create(struct call *call);
enum rc resource_read(struct call *call);
enum rc resource_replace(struct call *call);
enum rc resource_delete(struct call *call);
enum rc resources_list(struct call *call);
enum rc ranges_list(struct call *call);

enum rc item_create(struct call *call);
enum rc item_serve(struct call *call); /* Reads, replaces or deletes. */
enum rc items_list(struct call *call);
enum rc items_query(struct call *call);
