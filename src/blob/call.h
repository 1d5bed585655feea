/* call.h: one request to Blob storage, and the steps that it goes through. Private to this folder.
 * A call lives in its exchange's arena, and belongs to the connection's loop except while a shard
 * or a lister has it. */
#pragma once

#include "blob/service.h"

#define METADATA_HEADER_PREFIX "x-ms-meta-"
#define XML_DECLARATION "<?xml version=\"1.0\" encoding=\"utf-8\"?>"

/* The reasons that SDKs tell apart by name. Without one, the error's code picks the answer. */
enum fault {
    FAULT_NONE,
    FAULT_NO_AUTHENTICATION,
    FAULT_AUTHENTICATION,
    FAULT_URI,
    FAULT_RESOURCE_NAME,
    FAULT_PARAMETER,
    FAULT_PARAMETER_RANGE,
    FAULT_MISSING_HEADER,
    FAULT_HEADER,
    FAULT_METADATA,
    FAULT_METADATA_SIZE,
    FAULT_MD5,
    FAULT_RANGE,
    FAULT_SEVERAL_CONDITIONS,
    FAULT_UNSATISFIABLE_CONDITION,
    FAULT_CONDITION,
    FAULT_NOT_MODIFIED,
    FAULT_NO_CONTAINER,
    FAULT_NO_BLOB,
    FAULT_CONTAINER_EXISTS,
    FAULT_BLOB_EXISTS,
};

struct byte_range {
    bool given;
    uint64_t first;
    uint64_t last; /* It may be past the end. */
};

struct blob_call {
    struct http_exchange *exchange;
    const struct blob_service *service;

    struct slice account;
    struct pair *parameters; /* Decoded, with names in lower case and in order. */
    size_t parameter_count;

    struct blob_op blob; /* Has the container's and the blob's names, decoded. */
    struct byte_range range;
    void (*answer)(struct blob_call *call); /* Once the op has succeeded. */

    enum fault fault;
    struct err err;
};

/* Records why the request is refused, and evaluates to a failure. */
#define call_refuse(call, why, ...) \
    ((call)->fault = (why), err_set(&(call)->err, RC_INVALID, __VA_ARGS__))

static inline struct slice blob_header(const struct blob_call *call, const char *name)
{
    return http_header(call->exchange->request, name);
}

/* address.c */

enum rc blob_read_address(struct blob_call *call);

/* Absent if there is none. */
struct slice blob_parameter(const struct blob_call *call, const char *name);

/* shared_key.c */

enum rc blob_authenticate(struct blob_call *call, uint64_t now_ms);

/* routes.c */

/* Starts the operation that the request asks for, which then answers it. */
enum rc blob_dispatch(struct blob_call *call);

/* headers.c: each fills in its part of the op, or of the call. */

enum rc blob_read_metadata(struct blob_call *call);
enum rc blob_read_properties(struct blob_call *call);
enum rc blob_read_conditions(struct blob_call *call, bool to_write);
enum rc blob_read_range(struct blob_call *call);

/* In base64, and in the arena. */
struct slice blob_md5(struct arena *arena, struct slice bytes);

/* operations.c and lists.c: if one of these succeeds, it sees to the answer. */

enum rc blob_create_container(struct blob_call *call);
enum rc blob_describe_container(struct blob_call *call);
enum rc blob_delete_container(struct blob_call *call);
enum rc blob_put(struct blob_call *call);
enum rc blob_set_metadata(struct blob_call *call);
enum rc blob_get_metadata(struct blob_call *call);
enum rc blob_describe(struct blob_call *call);
enum rc blob_download(struct blob_call *call);
enum rc blob_delete(struct blob_call *call);
enum rc blob_list(struct blob_call *call);

/* reply.c */

/* The status, and the headers that every answer has. */
void blob_reply_status(struct http_exchange *exchange, unsigned status);

/* Answers with the call's fault and error. */
void blob_reply_failure(struct blob_call *call);

/* The same for a request that HTTP itself has refused. */
void blob_reply_refusal(struct http_exchange *exchange, unsigned status, const struct err *cause);

/* Without its quotes. */
void blob_write_etag(struct buffer *out, uint64_t version);

/* With or without them. False for one that no version has. */
bool blob_parse_etag(struct slice etag, uint64_t *version);
