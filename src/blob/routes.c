/* routes.c: which operation a request asks for. Each route lists the options that it honours, and
 * any other is refused, so that none is ever ignored. */
#include "blob/call.h"

#define TIME_CONDITIONS "if-modified-since if-unmodified-since "
#define CONDITIONS TIME_CONDITIONS "if-match if-none-match "
/* Python's SDK may add a bare x-ms-meta to the real ones. */
#define METADATA METADATA_HEADER_PREFIX " x-ms-meta "
#define RANGES "range x-ms-range x-ms-range-get-content-md5 "
#define CONTENT                                                                                 \
    "x-ms-blob-type x-ms-blob-content-type x-ms-blob-content-encoding x-ms-blob-cache-control " \
    "x-ms-blob-content-language x-ms-blob-content-disposition x-ms-blob-content-md5 "
#define PAGING "prefix marker maxresults include "

/* Older SDKs always name an algorithm. It means nothing without a key, which is refused. */
#define COMMON_HEADERS                                                                            \
    "x-ms-date x-ms-version x-ms-client-request-id x-ms-return-client-request-id x-ms-useragent " \
    "x-ms-encryption-algorithm"
#define COMMON_PARAMETERS "restype comp timeout"

enum target {
    TARGET_ACCOUNT,
    TARGET_CONTAINER,
    TARGET_BLOB
};

static const struct route {
    enum target target;
    enum llhttp_method method;
    const char *comp;
    const char *name; /* Azure's. */
    enum rc (*start)(struct blob_call *call);
    const char *headers;
    const char *parameters;
} routes[] = {
    {TARGET_ACCOUNT, HTTP_GET, "list", "List Containers", blob_list, "", PAGING},
    {TARGET_CONTAINER, HTTP_PUT, "", "Create Container", blob_create_container, METADATA},
    {TARGET_CONTAINER, HTTP_GET, "", "Get Container Properties", blob_describe_container},
    {TARGET_CONTAINER, HTTP_HEAD, "", "Get Container Properties", blob_describe_container},
    {TARGET_CONTAINER, HTTP_DELETE, "", "Delete Container", blob_delete_container, TIME_CONDITIONS},
    {TARGET_CONTAINER, HTTP_GET, "list", "List Blobs", blob_list, "", PAGING "delimiter"},
    {TARGET_BLOB, HTTP_PUT, "", "Put Blob", blob_put, CONDITIONS METADATA CONTENT},
    {TARGET_BLOB, HTTP_GET, "", "Get Blob", blob_download, CONDITIONS RANGES},
    {TARGET_BLOB, HTTP_HEAD, "", "Get Blob Properties", blob_describe, CONDITIONS},
    {TARGET_BLOB, HTTP_DELETE, "", "Delete Blob", blob_delete, CONDITIONS "x-ms-delete-snapshots"},
    {TARGET_BLOB, HTTP_PUT, "metadata", "Set Blob Metadata", blob_set_metadata,
     CONDITIONS METADATA},
    {TARGET_BLOB, HTTP_GET, "metadata", "Get Blob Metadata", blob_get_metadata, CONDITIONS},
    {TARGET_BLOB, HTTP_HEAD, "metadata", "Get Blob Metadata", blob_get_metadata, CONDITIONS},
};

/* What people call the features behind the words on the wire. */
static const struct {
    const char *words;
    const char *feature;
} features[] = {
    {"lease x-ms-lease-id", "leases"},
    {"snapshot", "snapshots"},
    {"versionid", "blob versions"},
    {"tags blobs x-ms-tags x-ms-if-tags", "blob tags"},
    {"block blocklist", "uploads in blocks"},
    {"appendblock seal", "append blobs"},
    {"page pagelist", "page blobs"},
    {"copy incrementalcopy x-ms-copy-source", "copying blobs"},
    {"tier x-ms-access-tier", "access tiers"},
    {"acl x-ms-blob-public-access", "access policies and public access"},
    {"undelete deletetype", "soft deletion"},
    {"batch", "blob batches"},
    {"query", "queries of blobs"},
    {"userdelegationkey", "user delegation keys"},
    {"x-ms-encryption-key x-ms-encryption-scope x-ms-default-encryption-scope",
     "encryption keys and scopes"},
    {"immutabilitypolicies legalhold x-ms-legal-hold x-ms-immutability-policy-mode "
     "x-ms-immutability-policy-until-date",
     "immutable blobs"},
};

/* `words` are separated by spaces, and may be NULL. */
static bool is_among(struct slice word, const char *words)
{
    for (struct slice rest = slice_from(words); rest.len > 0;) {
        if (slice_equal_nocase(slice_cut(&rest, ' '), word)) {
            return true;
        }
    }
    return false;
}

/* `what` describes the part of the request that `word` is from. */
static enum rc refuse(struct blob_call *call, struct slice word, const struct buffer *what)
{
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        if (is_among(word, features[i].words)) {
            return err_unsupported(&call->err, "%s (%.*s)", features[i].feature,
                                   SLICE_ARG(buffer_slice(what)));
        }
    }
    return err_unsupported(&call->err, "%.*s", SLICE_ARG(buffer_slice(what)));
}

static enum rc refuse_option(struct blob_call *call, const struct route *route, const char *kind,
                             struct slice name)
{
    struct buffer what = {0};
    buffer_printf(&what, "the %s '%.*s' in %s", kind, SLICE_ARG(name), route->name);
    enum rc rc = refuse(call, name, &what);
    buffer_free(&what);
    return rc;
}

static enum rc refuse_operation(struct blob_call *call, enum target target)
{
    static const char *const targets[] = {"the account", "a container", "a blob"};
    const struct http_message *request = call->exchange->request;
    struct buffer what = {0};
    buffer_printf(&what, "%s on %s", llhttp_method_name(request->method), targets[target]);
    if (request->query.len > 0) {
        buffer_printf(&what, " with '%.*s'", SLICE_ARG(request->query));
    }
    enum rc rc = refuse(call, blob_parameter(call, "comp"), &what);
    buffer_free(&what);
    return rc;
}

/* Any other header is about the transport, or describes a body. */
static bool is_option(struct slice header)
{
    return slice_starts_with(header, SLICE("x-ms-")) || slice_starts_with(header, SLICE("if-")) ||
           is_among(header, "range content-range");
}

static bool is_first_of_its_name(const struct http_message *request, size_t index)
{
    size_t first = 0;
    while (!slice_equal(request->headers[first].name, request->headers[index].name)) {
        first++;
    }
    return first == index;
}

static enum rc check_options(struct blob_call *call, const struct route *route)
{
    const struct http_message *request = call->exchange->request;
    for (size_t i = 0; i < request->header_count; i++) {
        struct slice name = request->headers[i].name;
        if (slice_starts_with(name, SLICE(METADATA_HEADER_PREFIX))) {
            name = SLICE(METADATA_HEADER_PREFIX);
        } else if (is_option(name) && !is_first_of_its_name(request, i)) {
            return call_refuse(call, FAULT_HEADER, "the header '%.*s' is given twice",
                               SLICE_ARG(name));
        }
        if (is_option(name) && !is_among(name, COMMON_HEADERS) && !is_among(name, route->headers)) {
            return refuse_option(call, route, "header", request->headers[i].name);
        }
    }
    for (size_t i = 0; i < call->parameter_count; i++) {
        struct slice name = call->parameters[i].name;
        if (!is_among(name, COMMON_PARAMETERS) && !is_among(name, route->parameters)) {
            return refuse_option(call, route, "parameter", name);
        }
    }
    if (request->body.len > 0 && route->start != blob_put) {
        return err_set(&call->err, RC_INVALID, "%s takes no body", route->name);
    }
    return RC_OK;
}

static enum target target_of(const struct blob_op *blob)
{
    if (blob->name.len > 0) {
        return TARGET_BLOB;
    }
    return blob->container.len > 0 ? TARGET_CONTAINER : TARGET_ACCOUNT;
}

enum rc blob_dispatch(struct blob_call *call)
{
    enum target target = target_of(&call->blob);
    struct slice restype = blob_parameter(call, "restype");
    if (!slice_is(restype, target == TARGET_CONTAINER ? "container" : "")) {
        return refuse_operation(call, target);
    }
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (route->target == target && route->method == call->exchange->request->method &&
            slice_is(blob_parameter(call, "comp"), route->comp)) {
            TRY(check_options(call, route));
            return route->start(call);
        }
    }
    return refuse_operation(call, target);
}
