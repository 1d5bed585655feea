/* blob.h: one container of Blob storage, as far as checkpoints need it: empty blobs with metadata.
 * Calls block, and are not retried. One thread uses it. */
#pragma once

#include "base/list.h"
#include "base/signature.h"
#include "client/http.h"
#include "xml/xml.h"

/* It must not move once open. A zeroed one may be closed. */
struct blob_client {
    struct endpoint endpoint;
    char *account;
    char *path; /* The container's, percent-encoded. */
    struct signing_key *key;
    struct http_client http;
    bool is_connected;
};

/* Connects later, when it is needed. Call blob_client_close whatever the result. */
enum rc blob_client_open(struct blob_client *client, struct slice connection_string,
                         struct slice container, const char *authority_file, struct err *err);
void blob_client_close(struct blob_client *client);

/* Succeeds too if it is there already. */
enum rc blob_client_create_container(struct blob_client *client, struct err *err);

/* It lives in the arena of the call that listed it. */
struct listed_blob {
    struct slice name; /* What follows the prefix. */
    struct slice etag;
    uint64_t modified_ms; /* To the second. */
    const struct xml_element *metadata;
    struct list_node in_list;
};

enum rc blob_client_list(struct blob_client *client, struct slice prefix, struct arena *arena,
                         struct list *out, struct err *err);

/* Absent if it has none of that name. */
struct slice listed_blob_metadata(const struct listed_blob *blob, const char *name);

enum {
    BLOB_MAX_METADATA = 2
};

struct blob_write {
    struct slice name;
    /* Names begin with "x-ms-meta-". They are absent after the last. */
    struct http_header metadata[BLOB_MAX_METADATA];
    bool is_conditional;
    struct slice etag; /* If it is conditional: absent where there must be no such blob. */
};

/* RC_PRECONDITION if its condition fails. */
enum rc blob_client_put(struct blob_client *client, const struct blob_write *write,
                        struct err *err);
