/* call.h: one request on its way to an answer. Private to this folder.
 * A call lives in its exchange's arena and ends with the answer. It belongs to the connection's
 * loop, except while a shard or a worker thread has it. */
#pragma once

#include "cosmos/address.h"
#include "cosmos/service.h"

/* A container's answer says with it that its outbox is enabled, and a write that it must be. */
#define OUTBOX_HEADER "x-holdfast-outbox"

/* What a request does. HTTP's method does not tell them all apart. */
enum verb {
    VERB_READ,
    VERB_QUERY,
    VERB_PLAN,
    VERB_CHANGES,
    VERB_CREATE, /* From here on they write. */
    VERB_BATCH,
    VERB_REPLACE,
    VERB_PATCH,
    VERB_DELETE,
    VERB_OTHER,
};

struct call {
    struct http_exchange *exchange;
    const struct cosmos_service *service;
    struct address address;
    enum verb verb;
    struct err err;

    /* Who is asking: an operator, the holder of a key, or of a token for this permission. */
    bool is_operator;
    bool read_only;
    struct resource *granted;
    uint32_t granted_container;

    /* References to what the path names, as far as it goes. */
    struct resource *named[RESOURCE_KINDS];
    struct resource *target; /* The last of them; NULL for the account. */

    uint64_t started_ns;
    enum metered_operation operation;
    uint64_t charge;
    struct resource *payer; /* One of `named`, if its throughput covers this request. */

    struct slice session; /* The tokens that it must wait for; empty if none. */
    uint64_t waiting_since_ms;
    uint64_t held_until_ms; /* By a drill. */
    enum rc (*after_waiting)(struct call *call);
    /* For the answer to a failure. */
    unsigned substatus;
    const struct range *failed_range; /* If the failure tells what is or is not in it. */

    enum rc (*handle)(struct call *call);
    void *state; /* The handler's own. */
    struct alarm alarm;
    struct task task;
    enum rc (*work)(struct call *call);
    enum rc (*then)(struct call *call);
};

static inline const struct resource *call_container(const struct call *call)
{
    return call->named[RESOURCE_CONTAINER];
}

/* Either answers, now or later, and returns RC_OK; or fails with call->err for its caller to send.
 */
typedef enum rc (*call_step)(struct call *call);

/* Runs a step, and answers with its failure if it fails. */
void call_run(struct call *call, call_step step);

/* These run `work`, which may block and does not answer, on a worker thread, and then `then` on the
 * loop. Work that may take long goes to the searchers. */
enum rc call_on_reader(struct call *call, call_step work, call_step then);
enum rc call_on_searcher(struct call *call, call_step work, call_step then);

/* Runs the step on the loop after a pause. */
void call_after(struct call *call, uint64_t ms, call_step step);

/* What is in `owner`, or in the account if that is NULL. The caller releases what it gets, which is
 * NULL if there is no such resource. */
struct resource *call_find_child(const struct call *call, const struct resource *owner,
                                 enum resource_kind kind, struct slice name, bool by_rid);

struct slice call_header(const struct call *call, const char *name);
bool request_flag(const struct http_message *request, const char *name);
bool call_flag(const struct call *call, const char *name);
struct precondition call_precondition(const struct call *call);
bool call_wants_minimal(const struct call *call);

/* A partition key as a request gives it. It has no levels if the request gives none. */
struct given_key {
    struct partition partition;
    const struct json *values;
};

/* Takes a JSON array as text, or an absent slice. */
enum rc call_parse_key(struct call *call, struct slice text, struct given_key *out,
                       struct err *err);
enum rc call_header_key(struct call *call, struct given_key *out);

/* An answer: the status, any headers, and then the end, which sends exchange->body. */
void call_reply_status(struct call *call, unsigned status);
void call_reply_etag(struct call *call, struct version_name name, uint32_t range);
enum rc call_reply_end(struct call *call);
enum rc call_reply_end_as(struct call *call, const char *content_type);

void call_reply_failure(struct call *call);

/* Replaces the body with that of an error. */
void cosmos_write_error(struct buffer *out, unsigned status, const struct err *err);

/* session.c. Adds the tokens of some neighbouring ranges. The position is one in the first's log.
 */
void call_reply_session(struct call *call, const struct range *first, size_t count,
                        uint64_t position);

/* Refuses a level that cannot be served, and notes the tokens that the request must wait for. */
enum rc call_choose_consistency(struct call *call);

/* These run `then` once the region has what those tokens have seen: the container, before the path
 * is looked up; and the writes to its items, afterwards. */
enum rc call_await_container(struct call *call, call_step then);
enum rc call_await_items(struct call *call, call_step then);

/* standing.c. Sends the client to another region if this one is not to serve. */
enum rc call_check_region_serves(struct call *call);

/* Runs `then`, unless a drill has the request fail, or not at once. */
enum rc call_suffer_drill(struct call *call, call_step then);

/* Answers 429, with the text in call->err. */
enum rc call_reply_throttled(struct call *call, uint64_t wait_ms);

/* authorization.c: finds out who is asking. */
enum rc call_authenticate(struct call *call);

enum rc call_token_lifetime(struct call *call, uint64_t *seconds);

/* Appends a permission's JSON with a token for it. */
enum rc call_write_permission(struct call *call, struct buffer *out,
                              const struct resource *permission);

/* access.c: decides whether they may, once the path has been looked up, with that outcome. */
enum rc call_check_access(struct call *call, enum rc lookup);

/* Refuses, before it is stored, a permission whose token could not be issued or whose link is not
 * to a container of this database or an item in one. */
enum rc call_check_permission(struct call *call, const struct resource *permission);

/* The number of the container that a permission's link names now; ACCOUNT_NUMBER if none. A token
 * carries it, and so does not pass to a later container of the same name. */
enum rc call_find_grant(struct call *call, const struct resource *permission, uint32_t *number);

/* The handlers. */
enum rc account_read(struct call *call);

enum rc resource_create(struct call *call);
enum rc resource_read(struct call *call);
enum rc resource_replace(struct call *call);
enum rc resource_delete(struct call *call);
enum rc resources_query(struct call *call); /* Or lists them. */
enum rc ranges_list(struct call *call);

enum rc offer_read(struct call *call);
enum rc offer_replace(struct call *call);

enum rc item_serve(struct call *call);
enum rc items_batch(struct call *call);
enum rc items_query(struct call *call); /* Or lists them. */
enum rc items_plan(struct call *call);
enum rc items_changes(struct call *call);

enum rc conflicts_query(struct call *call); /* Or lists them. */
enum rc conflict_serve(struct call *call);

/* resources.c: submits a change, and answers with what `write` makes of the result. */
typedef enum rc (*resource_writer)(struct call *call, struct buffer *out,
                                   const struct resource *resource);
enum rc call_change_catalog(struct call *call, const struct catalog_op *change,
                            resource_writer write);
enum rc call_write_resource(struct call *call, struct buffer *out, const struct resource *resource);

/* The kind of resource that the path's last feed holds. */
enum resource_kind call_feed_kind(const struct call *call);

/* offers.c */
enum rc call_given_throughput(struct call *call, struct throughput *out);
enum rc call_write_offer(struct call *call, struct buffer *out, const struct resource *resource);
