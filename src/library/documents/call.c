#include "library/documents/call.h"

#include "base/clock.h"

enum {
    STATUS_RETRY_WITH = 449,
    SUBSTATUS_NOT_WRITABLE = 3,
    SUBSTATUS_BEHIND_SESSION = 1002,
    SUBSTATUS_REGION_GONE = 1008,
    SUBSTATUS_REPEATED_INBOX = 9001,
    SUBSTATUS_STORAGE_FULL = 1014
};

/* What follows from one try. */
enum verdict {
    VERDICT_FINAL,
    VERDICT_LATER,     /* The region is well, and could not serve this now. */
    VERDICT_ELSEWHERE, /* The region is well, and another may do better. */
    VERDICT_STUMBLED,  /* It may be nothing, so the region gets a second try. */
    VERDICT_DOWN,
};

struct attempt {
    enum verdict verdict;
    enum hf_code code;
    bool leaves_doubt;
    uint64_t retry_after_ms;
};

enum hf_code name_check(struct slice name, const char *what, struct hf_error *error)
{
    if (name.len == 0 || slice_has_any(name, "/\\") || !slice_is_utf8(name)) {
        return fail(error, HF_INVALID, "%s must be UTF-8 text, not empty and without / or \\",
                    what);
    }
    return HF_OK;
}

static enum hf_code code_of_status(uint64_t status, uint64_t substatus)
{
    switch (status) {
    case HTTP_STATUS_UNAUTHORIZED:
        return HF_DENIED;
    case HTTP_STATUS_FORBIDDEN:
        return substatus == SUBSTATUS_STORAGE_FULL ? HF_TOO_BIG : HF_DENIED;
    case HTTP_STATUS_NOT_FOUND:
        return HF_NOT_FOUND;
    case HTTP_STATUS_CONFLICT:
        return substatus == SUBSTATUS_REPEATED_INBOX ? HF_REPEATED : HF_EXISTS;
    case HTTP_STATUS_PRECONDITION_FAILED:
        return HF_CHANGED;
    case HTTP_STATUS_PAYLOAD_TOO_LARGE:
        return HF_TOO_BIG;
    case HTTP_STATUS_TOO_MANY_REQUESTS:
        return HF_THROTTLED;
    case HTTP_STATUS_GONE:
    case HTTP_STATUS_REQUEST_TIMEOUT:
    case STATUS_RETRY_WITH:
        return HF_UNAVAILABLE;
    case HTTP_STATUS_NOT_IMPLEMENTED:
        return HF_INVALID;
    default:
        if (status >= HTTP_STATUS_OK && status < HTTP_STATUS_MULTIPLE_CHOICES) {
            return HF_OK;
        }
        return status >= HTTP_STATUS_INTERNAL_SERVER_ERROR ? HF_UNAVAILABLE : HF_INVALID;
    }
}

/* After doubt, a write may have been refused because of what it did itself the first time. */
static enum hf_code with_doubt(const struct call *call, enum hf_code code)
{
    bool is_conclusive = code == HF_OK || code == HF_REPEATED;
    return call->follows_doubt && !is_conclusive ? HF_UNCERTAIN : code;
}

enum hf_code call_code_of(const struct call *call, uint64_t status, uint64_t substatus)
{
    return with_doubt(call, code_of_status(status, substatus));
}

enum hf_code call_code_of_nonsense(const struct call *call)
{
    return call->effect == EFFECT_NONE ? HF_UNAVAILABLE : HF_UNCERTAIN;
}

static uint64_t number_in(const struct http_message *response, const char *header)
{
    uint64_t number = 0;
    slice_to_u64(http_header(response, header), &number);
    return number;
}

static struct attempt judge(const struct http_message *response)
{
    unsigned status = response->status;
    uint64_t substatus = number_in(response, "x-ms-substatus");
    enum hf_code code = code_of_status(status, substatus);
    if (status == HTTP_STATUS_FORBIDDEN &&
        (substatus == SUBSTATUS_NOT_WRITABLE || substatus == SUBSTATUS_REGION_GONE)) {
        return (struct attempt){VERDICT_DOWN, HF_UNAVAILABLE};
    }
    if (status == HTTP_STATUS_NOT_FOUND && substatus == SUBSTATUS_BEHIND_SESSION) {
        return (struct attempt){VERDICT_ELSEWHERE, HF_UNAVAILABLE};
    }
    if (code == HF_THROTTLED || status == HTTP_STATUS_GONE || status == STATUS_RETRY_WITH) {
        return (struct attempt){VERDICT_LATER, code, false,
                                number_in(response, "x-ms-retry-after-ms")};
    }
    return code == HF_UNAVAILABLE ? (struct attempt){VERDICT_STUMBLED, code, true}
                                  : (struct attempt){VERDICT_FINAL, code};
}

static void send_request(struct call *call)
{
    const struct routes *routes = &call->account->routes;
    struct connection *connection = call->connection;
    connection->session.len = 0;
    if (call->session) {
        session_write(call->session, &connection->session);
    }
    call->request.session = buffer_slice(&connection->session);
    call->request.may_conflict = call->effect != EFFECT_NONE && routes->writes_may_conflict;
    connection->http.endpoint.timeout_ms = call->request.kind == COSMOS_QUERY
                                               ? routes->transport.query_timeout_ms
                                               : routes->transport.timeout_ms;
    cosmos_request_write(&connection->signer, &connection->http, &call->request);
}

/* Leaves the call with a connection and a response, if one came. */
static struct attempt try_once(struct call *call, struct route *route, struct err *cause)
{
    struct routes *routes = &call->account->routes;
    call_end(call);
    if (connection_take(routes, route, call->effect != EFFECT_NONE, &call->connection, cause) !=
        RC_OK) {
        return (struct attempt){VERDICT_DOWN, code_of_rc(cause->code)};
    }
    struct http_client *http = &call->connection->http;
    send_request(call);
    enum rc rc = http_client_wait(http, cause);
    if (rc != RC_OK) {
        bool was_sent = http->channel.output.len == 0;
        connection_discard(routes, call->connection);
        call->connection = NULL;
        return (struct attempt){rc == RC_UNAVAILABLE ? VERDICT_STUMBLED : VERDICT_DOWN,
                                rc == RC_UNAUTHORIZED ? HF_DENIED : HF_UNAVAILABLE, was_sent};
    }
    call->response = &http->parser.message;
    if (call->session) {
        session_merge(call->session, http_header(call->response, "x-ms-content-path"),
                      http_header(call->response, "x-ms-session-token"));
    }
    http_client_check_status(http, cause);
    return judge(call->response);
}

static void learn_regions(struct hf_account *account, struct route *route,
                          const struct call *answered)
{
    struct arena arena = {0};
    struct json document;
    struct hf_error ignored;
    if (call_read_json(answered, &arena, &document, &ignored) == HF_OK) {
        routes_learn(&account->routes, route, &document);
    }
    arena_free(&arena);
}

/* A region that has just answered is asked which others there are, when that is due. Even one that
 * turns clients away tells that. */
static void keep_regions(struct hf_account *account, struct route *route, const struct call *call)
{
    bool is_due = call->response && routes_should_learn(&account->routes);
    if (call->response && call->request.path.len == 0) {
        learn_regions(account, route, call);
        return;
    }
    if (!is_due) {
        return;
    }
    struct call asking = {account, {.method = "GET"}};
    struct err ignored;
    if (try_once(&asking, route, &ignored).code == HF_OK) {
        learn_regions(account, route, &asking);
    }
    call_end(&asking);
}

static bool may_try_again(const struct call *call)
{
    return call->effect != EFFECT_ONCE || !call->follows_doubt;
}

/* Tries until the region has answered for good, or it is time for another. */
static struct attempt try_in(struct call *call, struct route *route, struct backoff *backoff,
                             struct err *cause)
{
    for (bool has_stumbled = false;;) {
        struct attempt attempt = try_once(call, route, cause);
        call->follows_doubt |= attempt.leaves_doubt && call->effect != EFFECT_NONE;
        if (attempt.verdict == VERDICT_STUMBLED && has_stumbled) {
            attempt.verdict = VERDICT_DOWN;
        }
        has_stumbled = attempt.verdict == VERDICT_STUMBLED;
        if (attempt.verdict == VERDICT_DOWN || (has_stumbled && !may_try_again(call))) {
            routes_note_failure(&call->account->routes, route, cause->text);
        } else if (!has_stumbled) {
            standing_note_success(&route->standing);
        }
        keep_regions(call->account, route, call);
        if (!may_try_again(call) || (attempt.verdict != VERDICT_LATER && !has_stumbled)) {
            return attempt;
        }
        if (!backoff_pause(backoff, attempt.retry_after_ms) && !has_stumbled) {
            return attempt;
        }
    }
}

static enum hf_code check_headers(const struct cosmos_request *request, struct hf_error *error)
{
    if (slice_has_any(request->etag, "\r\n") || slice_has_any(request->continuation, "\r\n")) {
        return fail(error, HF_INVALID, "an ETag or a continuation cannot hold a line break");
    }
    return HF_OK;
}

enum hf_code call_make(struct call *call, struct hf_error *error)
{
    TRY_HF(check_headers(&call->request, error));
    struct routes *routes = &call->account->routes;
    struct backoff backoff = backoff_start(routes->transport.patience_ms);
    struct err cause;
    struct attempt attempt = {VERDICT_DOWN, HF_UNAVAILABLE};
    cause.text[0] = '\0';
    for (uint64_t tried = 0; attempt.verdict >= VERDICT_ELSEWHERE && may_try_again(call);) {
        struct route *route = routes_choose(routes, call->effect != EFFECT_NONE, &tried);
        if (route) {
            attempt = try_in(call, route, &backoff, &cause);
        } else if (code_may_pass(attempt.code) && backoff_pause(&backoff, 0)) {
            tried = 0;
        } else {
            break;
        }
    }
    call->last_code = attempt.code;
    return attempt.code == HF_OK ? HF_OK
                                 : fail(error, with_doubt(call, attempt.code), "%s", cause.text);
}

void call_end(struct call *call)
{
    if (call->connection) {
        connection_give_back(&call->account->routes, call->connection);
    }
    call->connection = NULL;
    call->response = NULL;
}

enum hf_code call_read_json(const struct call *call, struct arena *arena, struct json *out,
                            struct hf_error *error)
{
    struct err cause;
    /* A query may wrap an item in as many levels again. */
    if (json_parse_wrapped(call->response->body, JSON_MAX_DEPTH, arena, out, &cause) != RC_OK) {
        return fail(error, call_code_of_nonsense(call), "the server's response: %s", cause.text);
    }
    return HF_OK;
}
