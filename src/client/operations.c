/* operations.c: requests to the operations port, and checks on what comes back. */
#include "client/operations.h"

#include "base/encoding.h"
#include "client/http.h"

struct api_call {
    const char *method;
    struct slice path;
    struct slice body;
    const char *name_punctuation; /* What the answer's names may hold beside letters and digits. */
};

static enum rc ask(struct http_client *client, struct slice key, const struct api_call *call,
                   struct err *err)
{
    if (!slice_is_alphanumeric_or(key, "+/=_")) {
        return err_set(err, RC_INVALID, "the operator key is not in base64");
    }
    char *authorization = mem_printf("Bearer %.*s", SLICE_ARG(key));
    http_request_start(client, call->method, call->path);
    http_request_header(client, "Authorization", slice_from(authorization));
    http_request_end(client, call->body);
    free(authorization);
    TRY(http_client_wait(client, err));
    return http_client_check_status(client, err);
}

static bool is_object_of_strings(const struct json *value, const char *name_punctuation)
{
    for (uint32_t i = 0; value->type == JSON_OBJECT && i < value->count; i++) {
        const struct json_member *member = &value->members[i];
        if (!slice_is_alphanumeric_or(member->name, name_punctuation) ||
            member->value.type != JSON_STRING) {
            return false;
        }
    }
    return value->type == JSON_OBJECT;
}

static enum rc fetch_strings(const struct operations_access *access, const struct api_call *call,
                             struct arena *arena, struct json *out, struct err *err)
{
    struct http_client client;
    enum rc rc = http_client_connect(&client, &access->endpoint, err);
    if (rc == RC_OK) {
        rc = ask(&client, access->key, call, err);
    }
    if (rc == RC_OK && (json_parse(client.parser.message.body, arena, out, err) != RC_OK ||
                        !is_object_of_strings(out, call->name_punctuation))) {
        rc =
            err_set(err, RC_INVALID, "what answers at %s port %u is not Holdfast's operations port",
                    access->endpoint.host, access->endpoint.port);
    }
    http_client_close(&client);
    return rc;
}

enum rc operations_fetch_environment(const struct operations_access *access, struct arena *arena,
                                     struct json *out, struct err *err)
{
    struct api_call call = {"GET", SLICE("/api/env"), SLICE_NONE, "_"};
    return fetch_strings(access, &call, arena, out, err);
}

enum rc operations_fetch_keys(const struct operations_access *access, struct arena *arena,
                              struct json *out, struct err *err)
{
    struct api_call call = {"GET", SLICE("/api/keys"), SLICE_NONE, "-"};
    return fetch_strings(access, &call, arena, out, err);
}

enum rc operations_rotate_key(const struct operations_access *access, const char *name,
                              struct arena *arena, struct json *out, struct err *err)
{
    struct buffer path = {0};
    buffer_text(&path, "/api/keys/");
    percent_encode(&path, slice_from(name));
    buffer_text(&path, "/rotate");
    struct api_call call = {"POST", buffer_slice(&path), SLICE(""), "-"};
    enum rc rc = fetch_strings(access, &call, arena, out, err);
    buffer_free(&path);
    return rc;
}
