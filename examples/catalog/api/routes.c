#include "api/routes.h"

#include "api/call.h"
#include "api/input.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_IDS = 2,
};

enum needs {
    NOTHING = 0,
    KEY = 1 << 0,
    WHOLE_BODY = 1 << 1,
    PARTIAL_BODY = 1 << 2,
};

static struct reply get_liveness(const struct call *call)
{
    (void)call;
    return reply_json(MHD_HTTP_OK, "{\"status\":\"alive\"}");
}

static struct reply get_health(const struct call *call)
{
    return health_reply(call->api->health);
}

/* The first * in a path is an item's id, and the second is a comment's or a rating's. */
static const struct route {
    const char *method;
    const char *path;
    struct reply (*answer)(const struct call *call);
    enum kind kind;
    unsigned needs;
} ROUTES[] = {
    {"GET", ITEMS_PATH, list_items, KIND_ITEM, NOTHING},
    {"POST", ITEMS_PATH, store_item, KIND_ITEM, KEY | WHOLE_BODY},
    {"GET", ITEMS_PATH "/*", get_document, KIND_ITEM, NOTHING},
    {"PUT", ITEMS_PATH "/*", update_item, KIND_ITEM, KEY | PARTIAL_BODY},
    {"DELETE", ITEMS_PATH "/*", accept_delete, KIND_ITEM, KEY},

    {"GET", ITEMS_PATH "/*/comments", list_comments, KIND_COMMENT, NOTHING},
    {"POST", ITEMS_PATH "/*/comments", accept_feedback, KIND_COMMENT, WHOLE_BODY},
    {"GET", ITEMS_PATH "/*/comments/*", get_document, KIND_COMMENT, NOTHING},
    {"DELETE", ITEMS_PATH "/*/comments/*", accept_delete, KIND_COMMENT, KEY},

    {"GET", ITEMS_PATH "/*/ratings", sum_up_ratings, KIND_RATING, NOTHING},
    {"POST", ITEMS_PATH "/*/ratings", accept_feedback, KIND_RATING, WHOLE_BODY},
    {"GET", ITEMS_PATH "/*/ratings/*", get_document, KIND_RATING, NOTHING},
    {"DELETE", ITEMS_PATH "/*/ratings/*", accept_delete, KIND_RATING, KEY},

    {.method = "GET", .path = "/health/liveness", .answer = get_liveness},
    {.method = "GET", .path = "/health/stamp", .answer = get_health},
    {0},
};

/* The parts of a path that stand for a route's stars. One that is too long is cut, but still to
 * more than a UUID. */
struct captures {
    char texts[MAX_IDS][UUID_STR_LEN + 1];
    size_t count;
};

static bool path_matches(const char *pattern, const char *path, struct captures *captures)
{
    captures->count = 0;
    for (; *pattern; pattern++) {
        if (*pattern == '*') {
            size_t length = strcspn(path, "/");
            if (length == 0) {
                return false;
            }
            snprintf(captures->texts[captures->count++], sizeof *captures->texts, "%.*s",
                     (int)length, path);
            path += length;
        } else if (*path++ != *pattern) {
            return false;
        }
    }
    return *path == '\0' || strcmp(path, "/") == 0;
}

/* Digests are compared, in constant time, so that timing shows neither the key nor its length. */
static bool has_key(const struct api *api, const struct request *request)
{
    const char *given = request_header(request, "X-API-KEY");
    if (!given) {
        return false;
    }
    unsigned char ours[SHA256_DIGEST_LENGTH];
    unsigned char theirs[SHA256_DIGEST_LENGTH];
    return SHA256((const unsigned char *)api->key, strlen(api->key), ours) &&
           SHA256((const unsigned char *)given, strlen(given), theirs) &&
           CRYPTO_memcmp(ours, theirs, sizeof ours) == 0;
}

static struct reply call_route(const struct api *api, const struct request *request,
                               const struct route *route, const struct captures *captures)
{
    if ((route->needs & KEY) && !has_key(api, request)) {
        return reply_refusal(MHD_HTTP_UNAUTHORIZED, "X-API-KEY is missing or wrong");
    }

    struct id ids[MAX_IDS];
    struct hf_error error;
    for (size_t i = 0; i < captures->count; i++) {
        if (input_id("an id in the path", captures->texts[i], &ids[i], &error) != HF_OK) {
            return reply_refusal(MHD_HTTP_BAD_REQUEST, "%s", error.message);
        }
    }
    struct call call = {.api = api, .request = request, .target.kind = route->kind};
    size_t own = route->kind == KIND_ITEM ? 0 : 1;
    call.target.item_id = captures->count > 0 ? ids[0].text : NULL;
    call.target.id = captures->count > own ? ids[own].text : NULL;

    enum hf_code code = HF_OK;
    if (route->needs & (WHOLE_BODY | PARTIAL_BODY)) {
        enum extent extent = route->needs & WHOLE_BODY ? WHOLE_DOCUMENT : SOME_FIELDS;
        code = input_document(request->body, route->kind, extent, &call.document, &error);
    }
    struct reply reply = code == HF_OK ? route->answer(&call)
                                       : reply_refusal(MHD_HTTP_BAD_REQUEST, "%s", error.message);
    json_object_put(call.document);
    return reply;
}

/* Says which methods the path has, if any. */
static struct reply refuse_route(const char *path)
{
    char allowed[HEADER_SIZE] = "";
    struct captures captures;
    for (const struct route *route = ROUTES; route->path; route++) {
        size_t length = strlen(allowed);
        if (path_matches(route->path, path, &captures)) {
            snprintf(allowed + length, sizeof allowed - length, "%s%s", length ? ", " : "",
                     route->method);
        }
    }
    if (!*allowed) {
        return reply_refusal(MHD_HTTP_NOT_FOUND, "there is no such path");
    }
    struct reply reply = reply_refusal(MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes %s", allowed);
    return reply_with_header(MHD_HTTP_HEADER_ALLOW, allowed, reply);
}

struct reply route_request(void *context, const struct request *request)
{
    /* libmicrohttpd leaves out the body of the answer to a HEAD. */
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;
    struct captures captures;
    for (const struct route *route = ROUTES; route->path; route++) {
        if (strcmp(route->method, method) == 0 &&
            path_matches(route->path, request->path, &captures)) {
            return call_route(context, request, route, &captures);
        }
    }
    return refuse_route(request->path);
}
