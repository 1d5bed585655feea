#include "reports/source.h"

#include "base/clock.h"
#include "base/encoding.h"

enum {
    RETRY_PAUSE_MS = 200
};

void source_disconnect(struct source *source)
{
    if (source->has_client) {
        http_client_close(&source->client);
    }
    source->has_client = false;
}

static enum rc try_get(struct source *source, struct slice target, struct err *err)
{
    struct operations_request request = {"GET", target};
    if (source->has_client && source->client.answered && http_client_is_usable(&source->client)) {
        return operations_send_more(source->access, &request, &source->client, err);
    }
    source_disconnect(source);
    source->has_client = true;
    return operations_send(source->access, &request, &source->client, err);
}

static enum rc get(struct source *source, struct slice target, struct slice *body, struct err *err)
{
    if (!source->access) {
        *err = source->absence;
        return err->code;
    }
    uint64_t deadline_ms = clock_steady_ms() + TAKEOVER_PATIENCE_MS;
    enum rc rc = try_get(source, target, err);
    while (rc == RC_UNAVAILABLE && clock_steady_ms() < deadline_ms) {
        clock_sleep_ms(RETRY_PAUSE_MS);
        rc = try_get(source, target, err);
    }
    *body = source->client.parser.message.body;
    return rc;
}

enum rc source_list(struct source *source, struct arena *arena, struct names *out, struct err *err)
{
    struct slice body;
    struct json listed;
    *out = (struct names){0};
    TRY(get(source, SLICE("/api/deltas"), &body, err));
    if (json_parse(body, arena, &listed, err) != RC_OK || listed.type != JSON_ARRAY) {
        return err_set(err, RC_INVALID, "what answers is not Holdfast's operations port");
    }
    for (uint32_t i = 0; i < listed.count; i++) {
        names_add(out, arena, listed.items[i].text);
    }
    names_sort(out);
    return RC_OK;
}

enum rc source_fetch(struct source *source, struct slice name, struct slice cursor,
                     enum fetch_mode mode, struct delta *out, struct err *err)
{
    static const char *const flags[] = {
        [FETCH_PEEK] = "&aim=1&peek=1", [FETCH_AIM] = "&aim=1", [FETCH_ON] = ""};
    struct buffer target = {0};
    buffer_text(&target, "/api/deltas/page?database=");
    percent_encode(&target, slice_cut(&name, '/'));
    buffer_text(&target, "&container=");
    percent_encode(&target, name);
    buffer_text(&target, "&cursor=");
    hex_encode(&target, cursor);
    buffer_text(&target, flags[mode]);
    struct slice body = SLICE_NONE;
    enum rc rc = get(source, buffer_slice(&target), &body, err);
    buffer_free(&target);
    return rc == RC_OK ? delta_decode(body, out, err) : rc;
}
