/* operations.c: requests to the operations port, and checks on what comes back. */
#include "client/operations.h"

#include "base/encoding.h"

struct api_call {
    const char *method;
    struct slice path;
    struct slice body;
    /* What the answer's names may hold beside letters and digits; NULL if it is an array. */
    const char *name_punctuation;
};

static enum rc connect_to_server(struct http_client *client, const struct endpoint *endpoint,
                                 struct err *err)
{
    enum rc rc = http_client_connect(client, endpoint, err);
    return rc == RC_UNAVAILABLE ? (err->code = RC_UNREACHABLE) : rc;
}

enum rc operations_send(const struct operations_access *access,
                        const struct operations_request *request, struct http_client *client,
                        struct err *err)
{
    TRY(connect_to_server(client, &access->endpoint, err));
    return operations_send_more(access, request, client, err);
}

enum rc operations_send_more(const struct operations_access *access,
                             const struct operations_request *request, struct http_client *client,
                             struct err *err)
{
    if (!slice_is_alphanumeric_or(access->key, "+/=_")) {
        return err_set(err, RC_INVALID, "the operator key is not in base64");
    }
    char *authorization = mem_printf("Bearer %.*s", SLICE_ARG(access->key));
    http_request_start(client, request->method, request->target);
    http_request_header(client, "Authorization", slice_from(authorization));
    http_request_header(client, "User-Agent", SLICE("holdfast/" HOLDFAST_VERSION));
    for (size_t i = 0; i < request->header_count; i++) {
        if (request->headers[i].value.ptr) {
            http_request_header(client, request->headers[i].name, request->headers[i].value);
        }
    }
    http_request_end(client, request->body);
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

static bool is_answer_to(const struct api_call *call, const struct json *value)
{
    return call->name_punctuation ? is_object_of_strings(value, call->name_punctuation)
                                  : value->type == JSON_ARRAY;
}

static enum rc fetch(const struct operations_access *access, const struct api_call *call,
                     struct arena *arena, struct json *out, struct err *err)
{
    struct http_client client;
    struct operations_request request = {call->method, call->path, call->body};
    enum rc rc = operations_send(access, &request, &client, err);
    if (rc == RC_OK && (json_parse(client.parser.message.body, arena, out, err) != RC_OK ||
                        !is_answer_to(call, out))) {
        rc =
            err_set(err, RC_INVALID, "what answers at %s port %u is not Holdfast's operations port",
                    access->endpoint.host, access->endpoint.port);
    }
    http_client_close(&client);
    return rc;
}

enum rc operations_fetch_list(const struct operations_access *access, const char *path,
                              struct arena *arena, struct json *out, struct err *err)
{
    struct api_call call = {"GET", slice_from(path), SLICE_NONE, NULL};
    return fetch(access, &call, arena, out, err);
}

static void add_slice_parameter(struct buffer *path, const char *name, struct slice value)
{
    if (value.ptr) {
        buffer_printf(path, "%c%s=", slice_has_any(buffer_slice(path), "?") ? '&' : '?', name);
        percent_encode(path, value);
    }
}

void operations_add_parameter(struct buffer *path, const char *name, const char *value)
{
    add_slice_parameter(path, name, slice_from(value));
}

/* Frees the path. */
static enum rc fetch_array(const struct operations_access *access, const char *method,
                           struct buffer *path, struct arena *arena, struct json *out,
                           struct err *err)
{
    struct slice body = strcmp(method, "POST") == 0 ? SLICE("") : SLICE_NONE;
    struct api_call call = {method, buffer_slice(path), body, NULL};
    enum rc rc = fetch(access, &call, arena, out, err);
    buffer_free(path);
    return rc;
}

enum rc operations_fetch_lag(const struct operations_access *access, struct lag_filter filter,
                             struct arena *arena, struct json *out, struct err *err)
{
    struct buffer path = {0};
    buffer_text(&path, "/api/lag");
    operations_add_parameter(&path, "namespace", filter.space);
    operations_add_parameter(&path, "hub", filter.hub);
    operations_add_parameter(&path, "group", filter.group);
    return fetch_array(access, "GET", &path, arena, out, err);
}

enum rc operations_call_placement(const struct operations_access *access,
                                  struct placement_call placement, struct arena *arena,
                                  struct json *out, struct err *err)
{
    struct buffer path = {0};
    buffer_printf(&path, "/api/placement/%s", placement.resource);
    operations_add_parameter(&path, "shards", placement.shards);
    operations_add_parameter(&path, "to", placement.store);
    return fetch_array(access, placement.method, &path, arena, out, err);
}

enum rc operations_call_region(const struct operations_access *access, struct region_call region,
                               struct arena *arena, struct json *out, struct err *err)
{
    struct buffer path = {0};
    buffer_text(&path, "/api/regions/");
    percent_encode(&path, slice_from(region.region));
    buffer_printf(&path, "/%s", region.action);
    operations_add_parameter(&path, "ms", region.ms);
    operations_add_parameter(&path, "fault", region.fault);
    operations_add_parameter(&path, "rate", region.rate);
    operations_add_parameter(&path, "seconds", region.seconds);
    operations_add_parameter(&path, "force", region.force ? "true" : NULL);
    return fetch_array(access, "POST", &path, arena, out, err);
}

enum rc operations_call_pairing(const struct operations_access *access, struct pairing_call pairing,
                                struct arena *arena, struct json *out, struct err *err)
{
    struct buffer path = {0};
    buffer_printf(&path, "/api/pairing/%s", pairing.action);
    operations_add_parameter(&path, "namespace", pairing.space);
    operations_add_parameter(&path, "region", pairing.region);
    operations_add_parameter(&path, "to", pairing.partner);
    operations_add_parameter(&path, "definitionsOnly", pairing.definitions_only ? "true" : NULL);
    operations_add_parameter(&path, "overwrite", pairing.overwrite ? "true" : NULL);
    operations_add_parameter(&path, "force", pairing.force ? "true" : NULL);
    return fetch_array(access, "POST", &path, arena, out, err);
}

enum rc operations_call_container(const struct operations_access *access,
                                  struct container_call call, struct arena *arena, struct json *out,
                                  struct err *err)
{
    struct buffer path = {0};
    buffer_printf(&path, "/api/%s", call.resource);
    if (call.action) {
        buffer_printf(&path, "/%s", call.action);
    }
    add_slice_parameter(&path, "database", call.database);
    add_slice_parameter(&path, "container", call.container);
    add_slice_parameter(&path, "item", call.item);
    add_slice_parameter(&path, "after", call.after);
    if (call.id_name) {
        add_slice_parameter(&path, call.id_name, call.id);
    }
    operations_add_parameter(&path, "to", call.targets);
    operations_add_parameter(&path, "namespace", call.space);
    return fetch_array(access, call.changes ? "POST" : "GET", &path, arena, out, err);
}

enum rc operations_fetch_environment(const struct operations_access *access,
                                     struct environment_choice choice, struct arena *arena,
                                     struct json *out, struct err *err)
{
    struct buffer path = {0};
    buffer_text(&path, "/api/env");
    operations_add_parameter(&path, "region", choice.region);
    operations_add_parameter(&path, "namespace", choice.space);
    operations_add_parameter(&path, "rule", choice.rule);
    struct api_call call = {"GET", buffer_slice(&path), SLICE_NONE, "_"};
    enum rc rc = fetch(access, &call, arena, out, err);
    buffer_free(&path);
    return rc;
}

enum rc operations_fetch_invitation(const struct operations_access *access, struct arena *arena,
                                    struct json *out, struct err *err)
{
    struct api_call call = {"GET", SLICE("/api/invitation"), SLICE_NONE, ""};
    return fetch(access, &call, arena, out, err);
}

enum rc operations_fetch_keys(const struct operations_access *access, struct arena *arena,
                              struct json *out, struct err *err)
{
    struct api_call call = {"GET", SLICE("/api/keys"), SLICE_NONE, "-"};
    return fetch(access, &call, arena, out, err);
}

enum rc operations_rotate_key(const struct operations_access *access, const char *name,
                              struct arena *arena, struct json *out, struct err *err)
{
    struct buffer path = {0};
    buffer_text(&path, "/api/keys/");
    percent_encode(&path, slice_from(name));
    buffer_text(&path, "/rotate");
    struct api_call call = {"POST", buffer_slice(&path), SLICE(""), "-"};
    enum rc rc = fetch(access, &call, arena, out, err);
    buffer_free(&path);
    return rc;
}
