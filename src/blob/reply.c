/* reply.c: what all answers have in common, and Blob storage's form of an error. */
#include "base/random.h"
#include "blob/call.h"
#include "xml/xml.h"

#include <inttypes.h>

enum {
    ETAG_DIGITS = 2 * sizeof(uint64_t)
};

struct error_name {
    unsigned status;
    const char *code;
};

static const struct error_name fault_names[] = {
    [FAULT_NO_AUTHENTICATION] = {HTTP_STATUS_UNAUTHORIZED, "NoAuthenticationInformation"},
    [FAULT_AUTHENTICATION] = {HTTP_STATUS_FORBIDDEN, "AuthenticationFailed"},
    [FAULT_URI] = {HTTP_STATUS_BAD_REQUEST, "InvalidUri"},
    [FAULT_RESOURCE_NAME] = {HTTP_STATUS_BAD_REQUEST, "InvalidResourceName"},
    [FAULT_PARAMETER] = {HTTP_STATUS_BAD_REQUEST, "InvalidQueryParameterValue"},
    [FAULT_PARAMETER_RANGE] = {HTTP_STATUS_BAD_REQUEST, "OutOfRangeQueryParameterValue"},
    [FAULT_MISSING_HEADER] = {HTTP_STATUS_BAD_REQUEST, "MissingRequiredHeader"},
    [FAULT_HEADER] = {HTTP_STATUS_BAD_REQUEST, "InvalidHeaderValue"},
    [FAULT_METADATA] = {HTTP_STATUS_BAD_REQUEST, "InvalidMetadata"},
    [FAULT_METADATA_SIZE] = {HTTP_STATUS_BAD_REQUEST, "MetadataTooLarge"},
    [FAULT_MD5] = {HTTP_STATUS_BAD_REQUEST, "Md5Mismatch"},
    [FAULT_RANGE] = {HTTP_STATUS_RANGE_NOT_SATISFIABLE, "InvalidRange"},
    [FAULT_SEVERAL_CONDITIONS] = {HTTP_STATUS_BAD_REQUEST, "MultipleConditionHeadersNotSupported"},
    [FAULT_UNSATISFIABLE_CONDITION] = {HTTP_STATUS_BAD_REQUEST, "UnsatisfiableCondition"},
    [FAULT_CONDITION] = {HTTP_STATUS_PRECONDITION_FAILED, "ConditionNotMet"},
    [FAULT_NOT_MODIFIED] = {HTTP_STATUS_NOT_MODIFIED, "ConditionNotMet"},
    [FAULT_NO_CONTAINER] = {HTTP_STATUS_NOT_FOUND, "ContainerNotFound"},
    [FAULT_NO_BLOB] = {HTTP_STATUS_NOT_FOUND, "BlobNotFound"},
    [FAULT_CONTAINER_EXISTS] = {HTTP_STATUS_CONFLICT, "ContainerAlreadyExists"},
    [FAULT_BLOB_EXISTS] = {HTTP_STATUS_CONFLICT, "BlobAlreadyExists"},
};

/* For failures that have only a status, where Azure's name is not HTTP's. */
static const struct error_name status_names[] = {
    {HTTP_STATUS_BAD_REQUEST, "InvalidInput"},
    {HTTP_STATUS_PAYLOAD_TOO_LARGE, "RequestBodyTooLarge"},
    {HTTP_STATUS_INTERNAL_SERVER_ERROR, "InternalError"},
    {HTTP_STATUS_SERVICE_UNAVAILABLE, "ServerBusy"},
};

static void repeat_header(struct http_exchange *exchange, const char *name)
{
    struct slice value = http_header(exchange->request, name);
    if (value.ptr && !slice_has_any(value, "\r\n")) {
        http_reply_header(exchange, name, value);
    }
}

void blob_reply_status(struct http_exchange *exchange, unsigned status)
{
    char request_id[UUID_SIZE];
    random_uuid(request_id);
    http_reply_status(exchange, status);
    uuid_encode(http_reply_open_header(exchange, "x-ms-request-id"), request_id);
    clock_write_http_date(http_reply_open_header(exchange, "Date"), clock_wall_ms());
    repeat_header(exchange, "x-ms-version");
    repeat_header(exchange, "x-ms-client-request-id");
}

static void reply_error(struct http_exchange *exchange, struct error_name name, const char *text)
{
    struct buffer *body = &exchange->body;
    body->len = 0;
    buffer_text(body, XML_DECLARATION "<Error>");
    xml_write_element(body, "Code", slice_from(name.code));
    xml_write_element(body, "Message", slice_from(text));
    buffer_text(body, "</Error>");
    blob_reply_status(exchange, name.status);
    http_reply_header(exchange, "x-ms-error-code", slice_from(name.code));
    if (exchange->request->method == HTTP_HEAD) {
        /* The body is not sent, and a refusal must still say what it refuses. */
        http_reply_header(exchange, "x-holdfast-error", slice_from(text));
    }
    http_reply_end(exchange, "application/xml");
}

void blob_reply_refusal(struct http_exchange *exchange, unsigned status, const struct err *cause)
{
    struct error_name name = {status, http_status_word(status)};
    for (size_t i = 0; i < COUNT_OF(status_names); i++) {
        if (status_names[i].status == status) {
            name = status_names[i];
        }
    }
    reply_error(exchange, name, cause->text);
}

void blob_reply_failure(struct blob_call *call)
{
    if (call->err.code == RC_UNAVAILABLE) {
        http_close_after_reply(call->exchange);
    }
    if (call->fault == FAULT_NONE) {
        blob_reply_refusal(call->exchange, http_status_of(call->err.code), &call->err);
    } else {
        reply_error(call->exchange, fault_names[call->fault], call->err.text);
    }
}

void blob_write_etag(struct buffer *out, uint64_t version)
{
    buffer_printf(out, "0x%0*" PRIX64, ETAG_DIGITS, version);
}

bool blob_parse_etag(struct slice etag, uint64_t *version)
{
    struct slice digits = slice_trim(etag, "\"");
    struct buffer bytes = {0};
    bool valid = slice_strip_prefix(&digits, "0x") && digits.len == ETAG_DIGITS &&
                 hex_decode(&bytes, digits);
    if (valid) {
        *version = binary_load(bytes.data, sizeof *version);
    }
    buffer_free(&bytes);
    return valid;
}
