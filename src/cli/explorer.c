#include "cli/explorer.h"

#include "base/encoding.h"

static void write_target(struct buffer *out, const struct explorer_call *call)
{
    const struct {
        const char *feed;
        struct slice name;
    } steps[] = {{"dbs", call->database}, {"colls", call->container}, {"docs", call->item}};
    buffer_text(out, "/api/documents");
    for (size_t i = 0; i < COUNT_OF(steps) && steps[i].name.ptr; i++) {
        buffer_printf(out, "/%s/", steps[i].feed);
        percent_encode(out, steps[i].name);
    }
    if (call->feed) {
        buffer_printf(out, "/%s", call->feed);
    }
}

static enum rc read_answer(const struct http_message *response, struct arena *arena,
                           struct explorer_answer *out, struct err *err)
{
    *out = (struct explorer_answer){
        .etag = arena_copy(arena, http_header(response, "etag")),
        .charge = arena_copy(arena, http_header(response, "x-ms-request-charge")),
        .continuation = arena_copy(arena, http_header(response, "x-ms-continuation")),
    };
    return response->body.len > 0 ? json_parse(response->body, arena, &out->body, err) : RC_OK;
}

enum rc explorer_send(struct remote *remote, const struct explorer_call *call,
                      struct explorer_answer *out, struct err *err)
{
    if (slice_has_any(call->etag, "\r\n")) {
        return err_set(err, RC_INVALID, "an ETag has no line breaks");
    }
    const struct operations_header headers[] = {
        {"x-ms-documentdb-partitionkey", call->partition_key},
        {"x-ms-documentdb-is-upsert", call->upserts ? SLICE("true") : SLICE_NONE},
        {"x-ms-continuation", call->continuation},
        {"If-Match", call->etag},
    };
    struct buffer target = {0};
    write_target(&target, call);
    struct operations_request request = {call->method, buffer_slice(&target), call->body, headers,
                                         COUNT_OF(headers)};
    struct http_client client;
    enum rc rc = operations_send(&remote->operations, &request, &client, err);
    if (rc == RC_OK) {
        rc = read_answer(&client.parser.message, &remote->arena, out, err);
    }
    http_client_close(&client);
    buffer_free(&target);
    return rc;
}
