/* lag.c: an object for each consumer group and partition. */
#include "checkpoints/lag.h"
#include "server/api/areas.h"
#include "server/namespaces.h"
#include "json/json.h"

#include <inttypes.h>

static const size_t MAX_REPORT_SIZE = 48 * MIB;

static const char *const warnings[] = {
    [DOUBT_OLDER_THAN_HUB] = "the checkpoint is older than the hub",
    [DOUBT_PAST_THE_END] = "the checkpoint is past the last event",
    [DOUBT_SHARED_HOST] = "the checkpoint's host fits several namespaces",
};

static void write_text(struct buffer *out, const char *name, struct slice text)
{
    json_write_name(out, name);
    if (text.ptr) {
        json_write_string(out, text);
    } else {
        buffer_text(out, "null");
    }
}

static enum rc write_lag(void *context, const struct lag *lag, struct err *err)
{
    struct buffer *out = context;
    if (out->len > MAX_REPORT_SIZE) {
        return err_set(err, RC_TOO_BIG, "the report is longer than %zu MB; name a hub or a group",
                       MAX_REPORT_SIZE / MIB);
    }
    json_write_separator(out);
    buffer_byte(out, '{');
    write_text(out, "namespace", lag->space->name);
    write_text(out, "hub", lag->hub);
    write_text(out, "consumerGroup", lag->group);
    buffer_printf(out, ",\"partition\":\"%" PRIu32 "\"", lag->partition);
    buffer_printf(out, ",\"lastSequenceNumber\":%" PRId64, (int64_t)lag->next_sequence - 1);
    json_write_name(out, "checkpoint");
    if (lag->has_checkpoint) {
        buffer_decimal(out, lag->checkpoint);
    } else {
        buffer_text(out, "null");
    }
    json_write_name(out, "events");
    buffer_decimal(out, lag->events);
    buffer_printf(out, ",\"seconds\":%.3f", (double)lag->age_ms / SECOND_MS);
    write_text(out, "owner", lag->owner);
    if (lag->doubt != DOUBT_NONE) {
        write_text(out, "warning", slice_from(warnings[lag->doubt]));
    }
    buffer_byte(out, '}');
    return RC_OK;
}

enum rc answer_lag(struct server *server, struct api_request request, struct err *err)
{
    TRY(api_expect_get(request, err));
    const struct region *region = &server->region;
    struct buffer *out = &request.exchange->body;
    struct lag_query query = {
        .checkpoints = region->checkpoints,
        .namespaces = &region->namespaces,
        .wall_ms = region->host.wall_ms,
        .visit = write_lag,
        .context = out,
    };
    struct slice space;
    TRY(api_parameter(request.exchange, "namespace", &space, err));
    TRY(api_parameter(request.exchange, "hub", &query.hub, err));
    TRY(api_parameter(request.exchange, "group", &query.group, err));
    if (space.ptr) {
        TRY(namespaces_find(&region->namespaces, space, &query.space, err));
    }
    buffer_byte(out, '[');
    TRY(lag_measure(&query, err));
    buffer_byte(out, ']');
    return RC_OK;
}
