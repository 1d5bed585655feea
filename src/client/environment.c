#include "client/environment.h"

#include "client/http.h"

static enum rc ask(struct http_client *client, struct slice key, struct err *err)
{
    if (!slice_is_alphanumeric_or(key, "+/=_")) {
        return err_set(err, RC_INVALID, "the operator key is not in base64");
    }
    char *authorization = mem_printf("Bearer %.*s", SLICE_ARG(key));
    http_request_start(client, "GET", SLICE("/api/env"));
    http_request_header(client, "Authorization", slice_from(authorization));
    http_request_end(client, SLICE_NONE);
    free(authorization);
    TRY(http_client_wait(client, err));
    return http_client_check_status(client, err);
}

static bool is_environment(const struct json *value)
{
    for (uint32_t i = 0; value->type == JSON_OBJECT && i < value->count; i++) {
        const struct json_member *variable = &value->members[i];
        if (!slice_is_alphanumeric_or(variable->name, "_") || variable->value.type != JSON_STRING) {
            return false;
        }
    }
    return value->type == JSON_OBJECT;
}

enum rc environment_fetch(const struct endpoint *operations, struct slice operator_key,
                          struct arena *arena, struct json *out, struct err *err)
{
    struct http_client client;
    enum rc rc = http_client_connect(&client, operations, err);
    if (rc == RC_OK) {
        rc = ask(&client, operator_key, err);
    }
    if (rc == RC_OK && (json_parse(client.parser.message.body, arena, out, err) != RC_OK ||
                        !is_environment(out))) {
        rc =
            err_set(err, RC_INVALID, "what answers at %s port %u is not Holdfast's operations port",
                    operations->host, operations->port);
    }
    http_client_close(&client);
    return rc;
}
